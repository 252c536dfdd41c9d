"""Each link's speed without congestion.

It comes from a fixed reference period, so once that has passed, an index that was reported does not drift. The mean at
night suits a link with lights, whose fastest vehicles met only green, and does not depend on the size of the fleet.
"""

from datetime import date

import pyarrow as pa

from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.store import Stored

_FREE_FLOW = """
    WITH days AS (SELECT DISTINCT day FROM observed_speeds WHERE day >= $first ORDER BY day LIMIT $day_count),
    seen AS (
        SELECT link_id, count(*) AS slot_count, sum(sample_count) AS samples, quantile_cont(speed_kmh, 0.85) AS high,
            sum(driven_m) / sum(driven_s) * 3.6 AS mean,
            coalesce(sum(sample_count) FILTER (is_night), 0) AS night_samples,
            sum(driven_m) FILTER (is_night) / sum(driven_s) FILTER (is_night) * 3.6 AS night
        FROM (
            SELECT *, list_contains($night_hours, hour) AS is_night FROM observed_speeds
            WHERE day >= $first AND day <= (SELECT max(day) FROM days)
        ) GROUP BY link_id
    ), chosen AS (
        SELECT *, CASE WHEN $prefers_limit AND speed_limit_kmh > 0 THEN 'limit'
            WHEN night_samples >= 5 THEN 'night'
            WHEN slot_count >= 5 THEN 'percentile'
            WHEN speed_limit_kmh > 0 THEN 'limit' END AS method
        FROM links LEFT JOIN seen USING (link_id)
    )
    SELECT link_id, method, (SELECT min(day) FROM days) AS reference_from, (SELECT max(day) FROM days) AS reference_to,
        -- Where nights are the busy time, the day is the better guide.
        round(CASE method WHEN 'limit' THEN speed_limit_kmh ELSE greatest(if(method = 'night', night, high), mean) END,
        3) AS free_flow_kmh,
        CASE method WHEN 'night' THEN night_samples WHEN 'percentile' THEN samples ELSE 0 END::BIGINT AS sample_count
    FROM chosen WHERE method IS NOT NULL AND free_flow_kmh > 0 ORDER BY link_id
"""


def free_flow(observed_speeds: Stored, links: Stored, previous: Stored | None, city: City, sql: Sql) -> pa.Table:
    settings = city.congestion
    found = sql.table(
        _FREE_FLOW,
        observed_speeds=observed_speeds,
        links=links,
        first=settings.reference_from or date(1990, 1, 1),
        day_count=settings.reference_days,
        night_hours=settings.night_hours,
        prefers_limit=settings.free_flow == "limit",
    )
    if previous:
        (was,), now = (
            previous.read().select(["reference_from", "reference_to"])[:1].to_pylist(),
            found["reference_from"][:1].to_pylist(),
        )
        is_over = (
            was["reference_from"] and (was["reference_to"] - was["reference_from"]).days + 1 >= settings.reference_days
        )
        if is_over and now and now[0] and now[0] > was["reference_from"]:  # its days have been forgotten
            return previous.read()
    return found
