"""Line layers (Shapefile, GeoPackage, GeoJSON, GeoParquet, ...) into links."""

from collections.abc import Callable
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely

from arterial.arrays import Array
from arterial.city.options import Layer, Roads, column_key
from arterial.errors import InputError, SettingsError
from arterial.network import tags
from arterial.network.datum import to_wgs84
from arterial.network.model import Network, directed_links
from arterial.network.noding import node_lines

# Each attribute's own name, then what Shapefile's ten letters and OSM exports make of it.
_NAMES = {
    "link_id": ("link_id",),
    "oneway": ("oneway", "one_way"),
    "road_class": ("road_class", "highway", "fclass"),
    "speed_limit_kmh": ("speed_limit_kmh", "speed_limi", "maxspeed"),
    "lanes": ("lanes",),
    "name": ("name",),
    "is_bridge": ("is_bridge", "bridge"),
}
# Exports of OpenStreetMap hold every kind of way.
_NOT_FOR_CARS = (
    "footway|cycleway|path|steps|bridleway|pedestrian|corridor|platform|elevator|proposed|construction|track.*"
)
_ONEWAY = {
    **dict.fromkeys(("yes", "y", "true", "1", "ft", "forward", "是"), "as_drawn"),
    **dict.fromkeys(("no", "n", "false", "0", "b", "both", "reversible", "alternating", "否"), "both"),
    **dict.fromkeys(("-1", "tf", "reverse", "backward"), "against"),
}


def read_layer(path: Path, options: Roads) -> Network:
    """A line keeps its `link_id`, or takes its position in the file; one cut in pieces adds `-0`, `-1`, ..."""
    layer = load_layer(path, options, "LineString", options.encoding)
    attributes = _attributes(layer, options)
    is_road = ~attributes["road_class"].str.fullmatch(_NOT_FOR_CARS, case=False)
    lines, feature = _lines(layer.set_geometry(layer.geometry.where(is_road)), options)
    named = attributes["link_id"].notna().all()
    if not named:
        attributes["link_id"] = layer.index.astype(str)
    pieces = node_lines(lines, named=named)
    roads = attributes.iloc[feature[pieces.drawn_line]].reset_index(drop=True)
    was_cut = roads["link_id"].duplicated(keep=False)
    roads.loc[was_cut, "link_id"] += "-" + roads[was_cut].groupby("link_id").cumcount().astype(str)
    roads = roads.assign(geometry=pieces.lines, from_node=pieces.from_node, to_node=pieces.to_node, access="public")

    # Graph exports mark a road as two-way and also draw it both ways.
    both = roads["oneway"] == "both"
    drawn_back = pd.Series(shapely.to_wkb(shapely.reverse(pieces.lines))).isin(shapely.to_wkb(pieces.lines))
    against = roads["oneway"] == "against"
    links = directed_links(roads[~against], roads[against | (both & ~drawn_back)])
    _require_unique(links["link_id"])
    return Network(links)


def load_layer(path: Path, options: Layer, shape: str, encoding: str | None) -> gpd.GeoDataFrame:
    """In degrees. Of a file's layers, the one that the options name, or else the only one that holds this shape."""
    try:
        if path.suffix.lower() in (".parquet", ".geoparquet"):
            layer = gpd.read_parquet(path)
        else:
            layer = gpd.read_file(path, layer=options.layer or _only_layer(path, shape), encoding=encoding)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, ValueError, OSError) as error:
        raise InputError(f"it cannot be read as a map layer ({error}).") from error
    if not isinstance(layer, gpd.GeoDataFrame):
        raise InputError("it has no geometry. Save it as a GeoPackage, Shapefile, GeoJSON or GeoParquet.")
    layer = layer.set_crs(options.crs or layer.crs or 4326, allow_override=True)
    return layer.to_crs(4326).reset_index(drop=True)


def _only_layer(path: Path, shape: str) -> str | None:
    layers = pyogrio.list_layers(path)
    names = [name for name, kind in layers if kind and (shape in kind or kind == "Unknown")]
    if len(names) > 1:
        raise SettingsError(f"it has several layers: {', '.join(names)}. Set `layer` to one of them.")
    return names[0] if names else None


def _lines(layer: gpd.GeoDataFrame, options: Roads) -> tuple[Array, Array]:
    """Simple lines of some length, and the position of the feature that each belongs to."""
    shapes = shapely.force_2d(np.asarray(layer.geometry.array))
    several = shapely.get_type_id(shapes) == shapely.GeometryType.MULTILINESTRING
    shapes[several] = shapely.line_merge(shapes[several], directed=True)
    parts, feature = shapely.get_parts(shapes, return_index=True)
    usable = (shapely.get_type_id(parts) == shapely.GeometryType.LINESTRING) & (shapely.length(parts) > 0)
    if not usable.any():
        raise InputError("it holds no lines. Roads must be centre lines, not points or areas.")
    lines = shapely.transform(parts[usable], lambda x, y: to_wgs84(x, y, options.datum or "wgs84"), interleaved=False)
    return lines, feature[usable]


def _attributes(layer: gpd.GeoDataFrame, options: Roads) -> pd.DataFrame:
    present = {column_key(str(name)): name for name in layer.columns}

    def text(attribute: str) -> pd.Series:
        chosen = {str(name): column for name, column in options.columns.items()}.get(attribute)
        if chosen and column_key(chosen) not in present:
            raise SettingsError(f"it has no column {chosen!r}. Its columns are {', '.join(map(str, layer.columns))}.")
        found = [present[key] for key in ([column_key(chosen)] if chosen else _NAMES[attribute]) if key in present]
        values = layer[found[0]] if found else pd.Series(None, index=layer.index, dtype="str")
        return values.convert_dtypes().astype("str").str.strip().replace("", None)  # 7.0 is the id 7

    def parsed(attribute: str, parse: Callable[[str], float | None]) -> pd.Series:
        return text(attribute).map(parse, na_action="ignore").astype("float64")

    ids = text("link_id")
    if ids.isna().any() and ids.notna().any():
        raise InputError(f"feature {ids.isna().argmax() + 1} has no `link_id`. Give every line one, or none.")
    _require_unique(ids.dropna())
    return pd.DataFrame(
        {
            "link_id": ids,
            "oneway": _directions(text("oneway").str.lower(), options),
            "road_class": text("road_class"),
            "speed_limit_kmh": parsed("speed_limit_kmh", tags.speed_limit_kmh),
            "lanes": parsed("lanes", tags.lane_count),
            "name": text("name"),
            "is_bridge": text("is_bridge").fillna("").map(tags.is_bridge),
        }
    )


def _directions(oneway: pd.Series, options: Roads) -> pd.Series:
    if oneway.isna().all() and options.direction is None:
        raise SettingsError(
            'it has no `oneway` column, so the direction of travel is unknown. Set direction = "as_drawn" if each '
            'line is one direction, or direction = "both" if each may be driven either way.'
        )
    # Beside B (both), F and T mean from and to the line's start. Alone, they might be false and true.
    meanings = _ONEWAY | ({"f": "as_drawn", "t": "against"} if (oneway == "b").any() else {})
    unknown = oneway[oneway.notna() & ~oneway.isin(meanings)]
    if len(unknown):
        raise InputError(
            f"feature {unknown.index[0] + 1} has oneway = {unknown.iloc[0]!r}, whose meaning is unclear. "
            "Use yes, no, or -1 for one-way against the line."
        )
    return oneway.astype(object).map(meanings).astype(object).fillna(options.direction or "both")


def _require_unique(ids: pd.Series) -> None:
    repeated = ids[ids.duplicated()]
    if len(repeated):
        raise InputError(f"the link_id {repeated.iloc[0]!r} would name two links. Give each line an id of its own.")
