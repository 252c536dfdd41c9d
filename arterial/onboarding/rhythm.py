"""A source's course over the day, which shows times that were read in the wrong zone."""

from typing import NamedTuple

import numpy as np

from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.sources.declaration import Source

_MIN_ROWS = 200
_MIN_VEHICLES = 10
# What rises by day in an hour's rows. Of several, the first that the files have.
_LEVELS = {
    "gps": ["count(*)"],
    "detectors": ["avg(vehicle_count)", "avg(1 / greatest(speed_kmh, 5)) FILTER (speed_kmh > 0)"],
    "plate_reads": ["count(*)"],
    "ridership": ["sum(boardings)"],
    "crashes": ["count(*)"],
    "app_trips": ["count(*)"],
    "weather": ["median(air_temp_c)"],
}
_HOURS = """
    WITH hours AS (
        SELECT date_trunc('hour', timezone($zone, time)) AS hour, {} AS level FROM raw
        WHERE problem IS NULL GROUP BY 1 HAVING isfinite(level)
    ), span AS (
        SELECT unnest(generate_series(day, day + INTERVAL 23 HOURS, INTERVAL 1 HOUR)) AS hour
        FROM (SELECT DISTINCT date_trunc('day', hour) AS day FROM hours)
    )
    SELECT hour(hour) AS hour, coalesce(avg(own) FILTER (isodow(hour) < 6), avg(own)) AS level
    FROM (SELECT hour, coalesce(level, $without_rows) AS own FROM span LEFT JOIN hours USING (hour))
    WHERE hour BETWEEN (SELECT min(hour) FROM hours) AND (SELECT max(hour) FROM hours)
    GROUP BY 1 HAVING count(own) > 0 ORDER BY 1
"""


class Rhythm(NamedTuple):
    words: str
    is_odd: bool


def rhythm(source: Source, raw: Stored, city: City, sql: Sql) -> Rhythm | None:
    """None if the rows do not cover a whole day, or do not rise and fall."""
    if raw.row_count < _MIN_ROWS:
        return None
    if (
        source.name == "gps"
        and sql.rows("SELECT count(DISTINCT coalesce(vehicle_id, trip_id)) AS n FROM raw", raw=raw)[0]["n"]
        < _MIN_VEHICLES
    ):
        return None
    for measure in _LEVELS.get(source.name, ()):
        without_rows = 0.0 if measure.startswith(("count", "sum")) else None
        level = sql.table(_HOURS.format(measure), raw=raw, zone=city.timezone, without_rows=without_rows)[
            "level"
        ].to_numpy()
        if len(level) == 24:
            smooth = level + np.roll(level, 1) + np.roll(level, -1)
            if source.name == "weather":
                warmest = int(smooth.argmax())
                return (
                    Rhythm(f"it is warmest at {warmest:02}:00", not 11 <= warmest <= 18) if np.ptp(level) >= 3 else None
                )
            if level.max() < 1.15 * level.min() or not level.any():
                return None
            is_quiet = smooth <= smooth.min() + 0.03 * np.ptp(smooth)
            is_early = source.name != "gps" and level[3:6].max() - level.min() > 0.75 * np.ptp(level)
            peaks = f"{level[:12].argmax():02}:00 and {12 + level[12:].argmax():02}:00"
            return Rhythm(
                f"its peaks are at {peaks}, and it is quietest at {smooth.argmin():02}:00",
                bool(is_early or not is_quiet[1:6].any()),
            )
    return None
