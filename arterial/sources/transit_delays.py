"""Real-time predictions against the timetable."""

from datetime import date

import pyarrow as pa

from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.sources.gtfs_realtime import TRANSIT_DELAYS
from arterial.tables.transit import TRANSIT_SERVICE_DAYS, TRANSIT_STOP_TIMES, TRANSIT_TRIPS

# A report is the last of its call if the next capture of that run has fewer like it: a loop calls at a stop twice.
_LAST = """
    WITH reports AS (
        SELECT *, hash(feed, trip_id, route_id, start_date, start_time) AS run,
            hash(run, stop_sequence, stop_id) AS call
        FROM transit_reports WHERE kind IN ('arrival', 'departure', 'trip')
    ), captures AS (
        SELECT call, time FROM reports GROUP BY call, time, start_date
        WINDOW own AS (PARTITION BY call ORDER BY time)
        QUALIFY lead(count(*), 1, 0) OVER own < count(*)
            OR (start_date IS NULL AND lead(time) OVER own > time + INTERVAL 6 HOURS)
    ), cancelled AS (SELECT run, time FROM reports WHERE kind = 'trip' AND status IN ('canceled', 'deleted'))
    SELECT *, row_number() OVER () AS report FROM reports SEMI JOIN captures USING (call, time)
    WHERE day = $day AND status NOT IN ('skipped', 'no_data') AND (starts_at IS NOT NULL OR delay_s IS NOT NULL)
        AND NOT EXISTS (
            FROM cancelled WHERE run = reports.run AND time BETWEEN reports.time AND reports.time + INTERVAL 6 HOURS
        )
"""
# A report belongs to the service day, and the call, that put it nearest to the timetable.
_IN_TIMETABLE = """
    SELECT report, call.feed, call.stop_id, call.stop_sequence, trip.route_id, days.service_day,
        to_timestamp(
            epoch(days.starts_at) + if(kind = 'arrival', arrival_s, departure_s) - first_s
            + if(len(starts_s) = 1, starts_s[1], TRY(epoch(start_time::INTERVAL)))
        ) AS scheduled_at
    FROM last
    JOIN transit_stop_times AS call ON call.trip_id = last.trip_id AND call.feed = coalesce(last.feed, call.feed)
        AND coalesce(call.stop_sequence = last.stop_sequence, call.stop_id = last.stop_id)
    JOIN transit_trips AS trip ON trip.feed = call.feed AND trip.trip_id = call.trip_id
    JOIN (FROM transit_service_days WHERE service_day BETWEEN $day - 2 AND $day + 1) AS days
        ON days.feed = trip.feed AND days.service_id = trip.service_id
        AND days.service_day = coalesce(try_strptime(start_date, '%Y%m%d')::DATE, days.service_day)
    WHERE start_date IS NOT NULL OR abs(epoch(coalesce(last.starts_at, time) - scheduled_at)) < 12 * 3600
    QUALIFY 1 = row_number() OVER (
        PARTITION BY report
        ORDER BY abs(epoch(coalesce(last.starts_at, time) - scheduled_at)), call.feed, call.stop_sequence
    )
"""
# Agencies replace their timetable every few weeks. A call that it no longer has keeps what it was held against.
_AS_BEFORE = """
    SELECT DISTINCT ON (report) report, old.feed, old.stop_id, old.stop_sequence, old.route_id, service_day,
        scheduled_at
    FROM last ANTI JOIN in_timetable USING (report)
    JOIN previous AS old ON old.trip_id = last.trip_id AND predicted_at = time
        AND old.start_time IS NOT DISTINCT FROM last.start_time
        AND coalesce(old.stop_sequence = last.stop_sequence, old.stop_id = last.stop_id)
        AND coalesce(old.expected_at = last.starts_at, old.delay_s = last.delay_s)
    ORDER BY ALL
"""
_DELAYS = f"""
    WITH last AS MATERIALIZED ({_LAST}), in_timetable AS ({_IN_TIMETABLE}),
    calls AS (FROM in_timetable UNION ALL ({_AS_BEFORE})),
    delays AS (
        SELECT coalesce(calls.feed, last.feed) AS feed, trip_id, coalesce(calls.route_id, last.route_id) AS route_id,
            coalesce(service_day, try_strptime(start_date, '%Y%m%d')::DATE, day) AS service_day, start_time,
            coalesce(last.stop_id, calls.stop_id) AS stop_id,
            coalesce(last.stop_sequence, calls.stop_sequence) AS stop_sequence,
            coalesce(calls.scheduled_at, to_timestamp(epoch(starts_at) - last.delay_s)) AS scheduled_at,
            coalesce(starts_at, to_timestamp(epoch(calls.scheduled_at) + last.delay_s)) AS expected_at,
            coalesce(epoch(starts_at - calls.scheduled_at), last.delay_s) AS delay_s, time AS predicted_at, day
        FROM last LEFT JOIN calls USING (report)
    )
    FROM delays QUALIFY stop_sequence IS NULL OR 1 = row_number() OVER (
        PARTITION BY feed, trip_id, route_id, service_day, start_time, stop_sequence
        ORDER BY predicted_at DESC, expected_at, delay_s
    )
    ORDER BY ALL
"""


def transit_delays(transit_reports: Stored, day: date, sql: Sql, **given: Stored | None) -> pa.Table:
    """`given` are the timetable's tables, and this day's `previous` rows."""
    declared = {table.name: table for table in (TRANSIT_STOP_TIMES, TRANSIT_TRIPS, TRANSIT_SERVICE_DAYS)}
    tables = {
        name: given[name] or table.schema.empty_table()
        for name, table in (declared | {"previous": TRANSIT_DELAYS}).items()
    }
    return sql.table(_DELAYS, transit_reports=transit_reports, day=day, **tables)
