"""What passed the cleaning rules, and the account of what did not."""

from datetime import date

import pyarrow as pa

from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.network.files import layer_state
from arterial.quality.validator import Validator
from arterial.sources.gps import GPS_POINTS
from arterial.tables import accounts
from arterial.tables.roads import BANNED_TURNS, LINKS, NETWORK_FAULTS
from assets.declare import asset, daily_asset

_ACCOUNTS = (
    accounts.REJECTED_ROWS,
    accounts.REJECTED_VALUES,
    accounts.ROW_COUNTS,
    accounts.CLEANING_RULES,
    accounts.SOURCE_FILES,
)
_CONTRACT = "No more than `max_rejected_share` of a day's rows fail the Great Expectations suite."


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


@daily_asset(
    GPS_POINTS, also=_ACCOUNTS, settings=lambda city: (city.cleaning, city.trips.max_gap_s), contract=_CONTRACT
)
def gps_points(
    raw_gps: Stored | None,
    links: Stored | None,
    banned_turns: Stored | None,
    city: City,
    day: date,
    sql: Sql,
    validator: Validator,
) -> Made:
    from arterial.sources.cleaning import clean_day
    from arterial.sources.gps_cleaning import GpsCleaner

    cleaner = GpsCleaner(city, links, banned_turns)
    return clean_day(cleaner, raw_gps, day, city.cleaning.max_rejected_share, sql, validator)
