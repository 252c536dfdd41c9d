"""Rides as a mode of transport, whose stations are cells."""

from collections.abc import Iterator
from datetime import date

import pyarrow as pa

from arterial.city.settings import City
from arterial.city.slots import slot_of, slot_values
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.tables.demand import MIN_PICKUPS

# Moves between stops are any fleet's, and say nothing of passengers. The last slot counts once it is nearly over.
_DEMAND = f"""
    WITH ends AS (
        SELECT origin_cell AS cell, picked_up_at AS time, true AS is_pickup FROM rides WHERE basis <> 'stops'
        UNION ALL SELECT destination_cell, dropped_off_at, false FROM rides WHERE basis <> 'stops'
    ), counted AS MATERIALIZED (
        SELECT cell, {slot_of("time")} AS slot, count(*) FILTER (is_pickup) AS pickups,
            count(*) FILTER (NOT is_pickup) AS dropoffs
        FROM ends WHERE cell IS NOT NULL GROUP BY ALL
    ), cells AS (
        SELECT cell, min(slot) AS after FROM (
            FROM counted QUALIFY sum(pickups) OVER (PARTITION BY cell ORDER BY slot) >= {MIN_PICKUPS}
        ) GROUP BY cell
    ), reported AS (
        SELECT {slot_of("time")} AS slot, max(time) AS last_fix FROM gps_points GROUP BY 1
    )
    SELECT 'taxi' AS mode, cell AS station_id, slot, coalesce(pickups, 0) AS boardings,
        coalesce(dropoffs, 0) AS alightings, day
    FROM (
        SELECT slot, timezone($zone, slot)::DATE AS day FROM reported
        QUALIFY slot < max(slot) OVER () OR epoch_us(last_fix) - epoch_us(slot) >= 0.9 * $slot_us
    ) JOIN cells ON slot > after LEFT JOIN counted USING (cell, slot)
    ORDER BY cell, slot
"""


def taxi_demand(rides: Stored, gps_points: Stored, city: City, sql: Sql) -> Iterator[pa.Table]:
    slots = slot_values(city, date(2020, 1, 1), city.slot_minutes.ridership)
    return sql.chunks(_DEMAND, rides=rides, gps_points=gps_points, zone=city.timezone, **slots)
