"""The map's lines and speeds, packed small enough to sit inside the page."""

import base64
import zlib
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import shapely

from arterial.arrays import Array
from arterial.network.projection import Projection
from arterial.report.queries import IN_PERIOD, MIN_VEHICLES, table_names

MAX_LINES = 150_000  # of links with speeds, the busiest; and as many of the others, the longest
_DETAIL_M = 2.0
_SITE_M = 90  # a link that is only a point is drawn as a ring
_MIN_SAMPLES = 3

_LINKS = """
    SELECT link_id, name, st_aswkb(geometry) AS wkb, coalesce(length_m, 1) AS length_m, coalesce(sample_count,
        0) AS sample_count
    FROM links LEFT JOIN ({}) USING (link_id) WHERE geometry IS NOT NULL
    ORDER BY sample_count DESC, length_m DESC, link_id
"""
_COUNTS = (
    "SELECT link_id, sum(sample_count)::BIGINT AS sample_count FROM link_hours SEMI JOIN shown_links USING "
    "(link_id) GROUP BY ALL"
)
_NO_COUNTS = "SELECT NULL::VARCHAR AS link_id, 0 AS sample_count"
# Day types are all days, weekdays and weekends; hour 24 is the whole day.
_SPEEDS = f"""
    SELECT link_id, coalesce(is_weekend::INT + 1, 0) AS day_type, coalesce(hour, 24) AS hour,
        sum(driven_m) / sum(driven_s) * 3.6 AS kmh
    FROM link_hours GROUP BY link_id, CUBE (is_weekend, hour) HAVING sum(sample_count) >= {_MIN_SAMPLES}
"""
_PICKUPS = f"""
    SELECT st_aswkb(any_value(geometry)) AS wkb, count(*) AS count FROM rides JOIN cells ON cell = origin_cell
    WHERE {IN_PERIOD}
    GROUP BY cell HAVING count(DISTINCT coalesce(vehicle_id, given_trip_id)) >= {MIN_VEHICLES} ORDER BY cell
"""


def map_data(db: duckdb.DuckDBPyConnection) -> dict[str, Any] | None:
    tables = table_names(db)
    if "links" not in tables:
        return None
    links = db.sql(_LINKS.format(_COUNTS if "link_hours" in tables else _NO_COUNTS)).to_arrow_table().to_pandas()
    if links.empty:
        return None
    lines = shapely.from_wkb(links["wkb"])
    projection = Projection.around(lines)
    lines = shapely.simplify(projection.project(lines), _DETAIL_M)
    is_site = shapely.get_type_id(lines) == shapely.GeometryType.POINT
    lines[is_site] = shapely.boundary(shapely.buffer(lines[is_site], _SITE_M, quad_segs=2))
    shown = links[links["sample_count"] > 0][:MAX_LINES]
    others = lines[len(shown) :]
    others = others[~pd.Series(shapely.to_wkb(shapely.normalize(others))).duplicated()][:MAX_LINES]

    speeds = np.zeros((3, 25, len(shown)), np.uint8)  # 0 is no speed
    if len(shown):
        found = db.sql(_SPEEDS).to_arrow_table().to_pandas()
        found = found.assign(link=pd.Index(shown["link_id"]).get_indexer(found["link_id"])).query("link >= 0")
        speeds[found["day_type"], found["hour"], found["link"]] = found["kmh"].round().clip(1, 255)
    cells = db.execute(_PICKUPS).fetchall() if "rides" in tables else []
    name, names = pd.factorize(shown["name"])
    return {
        "view": _first_view(lines[: len(shown)], shown["sample_count"] * shown["length_m"])
        if len(shown)
        else list(shapely.total_bounds(lines)),
        "links": _lines(lines[: len(shown)]),
        "others": _lines(others),
        "cells": _lines(projection.project(shapely.from_wkb(np.array([wkb for wkb, _ in cells], object)))),
        "pickups": [count for _, count in cells],
        "speeds": _packed(speeds),
        "counts": _packed(shown["sample_count"].to_numpy("<i4")),
        "name": _packed(name.astype("<i4")),
        "names": list(names),
        "steps": _colour_steps(speeds[0, 24]),
        "minSamples": _MIN_SAMPLES,
    }


def _first_view(lines: Array, driven: pd.Series) -> list[float]:
    """The box that holds most of the driving."""
    middles = shapely.get_coordinates(shapely.centroid(lines))
    box = np.quantile(middles, [0.015, 0.985], axis=0, weights=driven.to_numpy(), method="inverted_cdf")
    margin = 0.1 * (box[1] - box[0]) + 100
    return [*(box[0] - margin), *(box[1] + margin)]


def _colour_steps(kmh: Array) -> list[int]:
    """Round steps that suit the city, since 30 km/h is fast in an old town and a jam on a ring road."""
    typical = np.median(kmh[kmh > 0]) if kmh.any() else 30
    return [12, 16, 20, 25, 32] if typical < 24 else [15, 20, 30, 40, 60] if typical < 42 else [25, 40, 55, 70, 90]


def _lines(shapes: Array) -> dict[str, str]:
    """Each line's number of points, and all the points as steps in whole metres."""
    points = shapely.get_coordinates(shapes).round()
    steps = np.diff(points, axis=0, prepend=0).astype("<i4")
    return {"sizes": _packed(shapely.get_num_coordinates(shapes).astype("<i4")), "steps": _packed(steps)}


def _packed(values: Array) -> str:
    return base64.b64encode(zlib.compress(values.tobytes(), 4)).decode()
