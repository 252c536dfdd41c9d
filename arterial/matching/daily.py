"""One day's trips, matched. They may run into the next day, and the day before may own its first fixes."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import Array
from arterial.city.days import day_span
from arterial.city.settings import City
from arterial.lake.sql import Sql, whole_groups
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.matching.matcher import Matcher
from arterial.matching.model import MATCHED, REASONS
from arterial.matching.points import IDS, Trips, first_of_each, trip_ids
from arterial.matching.tracks import LONGEST_TRIP_S, cut_trips, read_track
from arterial.tables.declaration import with_columns
from arterial.tables.trips import LINK_TRAVERSALS, TRIPS, UNMATCHED_FIXES

_REASONS = (*REASONS, "standing", "lone_fix")
_OCCUPANCY_HOLDS_S = 1800
_FIXES = """
    SELECT vehicle_id, trip_id, time, lon, lat, occupied FROM gps_points
    WHERE time >= $start AND time < $end ORDER BY vehicle_id, trip_id, time
"""


def fixes_around(gps_points: Stored, city: City, day: date, sql: Sql) -> Iterator[pa.Table]:
    """Whole vehicles at a time, from far enough around the day to show any trip that touches it, and its stops."""
    start, end = day_span(day, city.timezone)
    margin = timedelta(seconds=LONGEST_TRIP_S + _OCCUPANCY_HOLDS_S + city.trips.stop_s + 2 * city.trips.max_gap_s)
    chunks = sql.chunks(_FIXES, gps_points=gps_points, start=start - margin, end=end + margin)
    return map(_with_occupancy, whole_groups(chunks, IDS))


def _with_occupancy(fixes: pa.Table) -> pa.Table:
    """A fix that does not say whether its vehicle was occupied is as the last one that did, or else the next."""
    if fixes["occupied"].null_count in (0, len(fixes)):
        return fixes
    series, seconds = np.cumsum(first_of_each(fixes.select(IDS))), read_track(fixes).seconds
    known = np.flatnonzero(fixes["occupied"].is_valid())
    before = np.searchsorted(known, np.arange(len(fixes)), "right") - 1
    guesses = []
    for other in (known[np.maximum(before, 0)], known[np.minimum(before + 1, len(known) - 1)]):
        is_near = (series[other] == series) & (np.abs(seconds[other] - seconds) <= _OCCUPANCY_HOLDS_S)
        guesses.append(fixes["occupied"].take(pa.array(other, mask=~is_near)))
    return with_columns(fixes, occupied=pc.coalesce(*guesses))


def match_day(gps_points: Stored, matcher: Matcher, city: City, day: date, sql: Sql) -> Made:
    start, end = day_span(day, city.timezone)
    for fixes in fixes_around(gps_points, city, day, sql):
        track = read_track(fixes)
        changes = first_of_each(fixes.select([*IDS, "occupied"]))
        is_first, is_standing = cut_trips(track, changes, city.trips, city.cleaning.max_speed_kmh)
        first = np.flatnonzero(is_first)
        sizes = np.diff(first, append=len(fixes))
        is_todays = (track.seconds[first] >= start.timestamp()) & (track.seconds[first] < end.timestamp())
        is_trip = is_todays & (sizes > 1)

        reason = np.where(is_standing, _REASONS.index("standing"), _REASONS.index("lone_fix"))
        trip, in_trip = np.full(len(fixes), -1), np.repeat(is_trip, sizes)
        trip[in_trip] = np.repeat(np.arange(is_trip.sum()), sizes[is_trip])
        heads = fixes.take(first[is_trip])
        ids = _name(heads)
        if is_trip.any():
            time_us = fixes["time"].cast(pa.int64()).to_numpy()[in_trip]
            starts = np.r_[0, np.cumsum(sizes[is_trip])]
            trips = Trips(
                track.lon[in_trip], track.lat[in_trip], time_us, starts, pa.table({"trip_id": ids}), fixes["time"].type
            )
            traversals, summaries, reason[in_trip] = matcher.match_trips(trips)
            own = {"vehicle_id": heads["vehicle_id"], "given_trip_id": heads["trip_id"], "occupied": heads["occupied"]}
            yield TRIPS, with_columns(summaries, day=day, **own)
            yield LINK_TRAVERSALS, traversals
        yield UNMATCHED_FIXES, _unmatched(fixes, np.repeat(is_todays, sizes) & (reason != MATCHED), ids, trip, reason)


def _name(heads: pa.Table) -> pa.ChunkedArray:
    """Trips that the file tells apart may have one vehicle and one start. The second gets `-2`."""
    ids = trip_ids(pc.coalesce(*heads.select(IDS).columns), heads["time"].cast(pa.int64()).to_numpy())
    if len(ids.unique()) < len(ids):
        names = pd.Series(ids.to_pandas())
        count = names.groupby(names).cumcount() + 1
        ids = pa.chunked_array([pa.array(names.where(count == 1, names + "-" + count.astype(str)), pa.string())])
    return ids


def _unmatched(fixes: pa.Table, chosen: Array, ids: pa.ChunkedArray, trip: Array, reason: Array) -> pa.Table:
    fixes, trip_id = fixes.filter(chosen), ids.take(pa.array(trip[chosen], mask=trip[chosen] < 0))
    return with_columns(
        fixes, given_trip_id=fixes["trip_id"], trip_id=trip_id, reason=pa.array(_REASONS).take(reason[chosen])
    )
