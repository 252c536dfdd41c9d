"""Which cameras follow one another, and by which links."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from scipy.spatial import KDTree

from arterial.arrays import Array
from arterial.lake.store import Stored
from arterial.network.model import Network
from arterial.network.placing import spots_near
from arterial.network.routes import Route, Router
from arterial.tables.cameras import CAMERA_PAIRS

MIN_LENGTH_M = 50  # cameras closer than this are one place, and whole seconds could not time the way between them
_WITHIN_M, _SLACK_M = 50, 20  # a camera with no heading may watch both carriageways, or a whole junction
_PASSES_M, _STUB_M = 8, 25
_REACH_M = 3_000, 60_000


def camera_pairs(plate_cameras: Stored, roads: Network) -> pa.Table:
    """A camera with no readings at all is passed by."""
    cameras = plate_cameras.read().to_pandas()
    cameras = cameras[cameras["has_readings"] & cameras["placed_by"].notna()].reset_index(drop=True)
    spots, rows = _spots(cameras, roads), []
    if len(cameras) > 1:
        on_link = defaultdict(list)
        for spot in spots[
            spots["distance_m"] <= spots.groupby("point")["distance_m"].transform("min") + _PASSES_M
        ].itertuples():
            on_link[spot.link].append(spot)
        first = spots.drop_duplicates("point")
        places = shapely.get_coordinates(
            shapely.line_interpolate_point(roads.metric_lines[first["link"]], first["offset_m"])
        )
        reach_m = np.clip(3 * KDTree(places).query(places, [min(12, len(places))])[0][:, 0], *_REACH_M)
        is_loose = (cameras["placed_by"] == "position").to_numpy()
        lengths = roads.links["length_m"].to_numpy()
        router, ids = Router(roads, spots, spots), cameras["camera_id"].tolist()
        for start, limit_m in zip(first["point"], reach_m, strict=True):
            for route in router.routes_from(start, limit_m, avoided=on_link):
                route = _without_stubs(route, is_loose[start], is_loose[route.end], lengths)
                driven_m = route.to_m - route.from_m
                length_m, before_m = driven_m.sum(), np.cumsum(driven_m) - driven_m
                passes_another = any(
                    MIN_LENGTH_M < before_m[n] + spot.offset_m - route.from_m[n] < length_m - MIN_LENGTH_M
                    for n, link in enumerate(route.links)
                    for spot in on_link.get(link, ())
                    if spot.point not in (start, route.end)
                )
                if start != route.end and length_m >= MIN_LENGTH_M and not passes_another:
                    values = ids[start], ids[route.end], length_m, roads.link_ids[route.links], driven_m
                    rows.append(dict(zip(CAMERA_PAIRS.schema.names, values, strict=True)))
    return pa.Table.from_pylist(rows, CAMERA_PAIRS.schema)


def _without_stubs(route: Route, at_start: bool, at_end: bool, length_m: Array) -> Route:
    """A camera on a junction's corner is nearest to some side street, which the vehicles that it sees never enter."""
    is_stub = (route.to_m - route.from_m < _STUB_M) & (route.to_m - route.from_m < length_m[route.links] - 0.1)
    kept = slice(int(at_start and is_stub[:1].any()), len(is_stub) - int(at_end and is_stub[-1:].any()))
    return Route(route.end, route.links[kept], route.from_m[kept], route.to_m[kept])


def _spots(cameras: pd.DataFrame, roads: Network) -> pd.DataFrame:
    """A camera that has only a link is taken to stand at its end, as at a stop line."""
    lon, lat, heading = (cameras[name].to_numpy(float) for name in ("lon", "lat", "heading_deg"))
    is_named = (cameras["placed_by"] == "link_id").to_numpy()
    near = spots_near(roads, np.where(is_named, np.nan, lon), lat, _WITHIN_M, heading_deg=heading, slack_m=_SLACK_M)
    link = pd.Index(roads.link_ids).get_indexer([ids[0] for ids in cameras["link_ids"][is_named]])
    x, y = roads.projection.to_metres(lon[is_named], lat[is_named])
    along_m = shapely.line_locate_point(roads.metric_lines[link], shapely.points(np.nan_to_num(x), np.nan_to_num(y)))
    offset_m = np.where(np.isfinite(x + y), along_m, shapely.length(roads.metric_lines[link]))
    named = pd.DataFrame({"point": np.flatnonzero(is_named), "link": link, "distance_m": 0.0, "offset_m": offset_m})
    return pd.concat([near, named]).sort_values("point", kind="stable", ignore_index=True)
