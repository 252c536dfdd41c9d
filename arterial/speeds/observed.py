"""Observed speeds: the metres driven on a link in a slot, over the seconds taken.

That is the space-mean speed, from which travel times follow. A mean of vehicles' speeds would be too high in a queue.
"""

from collections.abc import Iterator
from datetime import date

import pyarrow as pa

from arterial.city.days import day_span
from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.store import Stored

# Parked time is in no trip. A vacant taxi crawls along the kerb, so it says little about the traffic. And less than
# half a link, at a trip's end, is mostly the pulling away or drawing up.
_GPS_SPEEDS = """
    WITH slots AS (
        SELECT range AS slot_number, make_timestamptz(epoch_us($start) + range * $slot_us) AS slot,
            hour(timezone($timezone, slot)) AS hour
        FROM range(26 * 3600000000 // $slot_us)
    ), traversals AS (
        SELECT trip_id, link_id, driven_m, (epoch_us(left_at) - epoch_us(entered_at)) / 1e6 AS driven_s,
            (epoch_us(entered_at) + epoch_us(left_at)) // 2 - epoch_us($start) AS into_day_us
        FROM link_traversals WHERE left_at >= $start AND entered_at < $end
    ), telling AS (
        SELECT link_id, driven_m, driven_s, into_day_us // $slot_us AS slot_number
        FROM traversals JOIN links USING (link_id)
        SEMI JOIN (FROM trips WHERE occupied IS NOT false AND quality >= $min_quality) USING (trip_id)
        WHERE into_day_us >= 0 AND into_day_us < epoch_us($end) - epoch_us($start)
            AND driven_m >= least(length_m / 2, 200) AND driven_m > 0 AND driven_m * 3.6 <= driven_s * $max_speed_kmh
    ), summed AS (
        -- Whole millimetres and microseconds add up to the same in any order.
        SELECT link_id, slot_number, count(*) AS sample_count,
            sum((driven_m * 1e3)::BIGINT)::DOUBLE / 1e3 AS driven_m,
                sum((driven_s * 1e6)::BIGINT)::DOUBLE / 1e6 AS driven_s
        FROM telling GROUP BY ALL
    )
    SELECT link_id, slot, 'gps' AS source, driven_m / driven_s * 3.6 AS speed_kmh, sample_count, driven_m, driven_s,
        $day AS day, hour
    FROM summed JOIN slots USING (slot_number) WHERE driven_m > 0 ORDER BY link_id, slot_number
"""


def gps_speeds(
    link_traversals: Stored, trips: Stored, links: Stored, city: City, day: date, sql: Sql
) -> Iterator[pa.Table]:
    """A traversal counts in the slot that holds its middle."""
    start, end = day_span(day, city.timezone)
    return sql.chunks(
        _GPS_SPEEDS,
        link_traversals=link_traversals,
        trips=trips,
        links=links,
        day=day,
        timezone=city.timezone,
        start=start,
        end=end,
        slot_us=city.speeds.slot_minutes * 60 * 10**6,
        min_quality=city.speeds.min_quality,
        max_speed_kmh=city.cleaning.max_speed_kmh,
    )
