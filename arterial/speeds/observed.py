"""Observed speeds: the metres driven on a link in a slot, over the seconds taken.

That is the space-mean speed, from which travel times follow. A mean of vehicles' speeds would be too high in a queue.
"""

from collections.abc import Iterator
from datetime import date
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from arterial.city.settings import City
from arterial.city.slots import day_slots, slot_of, slot_values
from arterial.lake.sql import Sql
from arterial.lake.store import Stored

NOMINAL_LENGTH_M = 500  # of a link that is only a site

# Each source gives rows of link_id, slot, sample_count, driven_m and driven_s.
# Whole millimetres and microseconds add up to the same in any order.
_SUMMED = """
    WITH summed AS (
        SELECT link_id, slot, sum(sample_count) AS sample_count, bool_and(is_standstill) AS is_standstill,
            sum((driven_m * 1e3)::BIGINT)::DOUBLE / 1e3 AS driven_m,
            sum((driven_s * 1e6)::BIGINT)::DOUBLE / 1e6 AS driven_s
        FROM ({}) GROUP BY ALL
    )
    SELECT link_id, slot, $source AS source, if(is_standstill, 0, round(driven_m / driven_s * 3.6, 3)) AS speed_kmh,
        greatest(round(sample_count), 1)::INT AS sample_count, driven_m, driven_s, day, hour
    FROM summed JOIN slots USING (slot) WHERE driven_m > 0 AND driven_s > 0 ORDER BY link_id, slot
"""

# Parked time is in no trip. A vacant taxi crawls along the kerb, so it says little about the traffic. And less than
# half a link, at a trip's end, is mostly the pulling away or drawing up.
_GPS = f"""
    SELECT link_id, {slot_of("middle")} AS slot, 1 AS sample_count, driven_m, driven_s, false AS is_standstill
    FROM (
        SELECT trip_id, link_id, driven_m, (epoch_us(left_at) - epoch_us(entered_at)) / 1e6 AS driven_s,
            make_timestamptz((epoch_us(entered_at) + epoch_us(left_at)) // 2) AS middle
        FROM link_traversals WHERE left_at >= make_timestamptz($origin_us)
    ) JOIN links USING (link_id)
    SEMI JOIN (FROM trips WHERE occupied IS NOT false AND quality >= $min_quality) USING (trip_id)
    WHERE driven_m >= least(length_m / 2, 200) AND driven_m > 0 AND driven_m * 3.6 <= driven_s * $max_speed_kmh
"""

# A standstill weighs as 1 km/h, so that its time is finite. Beside moving lanes, a 0 with no count is an empty lane.
_DETECTORS = f"""
    WITH site_links AS (
        SELECT site_id, unnest(link_ids) AS link_id, if(placed_by = 'position', 1 / len(link_ids), 1) AS share
        FROM detector_sites
    ), readings AS (
        SELECT site_id, {slot_of("time")} AS slot, speed_kmh, vehicle_count FROM detector_readings
        WHERE speed_kmh IS NOT NULL
    ), telling AS (
        FROM readings WHERE speed_kmh > 0 OR vehicle_count > 0
        UNION ALL FROM (FROM readings WHERE speed_kmh = 0 AND vehicle_count IS NULL)
        ANTI JOIN (FROM readings WHERE speed_kmh > 0) USING (site_id, slot)
    )
    SELECT link_id, slot, coalesce(vehicle_count * share, 1) AS sample_count,
        sample_count * coalesce(length_m, {NOMINAL_LENGTH_M}) AS driven_m,
        driven_m / if(speed_kmh = 0, 1, speed_kmh) * 3.6 AS driven_s, speed_kmh = 0 AS is_standstill
    FROM telling JOIN site_links USING (site_id) JOIN links USING (link_id)
"""

_CAMERAS = """
    SELECT link_id, slot, sample_count, sample_count * part_m AS driven_m, driven_m / speed_kmh * 3.6 AS driven_s,
        false AS is_standstill
    FROM camera_travel_times
    JOIN (SELECT from_camera, to_camera, unnest(link_ids) AS link_id, unnest(driven_m) AS part_m FROM camera_pairs)
    USING (from_camera, to_camera) JOIN links USING (link_id) WHERE part_m >= least(length_m / 2, 200)
"""

# The median, because a few slow vehicles always pass the filter.
_TRAVEL_TIMES = f"""
    WITH timed AS (
        SELECT from_camera, to_camera, {slot_of("middle")} AS slot, median(travel_s) AS travel_s,
            count(*) AS sample_count
        FROM (
            SELECT *, make_timestamptz(epoch_us(started_at) + (travel_s * 5e5)::BIGINT) AS middle FROM camera_passages
            WHERE outcome = 'kept' AND started_at >= make_timestamptz($origin_us - 3600000000)
        ) GROUP BY ALL
    )
    SELECT *, length_m / travel_s * 3.6 AS speed_kmh FROM timed JOIN slots USING (slot)
    LEFT JOIN (SELECT from_camera, to_camera, length_m FROM camera_pairs) USING (from_camera, to_camera)
    ORDER BY from_camera, to_camera, slot
"""


def of_driven_links(table: Stored, column: str, link_traversals: Stored) -> pa.Table:
    """The rows of a table of the map that a day needs. On a day of few trips, reading it anew is most of the work."""
    rows = _without_shapes(table)
    return rows.filter(pc.is_in(rows[column], link_traversals.read(["link_id"])["link_id"].unique()))


@lru_cache(maxsize=2)
def _without_shapes(table: Stored) -> pa.Table:
    return table.read([name for name in table.table.schema.names if name != "geometry"])


class SlotQueries:
    """Queries by slot over one day."""

    def __init__(self, city: City, day: date, sql: Sql) -> None:
        self._city, self._sql, self._slots = city, sql, day_slots(city, day)
        self._values = slot_values(city, day, city.speeds.slot_minutes)

    def run(self, query: str, **named: object) -> Iterator[pa.Table]:
        return self._sql.chunks(query, slots=self._slots, **(self._values if "$slot_us" in query else {}), **named)

    def gps_speeds(self, links: Stored, **tables: Stored) -> Iterator[pa.Table]:
        """A traversal counts in the slot that holds its middle."""
        limits = {"min_quality": self._city.speeds.min_quality, "max_speed_kmh": self._city.cleaning.max_speed_kmh}
        own = of_driven_links(links, "link_id", tables["link_traversals"])
        return self.run(_SUMMED.format(_GPS), source="gps", links=own, **limits, **tables)

    def detector_speeds(self, **tables: Stored) -> Iterator[pa.Table]:
        return self.run(_SUMMED.format(_DETECTORS), source="detectors", **tables)

    def camera_speeds(self, **tables: Stored) -> Iterator[pa.Table]:
        return self.run(_SUMMED.format(_CAMERAS), source="plate_reads", **tables)

    def travel_times(self, **tables: Stored | pa.Table) -> Iterator[pa.Table]:
        return self.run(_TRAVEL_TIMES, **tables)
