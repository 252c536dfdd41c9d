"""The fixed places at which a source's readings are taken: detectors, cameras, stations, car parks and signals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from arterial.city.settings import City
from arterial.sources.declaration import Source
from arterial.sources.index import Found
from arterial.tables.columns import LAT, LON
from arterial.tables.declaration import Column, Table, label, measure

HEADING = measure("heading_deg", "The direction of the traffic that it sees, clockwise from north.", 0, 360)
CAPACITY = measure("capacity", "Its spaces or docks.", 0, 100_000, is_count=True)
_LINK = label("link_id", "The link that its file names.")
_PLACE = (
    Column("link_ids", "VARCHAR[]", "The links that it stands for. Empty if it could not be placed."),
    label("placed_by", "How they were found.", "link_id", "end_points", "heading", "junction", "position"),
    Column("distance_m", "DOUBLE", "How far it lies from the nearest of them.", required=False),
    Column("has_readings", "BOOLEAN", "Whether the source's files mention it."),
)


@dataclass(frozen=True, eq=False)
class Sites:
    """A site is `on` the road if it measures the traffic there, and is of no use unplaced."""

    source: Source
    table: Table
    lies: Literal["on", "beside", "at_junction"]
    find: Callable[[City], list[Found]] | None = None  # lists its files, if the settings alone do not

    @property
    def id(self) -> str:
        return self.source.series[0]


def declare_sites(
    source: str,
    name: str,
    own_id: Column,
    *further: Column,
    lies: Literal["on", "beside", "at_junction"],
    find: Callable[[City], list[Found]] | None = None,
    **options: Any,
) -> Sites:
    """Its file may call the id `site_id`, or what the readings call it."""
    columns = (own_id, label("name", "Its name."), LON.optional(), LAT.optional(), _LINK, *further)
    other_names = ((own_id.name, "site_id"),) if own_id.name != "site_id" else ()
    files = Source(
        f"{source}.sites",
        columns,
        (own_id.name,),
        name,
        period=None,
        measures=("lon", "link_id", *(c.name for c in further if c is CAPACITY)),
        other_names=other_names,
        **options,
    )
    description = f"Every site that the `{source}` files or their `sites` mention, and its place on the network."
    return Sites(files, Table(name, description, (*columns, *_PLACE), key=(own_id.name,)), lies, find)
