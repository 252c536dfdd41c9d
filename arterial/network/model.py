"""The road network that every other part works on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from arterial.arrays import Array
from arterial.network.projection import Projection

ATTRIBUTES = {
    "road_class": "str",
    "speed_limit_kmh": "float64",
    "lanes": "Int16",
    "name": "str",
    "access": "str",
    "is_bridge": "bool",
}


@dataclass(frozen=True, eq=False)
class Network:
    """Directed links, and the sequences of them that may not be driven.

    `links` has the columns of the warehouse table of that name. Each of `banned_turns` is two link ids for a turn at
    one junction, or more for a manoeuvre by way of other links.
    """

    links: gpd.GeoDataFrame
    banned_turns: tuple[tuple[str, ...], ...] = ()

    @cached_property
    def projection(self) -> Projection:
        return Projection.around(self.lines)

    @cached_property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        return tuple(self.links.total_bounds)

    @property
    def lines(self) -> Array:
        return np.asarray(self.links.geometry.array)

    @cached_property
    def middles(self) -> Array:
        return middles(self.lines)

    @cached_property
    def metric_lines(self) -> Array:
        return self.projection.project(self.lines)

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.metric_lines)

    @cached_property
    def link_ids(self) -> Array:
        return np.asarray(self.links["link_id"].to_numpy(object))

    @cached_property
    def road_numbers(self) -> Array:
        """The same for the two directions of a road."""
        return np.asarray(pd.factorize(shapely.to_wkb(shapely.normalize(self.lines)))[0])

    def junction_numbers(self) -> tuple[Array, Array]:
        """Each link's first and last junction, numbered from 0."""
        numbers, _ = pd.factorize(pd.concat([self.links["from_node"], self.links["to_node"]]))
        return numbers[: len(self.links)], numbers[len(self.links) :]

    def to_tables(self) -> tuple[pa.Table, pa.Table]:
        turns = pa.array(self.banned_turns, pa.list_(pa.string()))
        return pa.Table.from_pandas(self.links.to_wkb(), preserve_index=False), pa.table({"link_ids": turns})

    @classmethod
    def from_tables(cls, links: pa.Table, banned_turns: pa.Table) -> Self:
        lines = shapely.from_wkb(links["geometry"].to_numpy())
        frame = gpd.GeoDataFrame(links.drop_columns("geometry").to_pandas(), geometry=lines, crs=4326)
        return cls(frame, tuple(map(tuple, banned_turns["link_ids"].to_pylist())))


def middles(shapes: Array) -> Array:
    """Of links, which in a city with no road map may be points or None."""
    is_line = shapely.get_type_id(shapes) == shapely.GeometryType.LINESTRING
    found = shapes.copy()
    found[is_line] = shapely.line_interpolate_point(shapes[is_line], 0.5, normalized=True)
    return found


def directed_links(forward: pd.DataFrame, backward: pd.DataFrame) -> gpd.GeoDataFrame:
    """Links from the roads that may be driven as drawn, and those that may be driven against it.

    Both frames describe roads as drawn, and share an index, so a two-way road's links come out side by side.
    """
    reverse = backward.assign(
        link_id=backward["link_id"] + ":r",
        from_node=backward["to_node"],
        to_node=backward["from_node"],
        geometry=shapely.reverse(backward["geometry"].to_numpy()),
    )
    links = pd.concat([forward, reverse]).sort_index(kind="stable").reset_index(drop=True)
    lines = links["geometry"].to_numpy()
    links["length_m"] = shapely.length(Projection.around(lines).project(lines))
    types = {"link_id": "str", "from_node": "str", "to_node": "str", "length_m": "float64", **ATTRIBUTES}
    return gpd.GeoDataFrame(links.reindex(columns=list(types)).astype(types), geometry=lines, crs=4326)


def cut_lines(points: Array, line_of_point: Array, is_junction: Array) -> tuple[Array, Array, Array]:
    """Cut runs of points at junctions: the pieces as lines, and the positions of each one's first and last point."""
    changes = line_of_point[1:] != line_of_point[:-1]
    is_first, is_last = np.r_[True, changes], np.r_[changes, True]
    first = np.flatnonzero((is_first | is_junction) & ~is_last)
    last = np.flatnonzero((is_last | is_junction) & ~is_first)
    sizes = last - first + 1
    piece = np.repeat(np.arange(len(first)), sizes)
    position = np.arange(len(piece)) + np.repeat(first - (np.cumsum(sizes) - sizes), sizes)
    return shapely.linestrings(points[position], indices=piece), first, last
