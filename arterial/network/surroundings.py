"""The ground around each link, as points to look things up at."""

from collections.abc import Callable, Iterator

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array

from arterial.arrays import Array
from arterial.network.model import Network

RADIUS_M = 100
CELL_M = 25
_LINKS_AT_ONCE = 4000


def mean_around(network: Network, look_up: Callable[[Array, Array], Array]) -> Array:
    """Each link's mean over the squares within RADIUS_M of it, without those that are NaN.

    `look_up` is given squares' middles in metres, all in one part of the map, and returns a row of values for each.
    """
    first = np.unique(network.road_numbers, return_index=True)[1]
    lines, parts, roads = network.metric_lines[first], [], []
    for chosen in neighbourhoods(lines):
        points, line = shapely.get_coordinates(shapely.segmentize(lines[chosen], 2 * CELL_M), return_index=True)
        reach = np.arange(-RADIUS_M // CELL_M, RADIUS_M // CELL_M + 1)
        east, north = (
            steps[np.hypot(*np.meshgrid(reach, reach)) * CELL_M <= RADIUS_M] for steps in np.meshgrid(reach, reach)
        )
        column, row = (np.floor(points / CELL_M).astype(np.int64) + 2**20).T
        square, squares = pd.factorize((((column[:, None] + east) << 21) + row[:, None] + north).ravel())
        values = look_up(((squares >> 21) - 2**20 + 0.5) * CELL_M, (squares % 2**21 - 2**20 + 0.5) * CELL_M)
        is_near = (
            coo_array((np.ones(len(square), bool), (line.repeat(len(east)), square)), shape=(len(chosen), len(squares)))
            .tocsr()
            .astype(np.float32)
        )
        known = is_near @ np.isfinite(values).astype(np.float64)
        parts.append(is_near @ np.nan_to_num(values).astype(np.float64) / np.where(known > 0, known, np.nan))
        roads.append(chosen)
    return np.asarray(np.concatenate(parts)[np.argsort(np.concatenate(roads))][network.road_numbers])


def neighbourhoods(lines: Array) -> Iterator[Array]:
    """Lines in groups that lie close together, so that each needs only a window of a raster."""
    order = np.argsort(gpd.GeoSeries(lines).hilbert_distance().to_numpy(), kind="stable")
    pending = np.array_split(order, -(-len(order) // _LINKS_AT_ONCE))
    while pending:
        west, south, east, north = shapely.total_bounds(lines[chosen := pending.pop()])
        if max(east - west, north - south) > 20_000 and len(chosen) > 1:
            pending += np.array_split(chosen, 2)
        else:
            yield chosen
