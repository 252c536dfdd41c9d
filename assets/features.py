"""The feature store: what the models are given, as tables."""

from collections.abc import Mapping
from datetime import date

from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.tables import features as tables
from arterial.tables.demand import COUNTED
from assets.declare import asset, daily_asset, learned_asset, roads_of

Store = Mapping[str, Stored | None]

SPEEDS = ("observed_speeds", "source_weights")
FEEDS = ("link_volumes", "known_conditions", "link_weather_stations", "link_air_quality_stations")
_CONDITIONS = {"conditions": tuple(tables.MEASURES)}
BOARDINGS = (*COUNTED, "station_attributes", *tables.MEASURES)


def of_boardings(city: City) -> object:
    return city.calendar, city.timezone, city.slot_minutes.ridership, city.cells


def of_history(city: City) -> object:
    """The settings that say what is learned from."""
    sources = len(city.gps), len(city.detectors), len(city.plate_reads)
    return sources, city.models.history_days, city.evaluation, city.calendar, city.speeds.slot_minutes, city.timezone


@asset(tables.CALENDAR_DAYS, settings=lambda city: (city.calendar, city.timezone))
def calendar_days(observed_speeds: Stored | None, station_demand: Stored | None, city: City) -> Made:
    from arterial.features.calendar import calendar_days

    yield tables.CALENDAR_DAYS, calendar_days(city, observed_speeds, station_demand)


@daily_asset(tables.KNOWN_CONDITIONS, after=["observed_speeds"], gathers=_CONDITIONS)
def known_conditions(conditions: Store, city: City, day: date, sql: Sql) -> Made:
    """By day, so that an hour's weather does not make a month of features stale."""
    from arterial.features.conditions import known_conditions

    yield tables.KNOWN_CONDITIONS, known_conditions(conditions, day, day, city, sql)


@learned_asset(
    tables.MONITORED_LINKS,
    also=[tables.SOURCE_WEIGHTS],
    settings=lambda city: (of_history(city), city.models.monitored_share),
)
def monitored_links(observed_speeds: Stored, city: City, sql: Sql) -> Made:
    from arterial.features import monitoring

    yield tables.SOURCE_WEIGHTS, monitoring.source_weights(observed_speeds, city, sql)
    yield tables.MONITORED_LINKS, monitoring.monitored_links(observed_speeds, city, sql)


@asset(tables.LINK_ATTRIBUTES, also=[tables.LINK_GRAPHS], spares=["link_land_use", "link_terrain"])
def link_attributes(
    monitored_links: Stored,
    links: Stored,
    banned_turns: Stored | None,
    link_neighbours: Stored | None,
    link_land_use: Stored | None,
    link_terrain: Stored | None,
) -> Made:
    from arterial.features.links import link_attributes, link_graphs

    if ids := monitored_links.read()["link_id"].to_pylist():
        yield tables.LINK_ATTRIBUTES, (rows := link_attributes(ids, links, link_land_use, link_terrain))
        yield from (
            (tables.LINK_GRAPHS, one) for one in link_graphs(rows, roads_of(links, banned_turns), link_neighbours)
        )


@daily_asset(
    tables.LINK_FEATURES,
    gathers={"store": (*SPEEDS, "monitored_links", "link_graphs", *FEEDS)},
    outlasts=("source_weights", "monitored_links", "link_graphs"),
    reach={"observed_speeds": range(-tables.TRAILING_DAYS, 1), "link_volumes": (-1, 0), "known_conditions": (-1, 0)},
    settings=lambda city: city.calendar,
)
def link_features(store: Store, city: City, day: date) -> Made:
    from arterial.features.published import link_features
    from arterial.features.speeds import Speeds

    return ((tables.LINK_FEATURES, rows) for rows in link_features(Speeds(city, store), day))


@asset(
    tables.STATION_ATTRIBUTES,
    gathers={"store": (*COUNTED, "ridership", "ridership_stations", "links", "link_land_use")},
    spares=["link_land_use"],
)
def station_attributes(store: Store, city: City, sql: Sql) -> Made:
    from arterial.features.stations import station_attributes

    yield tables.STATION_ATTRIBUTES, station_attributes(store, city, sql)


@asset(tables.STATION_FEATURES, gathers={"store": BOARDINGS}, settings=of_boardings)
def station_features(store: Store, city: City, sql: Sql) -> Made:
    from arterial.features.boardings import Boardings
    from arterial.features.published import station_features

    return ((tables.STATION_FEATURES, rows) for rows in station_features(Boardings(city, store, sql)))
