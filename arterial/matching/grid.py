"""The roads near a fix, from a grid in which one cell lists every straight segment within reach of it.

Cells are hashed into a fixed number of buckets, so memory follows the roads and not the area around them. A two-way
road is listed once.
"""

import math
from typing import NamedTuple

import numpy as np
import shapely

from arterial.arrays import Array
from arterial.compiled import Records, inline, kernel, prefetch, record, subroutine
from arterial.matching.graph import NONE, Graph

SEGMENT = record(x="f4", y="f4", east="f4", north="f4", length="f4", offset="f4", edge="i4")  # a unit direction
SPOT = record(edge="i4", offset="f4", distance="f4", east="f4", north="f4")  # the nearest point of one road
MAX_SPOTS = 8

_CELL_M = 40.0
_REACH_M = 40.0
_MAX_SEGMENT_M = 400.0
_SAME_SPOT_M = 60.0


class Grid(NamedTuple):
    segments: Records
    bucket_starts: Array
    members: Array


def build_grid(graph: Graph, link_edges: Array, lines: Array) -> Grid:
    twin = graph.edges["twin"][link_edges]
    listed = np.flatnonzero((twin == NONE) | (graph.edges["link"][twin] > np.arange(len(lines))))
    listed = listed[np.argsort(link_edges[listed])]
    roads = lines[listed]
    long = shapely.length(roads) > _MAX_SEGMENT_M
    roads[long] = shapely.segmentize(roads[long], _MAX_SEGMENT_M)
    points, line = shapely.get_coordinates(roads, return_index=True)
    steps = np.diff(points, axis=0)
    lengths = np.hypot(*steps.T) * (line[1:] == line[:-1])
    along = np.r_[0, np.cumsum(lengths)]
    first = np.flatnonzero(lengths > 0)

    segments = np.zeros(len(first), SEGMENT)
    segments["x"], segments["y"] = points[first].T
    segments["east"], segments["north"] = steps[first].T / lengths[first]
    segments["length"], segments["edge"] = lengths[first], link_edges[listed][line[first]]
    segments["offset"] = along[first] - along[np.searchsorted(line, line[first])]

    starts = np.zeros(2 ** math.ceil(math.log2(along[-1] / _CELL_M * 8 + 64)) + 1, np.int32)
    _list_segments(Grid(segments, starts, np.empty(0, np.int32)))
    np.cumsum(starts, out=starts)
    grid = Grid(segments, starts, np.empty(starts[-1], np.int32))
    _list_segments(grid)
    return grid


@inline
def find_spots(grid: Grid, x: float, y: float, radius: float, spots: Records) -> int:
    """Fill `spots` with the nearest roads, nearest first. It looks as far as `radius` only if none is close."""
    column, row = math.floor(x / _CELL_M), math.floor(y / _CELL_M)
    close = min(max(radius / 3, _REACH_M), radius)
    count = _scan_around(grid, column, row, x, y, close, spots)
    if count == 0 or spots[0].distance > close * 0.75:
        count = _scan_around(grid, column, row, x, y, radius, spots)
    return count


@inline
def expect_fixes(grid: Grid, x: Array, y: Array) -> None:
    """Fetch ahead of need the next fix's segments' numbers, and where those of the one after it start."""
    if len(x) > 1:
        first = grid.bucket_starts[_bucket(grid, math.floor(x[0] / _CELL_M), math.floor(y[0] / _CELL_M))]
        prefetch(grid.members, first)
        prefetch(grid.members, first + 16)
        prefetch(grid.bucket_starts, _bucket(grid, math.floor(x[1] / _CELL_M), math.floor(y[1] / _CELL_M)))


@kernel
def distances_to_roads(grid: Grid, x: Array, y: Array, radius: float, spots: Records, distances: Array) -> None:
    """Each point's distance to the nearest road, or `radius` if that is less."""
    for point in range(len(x)):
        distances[point] = spots[0].distance if find_spots(grid, x[point], y[point], radius, spots) else radius


@inline
def _bucket(grid: Grid, column: int, row: int) -> int:
    return (column + row * 7919) & (len(grid.bucket_starts) - 2)


@subroutine
def _scan_around(grid: Grid, column: int, row: int, x: float, y: float, radius: float, spots: Records) -> int:
    """Each cell sees one cell beyond its edges, so every third cell is enough for a wider circle."""
    rings, count = math.ceil((radius - _REACH_M) / (3 * _CELL_M)), 0
    for across in range(-rings, rings + 1):
        for up in range(-rings, rings + 1):
            count = _scan(grid, _bucket(grid, column + 3 * across, row + 3 * up), x, y, radius, spots, count)
    return count


@inline
def _scan(grid: Grid, bucket: int, x: float, y: float, radius: float, spots: Records, count: int) -> int:
    """Add a spot for each run of one road's segments that passes within `radius`."""
    best, best_squared, best_along, previous = NONE, 0.0, 0.0, NONE
    for position in range(grid.bucket_starts[bucket], grid.bucket_starts[bucket + 1]):
        number = grid.members[np.uint32(position)]  # an unsigned index needs no test for wrapping round
        segment = grid.segments[np.uint32(number)]
        along, squared = _nearest_point(segment, x, y)
        if squared > radius * radius:
            continue
        if best != NONE and (number != previous + 1 or segment.edge != grid.segments[best].edge):
            count = _add_spot(grid.segments[best], best_along, math.sqrt(best_squared), spots, count)
            best = NONE
        if best == NONE or squared < best_squared:
            best, best_squared, best_along = number, squared, along
        previous = number
    if best != NONE:
        count = _add_spot(grid.segments[best], best_along, math.sqrt(best_squared), spots, count)
    return count


@inline
def _nearest_point(segment: Records, x: float, y: float) -> tuple[float, float]:
    """How far along the segment it lies, and the squared distance to it."""
    east, north = x - segment.x, y - segment.y
    along = min(max(east * segment.east + north * segment.north, 0.0), segment.length)
    east, north = east - along * segment.east, north - along * segment.north
    return along, east * east + north * north


@inline
def _add_spot(segment: Records, along: float, distance: float, spots: Records, count: int) -> int:
    """Insert by distance, in place of a further spot on the same stretch of road, or else of the furthest."""
    position = count
    for other in range(count):
        if spots[other].edge == segment.edge and abs(spots[other].offset - segment.offset - along) < _SAME_SPOT_M:
            position = other
    position = min(position, MAX_SPOTS - 1)
    if position < count and spots[position].distance <= distance:
        return count
    count = max(count, position + 1)
    while position > 0 and spots[position - 1].distance > distance:
        spots[position] = spots[position - 1]
        position -= 1
    spot = spots[position]
    spot.edge, spot.offset, spot.distance = segment.edge, segment.offset + along, distance
    spot.east, spot.north = segment.east, segment.north
    return count


@kernel
def _list_segments(grid: Grid) -> None:
    """With no room for members, count each bucket's; then, given the running totals, fill each from its end."""
    counting = len(grid.members) == 0
    reach = _REACH_M + _CELL_M * math.sqrt(0.5)  # from a cell's centre
    for number in range(len(grid.segments) - 1, -1, -1):
        segment = grid.segments[number]
        end_x, end_y = segment.x + segment.east * segment.length, segment.y + segment.north * segment.length
        for column in _cells_between(segment.x, end_x):
            for row in _cells_between(segment.y, end_y):
                if _nearest_point(segment, (column + 0.5) * _CELL_M, (row + 0.5) * _CELL_M)[1] <= reach * reach:
                    bucket = _bucket(grid, column, row)
                    grid.bucket_starts[bucket] += 1 if counting else -1
                    if not counting:
                        grid.members[grid.bucket_starts[bucket]] = number


@inline
def _cells_between(one: float, other: float) -> range:
    low, high = min(one, other) - _REACH_M, max(one, other) + _REACH_M
    return range(math.floor(low / _CELL_M), math.floor(high / _CELL_M) + 1)
