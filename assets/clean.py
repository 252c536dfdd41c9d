"""What passed the cleaning rules, and the account of what did not."""

from datetime import date

import pyarrow as pa

from arterial.city.entries import Files
from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.steps import Made, Step
from arterial.lake.store import Lake, Stored
from arterial.network.files import layer_state
from arterial.quality.validator import Validator
from arterial.sources.cleaning import Cleaner, clean_period
from arterial.sources.gps import GPS_POINTS
from arterial.sources.index import whole_state
from arterial.sources.untimed import WholeReader
from arterial.tables import accounts, ground, transit
from arterial.tables.road_rules import ROAD_RULES, RULES_AT
from arterial.tables.roads import BANNED_TURNS, LINK_NEIGHBOURS, LINKS, NETWORK_FAULTS
from assets.declare import asset, daily_asset, roads_of

ACCOUNTS = (
    accounts.REJECTED_ROWS,
    accounts.REJECTED_VALUES,
    accounts.ROW_COUNTS,
    accounts.CLEANING_RULES,
    accounts.SOURCE_FILES,
)
WHOLE_ACCOUNTS = (accounts.FILES_READ, *ACCOUNTS)
_CONTRACT = "No more than `max_rejected_share` of a day's rows fail the Great Expectations suite."
WHOLE_CONTRACT = (
    "Every file can be read, and no more than `max_rejected_share` of its rows fail the Great Expectations suite."
)


@asset(
    LINKS,
    also=[BANNED_TURNS, NETWORK_FAULTS],
    settings=lambda city: city.roads.model_dump(exclude={"path"}),
    files=lambda city, _: layer_state(city, city.roads),
    contract="The road file can be read as a network.",
)
def links(city: City) -> Made:
    from arterial.network.health import find_faults, health_check
    from arterial.network.read import read_city_roads

    network = read_city_roads(city)
    yield from zip((LINKS, BANNED_TURNS), network.to_tables(), strict=True)
    faults = find_faults(network)
    yield NETWORK_FAULTS, pa.Table.from_pandas(faults)
    yield health_check(network, faults)


@asset(
    LINKS,
    name="links",
    also=[LINK_NEIGHBOURS],
    settings=lambda city: ("from sites", [entry.adjacency for entry in city.detectors]),
    files=lambda city, _: whole_state(city, [entry.adjacency for entry in city.detectors if entry.adjacency]),
    contract="Any adjacency file can be read.",
)
def links_from_sites(detector_sites: Stored, city: City) -> Made:
    from arterial.sources.site_graph import site_network

    return site_network(detector_sites, city)


@daily_asset(GPS_POINTS, also=ACCOUNTS, settings=lambda city: (city.cleaning, city.trips.max_gap_s), contract=_CONTRACT)
def gps_points(
    raw_gps: Stored | None,
    links: Stored | None,
    banned_turns: Stored | None,
    city: City,
    day: date,
    sql: Sql,
    validator: Validator,
) -> Made:
    from arterial.sources.gps_cleaning import GpsCleaner

    return clean_period(GpsCleaner(city, links, banned_turns), raw_gps, day, sql, validator)


def clean_asset(cleaner: type[Cleaner]) -> Step:
    source = cleaner.source

    @asset(
        cleaner.table,
        name=source.clean_name,
        period=source.period,
        also=[*cleaner.also, *ACCOUNTS],
        reads={"raw": source.raw.name} | ({} if cleaner.uses_roads else {"links": None, "banned_turns": None}),
        settings=lambda city: (city.cleaning, cleaner.settings(city)),
        contract=_CONTRACT,
    )
    def clean(
        raw: Stored | None,
        links: Stored | None,
        banned_turns: Stored | None,
        city: City,
        day: date,
        sql: Sql,
        validator: Validator,
    ) -> Made:
        return clean_period(cleaner(city, roads_of(links, banned_turns)), raw, day, sql, validator)

    return clean


def read_whole(source: str) -> dict[str, object]:
    return {
        "settings": lambda city: (getattr(city, source), city.cleaning, city.timezone),
        "files": lambda city, _: whole_state(city, [Files(path=entry.path) for entry in getattr(city, source)]),
        "contract": WHOLE_CONTRACT,
    }


@asset(
    ROAD_RULES,
    also=[RULES_AT, *WHOLE_ACCOUNTS],
    settings=lambda city: (city.road_rules, city.road_rules and (city.districts, city.cleaning), city.timezone),
    files=lambda city, _: (
        layer_state(city, city.roads),
        whole_state(city, city.road_rules),
        city.road_rules and layer_state(city, city.districts),
    ),
    contract=WHOLE_CONTRACT,
)
def road_rules(links: Stored, banned_turns: Stored, city: City, lake: Lake, sql: Sql, validator: Validator) -> Made:
    from arterial.network.stored import stored_network
    from arterial.sources.road_rules import read_rules

    return read_rules(WholeReader(city, lake, sql, validator), stored_network(links, banned_turns))


@asset(ground.LAND_USE_AREAS, ground.LAND_USE_CELLS, also=WHOLE_ACCOUNTS, **read_whole("land_use"))
def land_use_areas(
    links: Stored | None, banned_turns: Stored | None, city: City, lake: Lake, sql: Sql, validator: Validator
) -> Made:
    from arterial.sources.land_use import read_land_use

    return read_land_use(WholeReader(city, lake, sql, validator), roads_of(links, banned_turns))


@asset(ground.RASTER_SCENES, also=WHOLE_ACCOUNTS, **read_whole("rasters"))
def raster_scenes(
    links: Stored | None, banned_turns: Stored | None, city: City, lake: Lake, sql: Sql, validator: Validator
) -> Made:
    from arterial.sources.rasters import judge_scenes

    return judge_scenes(WholeReader(city, lake, sql, validator), roads_of(links, banned_turns))


@asset(
    transit.TRANSIT_STOP_TIMES,
    transit.TRANSIT_STOPS,
    also=[
        transit.TRANSIT_ROUTES,
        transit.TRANSIT_TRIPS,
        transit.TRANSIT_SERVICE_DAYS,
        transit.TRANSIT_TRANSFERS,
        transit.TRANSIT_SHAPES,
        transit.TRANSIT_DEPARTURES,
        *WHOLE_ACCOUNTS,
    ],
    **read_whole("gtfs"),
)
def transit_stop_times(
    links: Stored | None, banned_turns: Stored | None, city: City, lake: Lake, sql: Sql, validator: Validator
) -> Made:
    from arterial.sources.gtfs import read_timetables

    reader = WholeReader(city, lake, sql, validator)
    last_good = reader.last_good(transit_stop_times.name, transit_stop_times.outputs)
    return read_timetables(reader, roads_of(links, banned_turns), last_good)
