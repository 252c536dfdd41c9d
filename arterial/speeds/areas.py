"""The areas that an index is reported for: the city, the user's districts, and their corridors."""

from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from arterial.city.options import Corridor, Districts, column_key
from arterial.city.settings import City
from arterial.compiled import Array
from arterial.errors import InputError, SettingsError
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.matching.stored import stored_matcher, stored_network
from arterial.network.datum import to_wgs84
from arterial.network.layers import load_layer
from arterial.network.model import Network
from arterial.tables.congestion import AREA_LINKS, AREAS, CONGESTION_GRADES
from arterial.tables.declaration import with_columns

_SECONDS_BETWEEN_POINTS = 3600  # long enough for the matcher to believe any route


def find_areas(city: City, links: Stored, banned_turns: Stored) -> Made:
    network = stored_network(links, banned_turns)
    areas = [("city", city.name, np.arange(len(network.links)), shapely.box(*network.bounds))]
    if city.districts:
        areas += [("district", *district) for district in _districts(city, city.districts, network)]
    for corridor in city.corridors:
        members = _routed(city, corridor, links, banned_turns) if corridor.via else _listed(corridor, network)
        areas.append(("corridor", corridor.name, members, shapely.multilinestrings(network.lines[members])))
    rows = []
    for kind, name, members, shape in areas:
        own = network.links.iloc[members]
        yield AREA_LINKS, with_columns(pa.table({"link_id": own["link_id"]}), kind=kind, area=name)
        rows.append([kind, name, len(own), own["length_m"].sum(), shape.wkb])
    yield AREAS, pa.table(list(map(pa.array, zip(*rows, strict=True))), AREAS.schema.names)
    grades = city.congestion.grades
    yield CONGESTION_GRADES, pa.table({"grade": list(grades), "from_index": list(grades.values())})


def _districts(city: City, options: Districts, network: Network) -> Iterator[tuple[str, Array, shapely.Geometry]]:
    """Features of one name are one district. Districts may overlap."""
    try:
        layer = load_layer(city.locate(options.path), options, "Polygon")
    except (InputError, SettingsError) as error:
        raise SettingsError(f"[districts] {options.path}: {error}") from error
    names = {column_key(str(name)): name for name in layer.columns}
    if column_key(options.name_column) not in names:
        raise SettingsError(
            f"[districts] {options.path}: set `name_column` to one of {', '.join(map(str, layer.columns))}."
        )
    middles = shapely.STRtree(shapely.line_interpolate_point(network.lines, 0.5, normalized=True))
    found = False
    for name, shapes in layer.geometry.groupby(
        layer[names[column_key(options.name_column)]].convert_dtypes().astype("str").fillna("unnamed")
    ):
        shape = shapely.union_all(shapely.make_valid(shapely.force_2d(shapes.to_numpy())))
        shape = shapely.transform(shape, lambda x, y: to_wgs84(x, y, options.datum or "wgs84"), interleaved=False)
        members = np.sort(middles.query(shape, "intersects"))
        found |= len(members) > 0
        yield str(name), members, shape
    if not found:
        raise SettingsError(
            f"[districts] {options.path}: no road lies in any of them. They must be areas; check `crs`."
        )


def _listed(corridor: Corridor, network: Network) -> Array:
    column, wanted = ("name", corridor.roads) if corridor.roads else ("link_id", corridor.link_ids)
    values = network.links[column]
    keys, wanted_keys = (
        (values.str.casefold(), [name.casefold() for name in wanted]) if corridor.roads else (values, wanted)
    )
    for value, key in zip(wanted, wanted_keys, strict=True):
        if not (keys == key).any():
            close = get_close_matches(value, values.dropna().unique(), 1) if corridor.roads else []
            advice = f" Did you mean {close[0]!r}?" if close else ""
            raise SettingsError(f"Corridor {corridor.name!r}: no link has the {column} {value!r}.{advice}")
    return np.flatnonzero(keys.isin(wanted_keys))


def _routed(city: City, corridor: Corridor, links: Stored, banned_turns: Stored) -> Array:
    """The route that a vehicle seen at each point in turn would most likely have taken."""
    matcher, (lon, lat) = stored_matcher(city, links, banned_turns), np.transpose(corridor.via)
    time = pd.to_datetime(np.arange(len(lon)) * _SECONDS_BETWEEN_POINTS, unit="s")
    traversals, _, fixes = matcher.explain(pd.DataFrame({"trip_id": "corridor", "time": time, "lon": lon, "lat": lat}))
    if (fixes["reason"] != "matched").any() or traversals["part"].any():
        point = int((fixes["reason"] != "matched").argmax()) + 1
        raise SettingsError(
            f"Corridor {corridor.name!r}: no direct route passes through all of `via`; see point {point} and on. Give "
            "[lon, lat] pairs on the road, in the direction of travel."
        )
    return np.flatnonzero(matcher.network.links["link_id"].isin(traversals["link_id"]))
