"""Points onto links."""

from functools import lru_cache

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from arterial.arrays import Array
from arterial.network.model import Network

_SAME_M = 0.5  # two links this close to equally near are the two directions of one road
_MAX_TURN_DEG = 60


def spots_near(
    network: Network,
    lon: Array,
    lat: Array,
    within_m: float,
    *,
    heading_deg: Array | None = None,
    slack_m: float = _SAME_M,
) -> pd.DataFrame:
    """For each point the nearest links that run its way, and any up to `slack_m` farther.

    A spot has `point` and `link`, as positions, `distance_m` from the link, and `offset_m` along it.
    """
    x, y = network.projection.to_metres(lon, lat)
    points, pending, found = np.full(len(x), None), np.flatnonzero(np.isfinite(x + y)), []
    points[pending] = shapely.points(x[pending], y[pending])
    # Most points are near a road, and a wide search around each would find thousands of links.
    for reach_m in (
        [within_m]
        if heading_deg is not None or slack_m > 1
        else sorted({min(30, within_m), min(150, within_m), within_m})
    ):
        near, link = network.tree.query(points[pending], "dwithin", reach_m)
        found.append(np.array([pending[near], link]))
        pending = np.delete(pending, near)
    point, link = np.concatenate(found, axis=1)
    lines = network.metric_lines[link]
    spots = pd.DataFrame({"point": point, "link": link, "distance_m": shapely.distance(lines, points[point]).round(2)})
    spots["offset_m"] = shapely.line_locate_point(lines, points[point])
    if heading_deg is not None:
        turn = np.abs((bearings(lines, spots["offset_m"].to_numpy()) - heading_deg[point] + 180) % 360 - 180)
        spots = spots[~(turn > _MAX_TURN_DEG)]
    spots = spots[spots["distance_m"] <= spots.groupby("point")["distance_m"].transform("min") + slack_m]
    return spots.sort_values(["point", "distance_m", "link"], ignore_index=True)


def nearest_road(
    network: Network, lon: Array, lat: Array, within_m: float, heading_deg: Array | None = None
) -> pd.DataFrame:
    """The spots on one road: both its directions, unless a heading tells which."""
    spots = spots_near(network, lon, lat, within_m, heading_deg=heading_deg)
    road = pd.Series(network.road_numbers[spots["link"]])
    return spots[road == road.groupby(spots["point"]).transform("first")]


def nearest_link_ids(
    network: Network, lon: Array, lat: Array, within_m: float, heading_deg: Array | None = None
) -> Array:
    """One for each point, or None."""
    spots = nearest_road(network, lon, lat, within_m, heading_deg).drop_duplicates("point")
    ids = np.full(len(lon), None, object)
    ids[spots["point"]] = network.link_ids[spots["link"]]
    return ids


def at_junctions(network: Network, lon: Array, lat: Array, within_m: float) -> pd.DataFrame:
    """For each point that near a meeting of three roads or more, every `link` there, and whether it `is_approach`."""
    places, ends = junctions(network)
    metres = np.column_stack(network.projection.to_metres(lon, lat))
    point = np.flatnonzero(np.isfinite(metres).all(axis=1))
    distance, nearest = places.query(metres[point], distance_upper_bound=within_m)
    found = pd.DataFrame({"point": point, "junction": nearest, "distance_m": distance})
    return found.merge(ends, on="junction").drop(columns="junction").sort_values(["point", "link"], ignore_index=True)


def bearings(lines: Array, offset_m: Array) -> Array:
    """Clockwise from north, over the few metres around each offset. The lines are in metres."""
    before, after = (
        shapely.get_coordinates(shapely.line_interpolate_point(lines, np.maximum(offset_m + step, 0)))
        for step in (-8, 8)
    )
    return np.asarray(np.degrees(np.arctan2(*(after - before).T)) % 360)


@lru_cache(maxsize=1)
def junctions(network: Network) -> tuple[KDTree, pd.DataFrame]:
    """The places where three roads or more meet, in metres; and each `link` that ends at each `junction`."""
    links, count = network.links, len(network.links)
    ends = pd.DataFrame(
        {
            "node": pd.concat([links["from_node"], links["to_node"]], ignore_index=True),
            "link": np.tile(np.arange(count), 2),
            "road": np.tile(network.road_numbers, 2),
            "is_approach": np.repeat([False, True], count),
        }
    )
    places = shapely.get_coordinates(np.concatenate([shapely.get_point(network.metric_lines, end) for end in (0, -1)]))
    ends = ends[ends.groupby("node")["road"].transform("nunique") >= 3]
    ends = ends.assign(junction=pd.factorize(ends["node"])[0])
    return KDTree(places[ends.drop_duplicates("node").index]), ends.drop(columns="road")
