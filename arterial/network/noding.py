"""Junctions from geometry alone, for line layers that name none."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from arterial.arrays import Array
from arterial.network.model import cut_lines
from arterial.network.projection import Projection

SNAP_M = 0.5
_ACCIDENTAL_SHARE = 0.01


class Pieces(NamedTuple):
    lines: Array
    drawn_line: Array  # the position of the line that each piece was cut from
    from_node: Array
    to_node: Array


def node_lines(lines: Array, *, named: bool) -> Pieces:
    """Cut lines into junction-to-junction pieces.

    Lines meet where they share a vertex, and where one ends within `SNAP_M` of another. Lines that merely cross, as a
    bridge does, do not meet. `named` lines, whose ids other data may refer to, all stay whole if hardly any would be
    cut: such a layer is a finished network, and its few shared vertices are accidents.
    """
    projection = Projection.around(lines)
    points, line = shapely.get_coordinates(lines, return_index=True)
    points, line = _add_touching_ends(points, line, projection)
    metres = np.column_stack(projection.to_metres(*points.T))
    vertex = pd.factorize(np.round(metres[:, 0], 3) + 1j * np.round(metres[:, 1], 3))[0]

    # Counting distinct neighbours, not lines, keeps a road that is drawn once for each direction in one piece.
    step = np.flatnonzero((line[1:] == line[:-1]) & (vertex[1:] != vertex[:-1]))
    pairs = pd.DataFrame(np.sort([vertex[step], vertex[step + 1]], axis=0).T).drop_duplicates()
    neighbours = np.bincount(pairs.to_numpy().ravel(), minlength=len(vertex))
    pieces, first, last = cut_lines(points, line, neighbours[vertex] > 2)
    if named and len(pieces) < (1 + _ACCIDENTAL_SHARE) * len(lines):
        pieces, first, last = cut_lines(points, line, np.zeros(len(line), bool))
    node = _cluster(metres[np.r_[first, last]], np.r_[first, last], vertex, neighbours)
    return Pieces(pieces, line[first], node[: len(first)], node[len(first) :])


def _add_touching_ends(points: Array, line: Array, projection: Projection) -> tuple[Array, Array]:
    """Make a loose end a vertex of any line that it touches along the way."""
    metres = np.column_stack(projection.to_metres(*points.T))
    is_end = (np.diff(line, prepend=-1) != 0) | (np.diff(line, append=-1) != 0)
    ends = np.flatnonzero(is_end & ~pd.Series(points[:, 0] + 1j * points[:, 1]).duplicated(keep=False).to_numpy())
    lines, tips = shapely.linestrings(metres, indices=line), shapely.points(metres[ends])
    tip, touched = shapely.STRtree(lines).query(tips, "dwithin", SNAP_M)
    along = shapely.line_locate_point(lines[touched], tips[tip])
    midway = (touched != line[ends[tip]]) & (along > SNAP_M) & (along < shapely.length(lines[touched]) - SNAP_M)
    tip, touched, along = ends[tip[midway]], touched[midway], along[midway]

    distance = np.cumsum(np.r_[0, np.hypot(*np.diff(metres, axis=0).T)])
    at = distance[np.searchsorted(line, touched)] + along
    order = np.argsort(np.r_[distance, at], kind="stable")
    points, line = np.r_[points, points[tip]][order], np.r_[line, touched][order]
    moved = (np.diff(points, axis=0, prepend=np.nan) != 0).any(axis=1) | (np.diff(line, prepend=-1) != 0)
    return points[moved], line[moved]


def _cluster(ends: Array, positions: Array, vertex: Array, neighbours: Array) -> Array:
    """Number the pieces' ends: one number a vertex, shared with any loose end within `SNAP_M`."""
    distinct, first, which = np.unique(vertex[positions], return_index=True, return_inverse=True)
    close = KDTree(ends[first]).query_pairs(SNAP_M, output_type="ndarray")
    close = close[(neighbours[distinct[close]] <= 1).any(axis=1)]
    joins = coo_array((np.ones(len(close)), close.T), shape=(len(distinct), len(distinct)))
    return np.asarray(connected_components(joins, directed=False)[1][which])
