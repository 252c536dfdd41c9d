"""fastmm, set up fairly: the same links and trips, and positive coordinates, without which it is 20 times slower."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import fastmm
import numpy as np
import shapely

_EAST_AND_NORTH_M = 1_000_000


@contextmanager
def _quietly():
    """fastmm logs to standard output from C++, and has no setting for it."""
    sys.stdout.flush()
    with Path(os.devnull).open("w") as nowhere, os.fdopen(os.dup(1), "w") as original:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 1)


@_quietly()
def prepare(network, bound_m):
    lines = network.projection.project(network.lines)
    roads = fastmm.Network()
    for number, (tail, head, line) in enumerate(zip(*network.junction_numbers(), lines, strict=True)):
        roads.add_edge(number, int(tail), int(head), _tuples(shapely.get_coordinates(line) + _EAST_AND_NORTH_M))
    roads.finalize()
    with tempfile.TemporaryDirectory() as cache:
        mode = fastmm.TransitionMode.SHORTEST
        return roads, fastmm.FastMapMatch(roads, mode, max_distance_between_candidates=bound_m, cache_dir=cache)


def trajectories(network, fixes):
    """`fixes` must be in order of trip and time."""
    x, y = network.projection.to_metres(fixes["lon"].to_numpy(), fixes["lat"].to_numpy())
    seconds = (fixes["time"] - fixes["time"].min()).dt.total_seconds()
    points = np.column_stack([x + _EAST_AND_NORTH_M, y + _EAST_AND_NORTH_M, seconds])
    starts = np.flatnonzero(fixes["trip_id"] != fixes["trip_id"].shift())[1:]
    return [fastmm.Trajectory.from_xyt_tuples(_tuples(trip)) for trip in np.split(points, starts)]


def match(prepared, trips):
    for trip in trips:
        prepared[1].match(trip, max_candidates=8, candidate_search_radius=50, gps_error=50, reverse_tolerance=40)


def _tuples(rows):
    return list(map(tuple, rows.tolist()))
