"""The areas that an index is reported for: the city, the user's districts, and their corridors."""

from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import shapely

from arterial.arrays import Array
from arterial.city.options import Corridor
from arterial.city.settings import City
from arterial.errors import SettingsError
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.matching.stored import stored_matcher
from arterial.matching.via import route_through
from arterial.network.districts import read_districts
from arterial.network.model import Network
from arterial.network.stored import stored_network
from arterial.tables.congestion import AREA_LINKS, AREAS, CONGESTION_GRADES
from arterial.tables.declaration import with_columns
from arterial.tables.roads import BANNED_TURNS


def find_areas(city: City, links: Stored, banned_turns: Stored | None) -> Made:
    network = (
        stored_network(links, banned_turns)
        if banned_turns
        else Network.from_tables(links.read(), BANNED_TURNS.schema.empty_table())
    )
    box = shapely.box(*network.bounds) if network.links.geometry.notna().any() else None
    areas = [("city", city.name, np.arange(len(network.links)), box)]
    areas += [("district", *district) for district in read_districts(city, network)]
    for corridor in city.corridors:
        if corridor.via and not banned_turns:
            raise SettingsError(f"Corridor {corridor.name!r}: `via` needs [roads]. List its sites in `link_ids`.")
        members = (
            _routed(city, corridor, links, banned_turns)
            if corridor.via and banned_turns
            else _listed(corridor, network)
        )
        collect = shapely.multilinestrings if banned_turns else shapely.geometrycollections
        areas.append(("corridor", corridor.name, members, collect(network.lines[members])))
    rows = []
    for kind, name, members, shape in areas:
        own = network.links.iloc[members]
        yield AREA_LINKS, with_columns(pa.table({"link_id": own["link_id"]}), kind=kind, area=name)
        rows.append([kind, name, len(own), own["length_m"].sum(), shapely.to_wkb(shape)])
    yield AREAS, pa.table(list(map(pa.array, zip(*rows, strict=True))), AREAS.schema.names)
    grades = city.congestion.grades
    yield CONGESTION_GRADES, pa.table({"grade": list(grades), "from_index": list(grades.values())})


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
    matcher = stored_matcher(city, links, banned_turns)
    traversals = route_through(matcher, corridor.via, f"Corridor {corridor.name!r}")
    return np.flatnonzero(matcher.network.links["link_id"].isin(traversals["link_id"]))
