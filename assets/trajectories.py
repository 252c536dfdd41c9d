"""Trips on the road network, and what is counted from them."""

from datetime import date

from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.tables.demand import TAXI_DEMAND
from arterial.tables.trips import CELL_COUNTS, CELLS, LINK_TRAVERSALS, OD_COUNTS, RIDES, TRIPS, UNMATCHED_FIXES
from assets.declare import asset, daily_asset

_EITHER_SIDE = (-1, 0, 1)


@daily_asset(
    LINK_TRAVERSALS,
    TRIPS,
    also=[UNMATCHED_FIXES],
    reach={"gps_points": _EITHER_SIDE},
    settings=lambda city: (city.trips, city.matching, city.cleaning.max_speed_kmh),
)
def link_traversals(gps_points: Stored, links: Stored, banned_turns: Stored, city: City, day: date, sql: Sql) -> Made:
    from arterial.matching.daily import match_day
    from arterial.matching.stored import stored_matcher

    return match_day(gps_points, stored_matcher(city, links, banned_turns), city, day, sql)


@daily_asset(
    RIDES,
    also=[CELLS, CELL_COUNTS, OD_COUNTS],
    reach={"gps_points": _EITHER_SIDE},
    settings=lambda city: (city.cells, city.trips, city.cleaning.max_speed_kmh),
)
def rides(gps_points: Stored, city: City, day: date, sql: Sql) -> Made:
    from arterial.speeds.rides import find_rides

    return find_rides(gps_points, city, day, sql)


@asset(TAXI_DEMAND, settings=lambda city: (city.slot_minutes.ridership, city.timezone))
def taxi_demand(rides: Stored, gps_points: Stored, city: City, sql: Sql) -> Made:
    from arterial.speeds.taxi_demand import taxi_demand

    return ((TAXI_DEMAND, rows) for rows in taxi_demand(rides, gps_points, city, sql))
