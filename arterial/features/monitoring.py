"""What is learned of the observations themselves: which links are seen often, and how reliable each source is."""

import pyarrow as pa

from arterial.city.settings import City
from arterial.features.periods import days_before_test
from arterial.lake.sql import Sql
from arterial.lake.store import Stored

_WEIGHED_ROWS, _MIN_PAIRS = 3_000_000, 100

_MONITORED = """
    SELECT link_id, round(count(*) / $slot_count, 4) AS observed_share, bool_or(has_detector) AS has_detector
    FROM ({}) GROUP BY link_id HAVING count(*) / $slot_count >= $share ORDER BY link_id
"""

# Traffic changes little from one slot to the next, so half the squared step between them is mostly noise.
_WEIGHTS = f"""
    WITH steps AS (
        SELECT source, ((a.speed_kmh - b.speed_kmh) / (a.speed_kmh + b.speed_kmh + 2)) ** 2 * 2 AS variance,
            (1 / a.sample_count + 1 / b.sample_count) / 2 AS rarity
        FROM observed_speeds AS a JOIN (
            SELECT * REPLACE (make_timestamptz(epoch_us(slot) + $slot_us) AS slot) FROM observed_speeds
        ) AS b USING (source, link_id, slot)
    ), fitted AS (
        SELECT source, count(*) AS pair_count, avg(variance) AS variance, avg(rarity) AS rarity,
            if(var_pop(rarity) > 1e-6, regr_slope(variance, rarity), 0) AS slope
        FROM steps GROUP BY source HAVING count(*) >= {_MIN_PAIRS}
    )
    SELECT source, coalesce(pair_count, 0) AS pair_count,
        if(pair_count IS NULL, $vehicle, round(least(greatest(slope, 0), variance / rarity), 5)) AS vehicle_variance,
        if(pair_count IS NULL, $base, round(greatest(variance - vehicle_variance * rarity, 1e-4), 5)) AS base_variance
    FROM (SELECT DISTINCT source FROM observed_speeds) LEFT JOIN fitted USING (source) ORDER BY source
"""
UNMEASURED = {"base": 0.01, "vehicle": 0.05}


def monitored_links(observed_speeds: Stored, city: City, sql: Sql) -> pa.Table:
    days = days_before_test(observed_speeds, city)
    has_several = sum(map(bool, (city.gps, city.detectors, city.plate_reads))) > 1
    cells = "SELECT link_id, source = 'detectors' AS has_detector FROM observed_speeds"
    if has_several:
        cells = (
            "SELECT link_id, bool_or(source = 'detectors') AS has_detector FROM observed_speeds GROUP BY link_id, slot"
        )
    return sql.table(
        _MONITORED.format(cells),
        observed_speeds=observed_speeds.on(days),
        slot_count=max(len(days), 1) * 1440 // city.speeds.slot_minutes,
        share=city.models.monitored_share,
    )


def source_weights(observed_speeds: Stored, city: City, sql: Sql) -> pa.Table:
    """From days spread over the history."""
    days = days_before_test(observed_speeds, city)
    rows = observed_speeds.on(days).row_count
    return sql.table(
        _WEIGHTS,
        observed_speeds=observed_speeds.on(days[:: rows // _WEIGHED_ROWS + 1]),
        slot_us=city.speeds.slot_minutes * 60 * 10**6,
        **UNMEASURED,
    )
