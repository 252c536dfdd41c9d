"""The land use around each link."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from scipy.spatial import KDTree

from arterial.arrays import Array, numbers_of
from arterial.lake.store import Stored
from arterial.network.model import Network
from arterial.network.surroundings import CELL_M, mean_around
from arterial.sources.land_use import NEAREST_M
from arterial.tables.ground import AMOUNTS, LAND_CLASSES, LINK_LAND_USE, NEAR_M


def link_land_use(land_use_areas: Stored, land_use_cells: Stored, roads: Network) -> pa.Table:
    cells, columns = land_use_cells.read(), {"link_id": roads.link_ids}
    places = np.column_stack(roads.projection.to_metres(numbers_of(cells, "lon"), numbers_of(cells, "lat")))
    columns |= _shares(land_use_areas.read(), cells, places, roads)
    middles, tree = shapely.get_coordinates(roads.projection.project(roads.middles)), KDTree(places)
    near = KDTree(middles).sparse_distance_matrix(tree, NEAR_M, output_type="ndarray")
    nearest = tree.query(middles, distance_upper_bound=NEAREST_M)[1]
    for amount in AMOUNTS:
        values = numbers_of(cells, amount.name)
        known = near[np.isfinite(values)[near["j"]]]
        total = np.bincount(known["i"], values[known["j"]], len(middles))
        columns[amount.name] = np.where(
            np.bincount(known["i"], minlength=len(middles)) > 0, total, np.r_[values, np.nan][nearest]
        )
    return pa.table({name: pa.array(columns[name], from_pandas=True) for name in LINK_LAND_USE.schema.names})


def _shares(areas: pa.Table, cells: pa.Table, places: Array, roads: Network) -> Iterator[tuple[str, Array]]:
    """Where no area is mapped, a grid's cell gives its class to the ground nearest to it."""
    shapes = roads.projection.project(shapely.from_wkb(areas["geometry"].to_numpy()))
    area_class, cell_class = (
        pd.Index(LAND_CLASSES).get_indexer(rows["land_class"].to_pandas()) for rows in (areas, cells)
    )
    classed, tree = KDTree(places[cell_class >= 0]), shapely.STRtree(shapes)
    cell_class = np.r_[cell_class[cell_class >= 0], -1]
    spacing_m = np.median(classed.query(classed.data, [2])[0]) if classed.n > 1 else CELL_M
    shapely.prepare(shapes)

    def look_up(x: Array, y: Array) -> Array:
        kind = cell_class[classed.query(np.column_stack([x, y]), distance_upper_bound=0.75 * spacing_m)[1]]
        point, area = tree.query(shapely.points(x, y))
        is_in = shapely.contains_xy(shapes[area], x[point], y[point])
        kind[point[is_in]] = area_class[area[is_in]]
        return np.asarray(np.eye(len(LAND_CLASSES) + 1, dtype=np.float32)[kind])

    names = [f"{name}_share" for name in (*LAND_CLASSES, "unmapped")]
    shares = (
        mean_around(roads, look_up).round(4)
        if len(shapes) or classed.n
        else np.full((len(roads.link_ids), len(names)), np.nan)
    )
    return zip(names, shares.T, strict=True)
