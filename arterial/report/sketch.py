"""Small maps that are drawn as SVG: the roads, with some lines and points picked out."""

from collections.abc import Sequence
from typing import NamedTuple

import duckdb
import numpy as np
import shapely

from arterial.arrays import Array, in_metres
from arterial.report.queries import Row, rows_of, table_names

SIZE, _MARGIN, _MAX_ROADS = 1000, 30, 12_000


class Mark(NamedTuple):
    """A line's or a point's path, its colour's number from 0 for the mildest, and what it says when pointed at."""

    path: str
    grade: int
    tip: str
    is_point: bool


class Sketch(NamedTuple):
    height: int
    roads: str
    marks: list[Mark]
    legend: Sequence[str]


def sketch(db: duckdb.DuckDBPyConnection, rows: Sequence[Row], legend: Sequence[str]) -> Sketch | None:
    """Each row has `grade`, `tip`, and either `wkb` or `lon` and `lat`. The view is the box around them."""
    if not (rows := [row for row in rows if row.get("wkb") or row.get("lon") is not None]):
        return None
    shapes = [shapely.from_wkb(r["wkb"]) if r.get("wkb") else shapely.Point(r["lon"], r["lat"]) for r in rows]
    box = np.reshape(shapely.total_bounds(shapes), (2, 2)) + np.array([[-0.003], [0.003]])
    metres = in_metres(box)[1] - in_metres(box)[0]
    scale = (SIZE - 2 * _MARGIN) / max(metres[0], metres[1] * 1.25) * metres / (box[1] - box[0])
    height = round((box[1, 1] - box[0, 1]) * scale[1]) + 2 * _MARGIN

    def drawn(geometry: Sequence[object] | Array) -> Array:
        placed = shapely.transform(
            geometry, lambda at: (at - box.mean(axis=0)) * scale * [1, -1] + [SIZE / 2, height / 2]
        )
        return np.asarray(shapely.simplify(placed, 0.7))

    roads = np.empty(0, object)
    if "links" in table_names(db):
        query = """SELECT st_aswkb(geometry) AS wkb FROM links WHERE geometry IS NOT NULL AND link_id NOT LIKE '%:r'
            ORDER BY length_m DESC, link_id"""
        roads = drawn(shapely.from_wkb([row["wkb"] for row in rows_of(db, query)]))
        roads = roads[shapely.intersects(roads, shapely.box(0, 0, SIZE, height))][:_MAX_ROADS]
    marks = [
        Mark(_path(shape), row["grade"], row["tip"], shape.geom_type == "Point")
        for shape, row in zip(drawn(shapes), rows, strict=True)
    ]
    return Sketch(height, "".join(map(_path, roads)), sorted(marks, key=lambda one: (one.is_point, one.grade)), legend)


def _path(shape: object) -> str:
    """A point is a line of no length, which its round ends make a dot."""
    points = shapely.get_coordinates(shape).round().astype(int).tolist()
    return "M" + " ".join(f"{x} {y}" for x, y in points) + "h0" * (len(points) == 1)
