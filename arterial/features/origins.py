"""Which source each feature comes from. A feature of none of these belongs to the series' own history."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from arterial.arrays import Array
from arterial.tables.features import MEASURES
from arterial.tables.ground import LINK_LAND_USE, LINK_TERRAIN

_BY_NAME = {
    **{name: source for source, names in MEASURES.items() for name in names},
    **dict.fromkeys(LINK_LAND_USE.schema.names, "land_use"),
    **dict.fromkeys(LINK_TERRAIN.schema.names, "imagery"),
}
_BY_START = {
    "road_vector_": "road_embedding",
    "incident_": "incidents",
    "land_use_": "land_use",
    "tile_vector_": "imagery",
    "camera_": "cameras",
    "other_modes_": "other_modes",
    "alightings_": "alightings",
}


@cache
def source_of(name: str) -> str | None:
    return _BY_NAME.get(name) or next((source for start, source in _BY_START.items() if name.startswith(start)), None)


def source_columns(names: Sequence[str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for column, source in enumerate(map(source_of, names)):
        if source:
            found.setdefault(source, []).append(column)
    return found


def drop_sources(table: Array, names: Sequence[str], share: float, random: np.random.Generator, gap: float) -> None:
    """Blank each source in that share of the rows, so that a feed's first failure is not new to a model."""
    for columns in source_columns(names).values() if share else ():
        table[np.flatnonzero(random.random(len(table)) < share)[:, None], columns] = gap
