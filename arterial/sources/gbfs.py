"""Captures of GBFS feeds, versions 1 to 3: shared bikes and scooters, at stations or loose."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import first_true, numbers_of, seconds
from arterial.city.entries import FeedFiles
from arterial.city.settings import City
from arterial.errors import InputError
from arterial.quality.rules import FAULT, Rule
from arterial.sources.cleaning import REPEAT, Cleaner, conflict
from arterial.sources.declaration import Cells, Source
from arterial.sources.index import Found, find_files
from arterial.sources.reading import values
from arterial.sources.reading.members import ARCHIVES, ending, whole
from arterial.sources.sites import CAPACITY, Sites, declare_sites
from arterial.tables.columns import DAY, LAT, LON, TIME, VEHICLE_ID
from arterial.tables.declaration import Column, Table, label, measure

MAX_BYTES = 200_000_000
STALE_HOURS = 48
STATUS_FEEDS, STATIONS_FEED = ("station_status", "free_bike_status", "vehicle_status"), "station_information"
_OTHER_FEEDS = (
    STATIONS_FEED,
    "gbfs.json",
    "gbfs_versions",
    "manifest",
    "system_",
    "vehicle_types",
    "vehicle_availability",
    "geofencing",
)
_STATION = Column("station_id", "VARCHAR", "The station, after the entry's `name` and a colon if it has one.")
_NEVER = re.compile(r"-?\d{1,9}(\.\d*)?|(000\d|19\d\d)-.*")  # as a station that has not yet reported has it
# A column, and its keys in the versions.
_KEYS = {
    "vehicle_id": ("vehicle_id", "bike_id"),
    "bikes_available": ("num_bikes_available", "num_vehicles_available"),
    "docks_available": ("num_docks_available",),
    "reported_at": ("last_reported",),
    "vehicle_type": ("vehicle_type_id",),
    "range_m": ("current_range_meters",),
}


def read_document(data: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """The whole of it, and its `data`."""
    try:
        document = json.loads(data)
    except ValueError, RecursionError:
        document = None
    if not isinstance(document, dict) or not isinstance(document.get("data"), dict):
        raise InputError("it is not a GBFS document. It may be an error page, or cut short.")
    return document, document["data"]


def _cells(stream: IO[bytes], source: Source) -> Iterator[pa.Table]:
    document, data = read_document(whole(stream, MAX_BYTES))
    items = next((data[key] for key in ("stations", "vehicles", "bikes") if isinstance(data.get(key), list)), None)
    if items is None:
        raise InputError(
            f"it lists no stations and no vehicles. Of GBFS, {', '.join(STATUS_FEEDS)} and {STATIONS_FEED} are read."
        )

    def cell(item: Any, name: str) -> str:
        own = item if isinstance(item, dict) else {}
        value = (
            document.get("last_updated")
            if name == "time"
            else next((own[key] for key in _KEYS.get(name, [name]) if key in own), None)
        )
        if isinstance(value, list) and value and isinstance(value[0], dict):  # from version 3, names are translated
            value = value[0].get("text")
        is_never = name == "reported_at" and _NEVER.fullmatch(str(value))
        return "" if value is None or is_never else str(value).encode(errors="replace").decode()

    yield pa.table({c.name: pa.array([cell(item, c.name) for item in items], pa.string()) for c in source.columns})


def _prefixed(cells: Cells, options: FeedFiles) -> Cells:
    if not (options.name and "station_id" in cells):
        return cells
    return cells | {"station_id": pc.binary_join_element_wise(options.name, values.text(cells["station_id"]), ":")}


def _flag(name: str, description: str) -> Column:
    return Column(name, "BOOLEAN", description, required=False)


def _station_files(city: City) -> list[Found]:
    """Each entry's `sites`, or else the last by name of the station_information files among its captures."""
    found = []
    for entry in city.gbfs:
        if entry.sites:
            found += [file for options in entry.site_files() for file in find_files(city, options)]
        else:
            own = FeedFiles(path=entry.path, name=entry.name, datum=entry.datum)
            found += [file for file in find_files(city, own) if STATIONS_FEED in file.path.name.lower()][-1:]
    return found


BIKE_STATIONS: Sites = declare_sites(
    "gbfs",
    "bike_stations",
    _STATION,
    CAPACITY,
    lies="beside",
    find=_station_files,
    refine=_prefixed,
    parse=lambda stream, _: _cells(stream, BIKE_STATIONS.source),
)

_AT_STATION = (
    measure("bikes_available", "Vehicles of any kind that can be rented.", 0, 10_000),
    measure("docks_available", "Empty docks that work.", 0, 10_000),
    _flag("is_renting", "Whether it rents vehicles out."),
    _flag("is_returning", "Whether it takes them back."),
)
_LOOSE = (
    LON.optional(),
    LAT.optional(),
    label("vehicle_type", "The feed's id for the kind of vehicle."),
    measure("range_m", "How far its charge would take it.", 0, 2_000_000),
)

GBFS: Source = Source(
    "gbfs",
    (
        _STATION.optional(),
        VEHICLE_ID,
        TIME.meaning("When the feed was last updated."),
        Column("reported_at", "TIMESTAMPTZ", "When the station or vehicle itself last reported.", required=False),
        *_AT_STATION,
        _flag("is_installed", "Whether the station is on the street."),
        *_LOOSE,
        _flag("is_reserved", "Whether somebody has booked the vehicle."),
        _flag("is_disabled", "Whether it is out of order."),
    ),
    series=("station_id", "vehicle_id"),
    clean_name="bike_reports",
    refine=_prefixed,
    parse=lambda stream, _: _cells(stream, GBFS),
    takes=lambda name: (
        ending(name) in (".json", ".csv", *ARCHIVES)
        and not any(other in name.lower().rpartition("/")[2] for other in _OTHER_FEEDS)
    ),
    sites=BIKE_STATIONS.source,
)


_LINK = label("link_id", "Of a loose vehicle, the nearest link within 100 m.")
_VIEWS = (
    Table(
        "bike_availability",
        "Each installed station in each capture.",
        (_STATION, TIME.meaning("When the feed was last updated."), *_AT_STATION, DAY),
        key=("station_id", "time"),
        query="""SELECT station_id, time, bikes_available, docks_available, is_renting, is_returning, day
        FROM bike_reports
            WHERE vehicle_id IS NULL AND coalesce(is_installed, true)""",
    ),
    Table(
        "bike_positions",
        "Each loose vehicle that could be rented, in each capture.",
        (VEHICLE_ID, TIME.meaning("When the feed was last updated."), *_LOOSE, _LINK, DAY),
        key=("vehicle_id", "time"),
        query="""SELECT vehicle_id, time, lon, lat, vehicle_type, range_m, link_id, day FROM bike_reports
            WHERE lon IS NOT NULL AND lat IS NOT NULL AND vehicle_id IS NOT NULL AND station_id IS NULL
                AND NOT coalesce(is_reserved, false) AND NOT coalesce(is_disabled, false)""",
    ),
)


class BikeCleaner(Cleaner):
    source = GBFS
    table = GBFS.clean_table("What each capture of a GBFS feed said of each station and vehicle.", _LINK)
    also = _VIEWS
    uses_roads = True
    rules = (
        REPEAT,
        conflict("Give each system an entry of its own, with a `name`."),
        Rule("no_position", "It puts a vehicle at 0, 0.", FAULT, counts_toward_breach=False),
        Rule(
            "stale_station", f"Its station has not reported for {STALE_HOURS} hours.", FAULT, counts_toward_breach=False
        ),
    )

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        is_stale = (seconds(rows["time"]) - seconds(rows["reported_at"]) > STALE_HOURS * 3600) & rows[
            "vehicle_id"
        ].is_null().to_numpy()
        is_nowhere = (numbers_of(rows, "lon") == 0) & (numbers_of(rows, "lat") == 0)
        return {"fault": first_true(self.repeats(rows) | {"no_position": is_nowhere, "stale_station": is_stale})}

    def derive(self, kept: pa.Table) -> dict[str, pa.Array]:
        return {"link_id": self.nearest_links(kept, 100)}
