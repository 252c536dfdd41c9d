"""The matcher as callers see it: frames in, frames out, on every core."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.arrays import Array
from arterial.city.options import Matching, parse_settings
from arterial.city.options import Trips as TripSettings
from arterial.errors import InputError, SettingsError
from arterial.matching.batch import match_batch
from arterial.matching.grid import MAX_SPOTS, SPOT, distances_to_roads
from arterial.matching.model import NO_POSITION, NO_ROAD_NEARBY, REASONS, Fixes, Model
from arterial.matching.points import Trips, read_points
from arterial.matching.prepare import prepare
from arterial.network.model import Network

_FIXES_A_TASK = (2_000, 100_000)


class Explanation(NamedTuple):
    """A match with its working: `trips` has a row a trip, and `fixes` a row for each of the caller's, in order."""

    traversals: pd.DataFrame
    trips: pd.DataFrame
    fixes: pd.DataFrame


class Matches(NamedTuple):
    traversals: pa.Table
    trips: pa.Table
    reason: Array  # of each fix, as a position in REASONS


class Matcher:
    """Matches GPS fixes to one network.

    `gps_error_m` is the usual distance of a fix from its road. `threads` defaults to every core, or to
    `NUMBA_NUM_THREADS`. With a `cache_dir`, the distance table is built once and read from there afterwards.
    """

    def __init__(
        self,
        network: Network,
        *,
        gps_error_m: float = Matching().gps_error_m,
        threads: int | None = None,
        cache_dir: str | Path | None = None,
    ) -> None:
        parse_settings(Matching, {"gps_error_m": gps_error_m}, "Matcher")
        if threads is not None and threads < 1:
            raise SettingsError("Matcher: `threads` must be at least 1.")
        self.network = network
        self._threads = threads or numba.config.NUMBA_NUM_THREADS
        self._link_ids = pa.chunked_array([pa.array(network.links["link_id"], pa.large_string())]).combine_chunks()
        with ThreadPoolExecutor(self._threads) as pool:
            self._model = Model(*prepare(network, pool, Path(cache_dir) if cache_dir else None), float(gps_error_m))

    def match(self, points: pd.DataFrame | pa.Table, *, max_gap_s: float = TripSettings().max_gap_s) -> pd.DataFrame:
        """Every link that each trip drove, with `vehicle_id` and the columns of `link_traversals`.

        `points` has `time`, `lon` and `lat`, and `vehicle_id` or `trip_id` or both, in any order of rows. Without a
        `trip_id`, a vehicle's fixes are split where they are more than `max_gap_s` apart.
        """
        return _to_pandas(self._match_points(points, max_gap_s)[0].traversals)

    def explain(self, points: pd.DataFrame | pa.Table, *, max_gap_s: float = TripSettings().max_gap_s) -> Explanation:
        """As `match`, with each trip's quality and what became of each fix."""
        matches, rows = self._match_points(points, max_gap_s)
        reason, trip = np.full(len(points), NO_POSITION), np.full(len(points), -1)
        reason[rows], trip[rows] = matches.reason, np.repeat(np.arange(len(matches.trips)), matches.trips["fix_count"])
        fixes = _to_pandas(matches.trips.select(["trip_id"]).take(pa.array(trip, mask=trip < 0)))
        fixes["reason"] = pd.Categorical.from_codes(reason, REASONS)
        if isinstance(points, pd.DataFrame):
            fixes.index = points.index
        return Explanation(_to_pandas(matches.traversals), _to_pandas(matches.trips), fixes)

    def match_trips(self, trips: Trips) -> Matches:
        """Match fixes that are already cut into trips."""
        ends = [0]
        while (left := len(trips.lon) - ends[-1]) > 0:  # ever smaller tasks, so that the threads finish together
            ends.append(ends[-1] + min(int(np.clip(left / (1.5 * self._threads - 0.5), *_FIXES_A_TASK)), left))
        cuts = np.unique(np.searchsorted(trips.starts, ends))
        if len(cuts) <= 2:
            return self._match_some(trips, 0, len(trips.ids))
        with ThreadPoolExecutor(self._threads) as pool:
            traversals, summaries, reasons = zip(
                *pool.map(partial(self._match_some, trips), cuts[:-1], cuts[1:]), strict=True
            )
        return Matches(pa.concat_tables(traversals), pa.concat_tables(summaries), np.concatenate(reasons))

    def distance_to_road_m(self, lon: Array, lat: Array, *, at_most: float = 100.0) -> Array:
        x, y = self._to_metres(lon, lat)
        distances = np.empty(len(x))
        distances_to_roads(self._model.grid, x, y, float(at_most), np.empty(MAX_SPOTS, SPOT), distances)
        return distances

    def _match_points(self, points: pd.DataFrame | pa.Table, max_gap_s: float) -> tuple[Matches, Array]:
        trips, rows = read_points(points, max_gap_s)
        matches = self.match_trips(trips)
        if len(rows) and not len(matches.traversals) and (matches.reason == NO_ROAD_NEARBY).all():
            swapped = self.distance_to_road_m(trips.lat[:1000], trips.lon[:1000])
            if np.median(swapped) < 100:
                raise InputError("No point is near a road, but swapping lon and lat would fit the map. Swap them.")
        return matches, rows

    def _to_metres(self, lon: Array, lat: Array) -> tuple[Array, Array]:
        # What cannot be projected is put far away, where it is near no road.
        x, y = self.network.projection.to_metres(lon, lat)
        return np.where(np.abs(x) < 1e7, x, 1e7), np.where(np.abs(y) < 1e7, y, 1e7)

    def _match_some(self, trips: Trips, first_trip: int, end_trip: int) -> Matches:
        own = slice(trips.starts[first_trip], trips.starts[end_trip])
        starts, time_us = trips.starts[first_trip : end_trip + 1] - own.start, trips.time_us[own]
        first, sizes = starts[:-1], np.diff(starts)
        # Seconds count from each trip's start, so its result does not depend on what else is in the batch.
        seconds = (time_us - np.repeat(time_us[first], sizes)) * 1e-6
        x, y = self._to_metres(trips.lon[own], trips.lat[own])
        fixes = Fixes(x, y, seconds, np.empty(len(x), np.uint8), np.empty(len(x), np.float32))
        rows, totals = match_batch(self._model, fixes, starts)

        def instants(trip: Array, after_s: Array) -> pa.Array:
            return pa.array(time_us[first][trip] + (after_s * 1e6 + 0.5).astype(np.int64), trips.time_type)

        ids, trip = trips.ids[first_trip:end_trip], np.ascontiguousarray(rows["trip"])
        traversals = {
            **{name: ids[name].take(trip) for name in ids.column_names},
            "seq": rows["seq"],
            "link_id": self._link_ids.take(rows["link"]),
            "entered_at": instants(trip, rows["entered_s"]),
            "left_at": instants(trip, rows["left_s"]),
            "driven_m": rows["driven_m"],
            "part": rows["part"],
        }
        summary = {
            **{name: ids[name] for name in ids.column_names},
            "started_at": pa.array(time_us[first], trips.time_type),
            "ended_at": pa.array(time_us[starts[1:] - 1], trips.time_type),
            "fix_count": sizes,
            **{name: totals[name] for name in totals.dtype.names},
        }
        return Matches(pa.table(traversals), pa.table(summary), fixes.reason)


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(split_blocks=False, use_threads=False)
