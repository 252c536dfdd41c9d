"""The network of a city that has detectors and no road map: each site is a link."""

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from pyproj import Geod
from scipy.spatial import KDTree

from arterial.arrays import Array, in_metres
from arterial.city.entries import Files
from arterial.city.options import column_key
from arterial.city.settings import City
from arterial.errors import InputError, SettingsError
from arterial.lake.steps import Made
from arterial.lake.store import Check, Stored
from arterial.sources.reading.formats import read_tables
from arterial.sources.reading.members import DAMAGE, members
from arterial.sources.reading.values import numbers
from arterial.tables.roads import LINK_NEIGHBOURS, LINKS

NEAREST = 8
_DISTANCES = ("cost", "distance", "dist", "length", "距离")


def site_network(detector_sites: Stored, city: City) -> Made:
    sites = detector_sites.read().to_pandas()
    start, end = (sites[[f"{side}lon", f"{side}lat"]].to_numpy() for side in ("", "end_"))
    is_placed = np.isfinite(start).all(axis=1)
    has_ends = is_placed & np.isfinite(end).all(axis=1) & (start != end).any(axis=1)
    shapes = shapely.points(np.nan_to_num(start))
    shapes[~is_placed] = None
    shapes[has_ends] = shapely.linestrings(np.stack([start, end], axis=1)[has_ends])
    straight_m = pd.Series(Geod(ellps="WGS84").inv(*start.T, *end.T)[2]).where(has_ends)

    def nodes(places: Array, side: str) -> pd.Series:
        return pd.Series([f"{lon:.4f},{lat:.4f}" for lon, lat in places], dtype="str").where(
            has_ends, sites["site_id"] + side
        )

    links = pd.DataFrame(
        {"link_id": sites["site_id"], "from_node": nodes(start, ":start"), "to_node": nodes(end, ":end")}
    )
    links = links.assign(
        length_m=sites["length_m"].fillna(straight_m),
        name=sites["name"],
        access="public",
        is_bridge=False,
        geometry=shapely.to_wkb(shapes),
    )
    yield LINKS, pa.Table.from_pylist(links.astype(object).where(links.notna(), None).to_dict("records"), LINKS.schema)

    if files := [entry.adjacency for entry in city.detectors if entry.adjacency]:
        method, pairs = (
            "adjacency",
            pd.concat([_adjacency(city, options, pd.Index(links["link_id"])) for options in files]),
        )
    elif has_ends.any():
        following = links.merge(links, left_on="to_node", right_on="from_node").query("from_node_x != to_node_y")
        method, pairs = (
            "end_points",
            pd.DataFrame({"link_id": following["link_id_x"], "neighbour_id": following["link_id_y"], "weight": 1.0}),
        )
    else:
        method, pairs = "positions", _nearest(links["link_id"].to_numpy()[is_placed], start[is_placed])
    pairs = pairs[(pairs["link_id"] != pairs["neighbour_id"]) & (pairs["weight"] > 0)].drop_duplicates(
        ["link_id", "neighbour_id"]
    )
    yield LINK_NEIGHBOURS, pa.Table.from_pandas(pairs.assign(method=method), preserve_index=False)
    joined = f"with {len(pairs):,} connections from their {method.replace('_', ' ')}" if len(pairs) else "unconnected"
    yield Check(
        passed=True, message=f"There is no road map, so the {len(links):,} detector sites are the links, {joined}."
    )


def _closeness(distance: Array) -> Array:
    return np.asarray(np.exp(-((distance / (np.sqrt(np.mean(distance**2)) or 1)) ** 2))) if len(distance) else distance


def _nearest(ids: Array, places: Array) -> pd.DataFrame:
    count = min(NEAREST + 1, len(ids))
    if count < 2:
        return pd.DataFrame({"link_id": [], "neighbour_id": [], "weight": []})
    metres = in_metres(places)
    distance, other = KDTree(metres).query(metres, count)
    return pd.DataFrame(
        {"link_id": ids.repeat(count), "neighbour_id": ids[other.ravel()], "weight": _closeness(distance.ravel())}
    )


def _adjacency(city: City, options: Files, ids: pd.Index) -> pd.DataFrame:
    """A list of pairs with a weight or a distance; or a matrix, labelled or in the order of the `sites` file."""
    path = city.locate(options.path)
    if not path.is_file():
        raise SettingsError(f"[[detectors]]: there is no `adjacency` file {path}.")
    try:
        cells = [
            block.cells
            for _, stream in members(path)
            for _, blocks in read_tables(stream, path.name, options, ())
            for block in blocks
        ]
        names, body = cells[0].column_names, pa.concat_tables(cells)
    except (*DAMAGE, InputError, IndexError, pa.ArrowException) as error:
        raise InputError(f"{options.path}: it cannot be read as a table ({error}).") from None
    grid = np.char.strip(
        np.vstack([names, np.column_stack([column.cast(pa.string()).fill_null("") for column in body.columns])]).astype(
            str
        )
    )

    def values(part: Array) -> Array:
        return np.reshape(
            np.nan_to_num(numbers(pa.array(part.ravel(), pa.string())).to_numpy(zero_copy_only=False)), part.shape
        )

    is_known = np.asarray(np.isin(grid[:, :2], ids.to_numpy(str)).all(axis=1))
    if grid.shape[1] in (2, 3) and is_known[1:].mean() > 0.5 and grid.shape != (len(ids), len(ids)):
        pairs = grid[is_known]
        weight = values(pairs[:, 2]) if grid.shape[1] == 3 else np.ones(len(pairs))
        is_distance = column_key(names[-1]).startswith(_DISTANCES)
        return pd.DataFrame(
            {
                "link_id": pairs[:, 0],
                "neighbour_id": pairs[:, 1],
                "weight": _closeness(weight) if is_distance else weight,
            }
        )
    rows = columns = ids.to_numpy(str)
    if grid.shape != (len(ids), len(ids)):
        has_labels = grid.shape[0] == grid.shape[1]
        columns, rows = grid[0, has_labels:], grid[1:, 0] if has_labels else grid[0]
        grid = grid[1:, has_labels:]
        if grid.shape != (len(rows), len(columns)) or not np.isin(columns, ids.to_numpy(str)).all():
            raise InputError(
                f"{options.path}: it is neither a list of pairs of site ids, nor a matrix headed by them, nor one of "
                f"{len(ids)} rows and columns in the order of `sites`."
            )
    elif not any(entry.sites for entry in city.detectors):
        raise SettingsError(
            f"{options.path}: a matrix without ids goes by the order of `sites`. Add that file, or a header of ids."
        )
    row, column = np.nonzero(weights := values(grid))
    return pd.DataFrame({"link_id": rows[row], "neighbour_id": columns[column], "weight": weights[row, column]})
