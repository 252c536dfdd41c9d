"""One day's driving events, and the distances over which they could be seen."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import METRES_PER_DEGREE, Array, Mask, as_before, numbers_of, seconds
from arterial.city.days import day_span
from arterial.city.settings import City
from arterial.lake.sql import Sql, whole_groups
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.matching.tracks import LONGEST_TRIP_S, Track, cut_trips, read_track
from arterial.safety.manoeuvres import Spans, fast_spans, harsh_spans, step_speeds
from arterial.safety.motion import motion_of
from arterial.tables.declaration import with_columns
from arterial.tables.driving import DRIVING_EVENTS, LINK_DISTANCES, VEHICLE_DISTANCES

_LONG_STEP_S = 5  # over which noise adds little to a straight line
_AROUND_S, _SPELL_STEP_S, _MOVING_MS, _APART_S = 1800, 30, 1.5, 1e6
_FIXES = """
    SELECT coalesce(vehicle_id, trip_id) AS driver, vehicle_id IS NOT NULL AS is_vehicle, trip_id, time, lon, lat,
        speed_kmh, heading_deg
    FROM gps_points WHERE time >= $start AND time < $end ORDER BY driver, time, trip_id
"""
# A rule that always holds replaces the map's limit. One that holds at times can only raise it.
_DRIVEN = """
    WITH rules AS (
        SELECT link_id, max(speed_limit_kmh) AS highest,
            min(speed_limit_kmh) FILTER (hours IS NULL AND condition IS NULL AND coalesce(starts_at, ends_at) IS NULL)
                AS standing
        FROM road_rules WHERE kind = 'speed_limit' AND vehicles IS NULL GROUP BY link_id
    ), limits AS (
        SELECT link_id, coalesce(standing, speed_limit_kmh) AS plain, greatest(plain, highest) + 0 * plain AS limit_kmh
        FROM links LEFT JOIN rules USING (link_id)
    )
    SELECT coalesce(vehicle_id, given_trip_id) AS driver, link_id, entered_at, left_at, driven_m,
        if(quality >= $quality, limit_kmh, NULL) AS limit_kmh
    FROM link_traversals JOIN trips USING (trip_id) JOIN limits USING (link_id)
    WHERE left_at >= $start AND entered_at < $end ORDER BY driver, entered_at, left_at, trip_id, seq
"""


def driving_rows(gps_points: Stored, roads: Mapping[str, Stored | None], city: City, day: date, sql: Sql) -> Made:
    """`roads` are the map, its rules and the matched trips. Without them, only speeding cannot be told."""
    start, end = day_span(day, city.timezone)
    near, far = timedelta(seconds=_AROUND_S), timedelta(seconds=LONGEST_TRIP_S + 2 * 3600)
    driven, by_link = None, []
    if all(roads.values()):
        driven = sql.table(_DRIVEN, start=start - near, end=end + near, quality=city.speeds.min_quality, **roads)
    for fixes in whole_groups(sql.chunks(_FIXES, gps_points=gps_points, start=start - far, end=end + far), ["driver"]):
        own = _Drives(fixes, driven, start.timestamp(), end.timestamp(), city)
        yield from ((DRIVING_EVENTS, with_columns(rows, day=day)) for rows in own.events())
        yield VEHICLE_DISTANCES, with_columns(own.by_vehicle(), day=day)
        by_link.append(own.by_link())
    if by_link:
        rows = pd.concat(by_link).groupby("link_id", as_index=False).sum().round()
        yield LINK_DISTANCES, with_columns(pa.Table.from_pandas(rows), day=day)


class _Drives:
    """Whole vehicles' fixes. A step goes from a fix to the next, and a key is a vehicle and a time as one number."""

    def __init__(self, fixes: pa.Table, driven: pa.Table | None, start: float, end: float, city: City) -> None:
        self._start, self._length, self._city, self._drivers = start, end - start, city, pc.unique(fixes["driver"])
        keys, time = self._keys_of(fixes, "time"), seconds(fixes["time"]) - start
        self._sparse = fixes.filter(np.diff(keys // _SPELL_STEP_S, prepend=-np.inf) > 0)
        is_kept = (np.diff(keys // 1, prepend=-np.inf) > 0) & (time >= -_AROUND_S) & (time < self._length + _AROUND_S)
        self._fixes, self._keys, time = fixes.filter(is_kept), keys[is_kept], time[is_kept]
        self._is_todays = (time >= 0) & (time < self._length)

        track, is_first = read_track(self._fixes), ~as_before(self._fixes, ["driver", "trip_id"])
        places, reported = _flattened(track, is_first), numbers_of(self._fixes, "speed_kmh") / 3.6
        heading = np.radians(numbers_of(self._fixes, "heading_deg"))
        self._motion = motion = motion_of(time, places, is_first, reported, heading)
        self._speed = step_speeds(time, places, is_first, reported, motion.speed)
        self._took = np.where(np.roll(is_first, -1), 0, np.roll(time, -1) - time)
        line = np.linalg.norm(np.roll(places, -1, 0) - places, axis=1)
        metres = np.where(np.isnan(self._speed) | (self._took >= _LONG_STEP_S), line, self._speed * self._took)
        is_moving = (metres >= _MOVING_MS * self._took) & ~(self._speed < _MOVING_MS)
        is_driven = is_moving & (self._took > 0) & (self._took <= city.driving.break_minutes * 60)
        self._metres = np.where(is_driven & self._is_todays, metres, 0)

        self._driven = driven and driven.filter(pc.is_in(driven["driver"], self._drivers))
        self._limit = self._limits()
        seen = {"speeding_m": self._speed + self._limit, "along_m": motion.along, "across_m": motion.across}
        self._is_seen = {name: np.isfinite(values) for name, values in seen.items()}

    def events(self) -> Iterator[pa.Table]:
        options = self._city.driving
        fast = fast_spans((self._speed * 3.6 - self._limit).round(3), self._took, options)
        for kind, spans in (("speeding", fast), *harsh_spans(self._motion, options)):
            own = spans.only(self._is_todays[spans.first])
            yield _event_rows(self._fixes, own, kind, self._links_at(self._keys[own.peak]))
        spells = self._spells()
        yield _event_rows(self._sparse, spells, "long_spell", pa.nulls(len(spells.first), pa.string()))

    def by_vehicle(self) -> pa.Table:
        seen = {"driven_m": True, **self._is_seen, "spell_m": np.asarray(self._fixes["is_vehicle"])}
        rows = pd.DataFrame({name: self._metres * is_seen for name, is_seen in seen.items()})
        rows = rows.groupby(self._fixes["driver"].to_pandas().rename("vehicle_id")).sum().round()
        return pa.Table.from_pandas(rows[rows["driven_m"] > 0].reset_index())

    def by_link(self) -> pd.DataFrame:
        """A passage counts as its middle does."""
        if not (self._driven and len(self._keys)):
            return pd.DataFrame(columns=["link_id", "driven_m", *self._is_seen])
        middle = np.add(*self._passage_keys) / 2
        step, metres = np.searchsorted(self._keys, middle, "right") - 1, numbers_of(self._driven, "driven_m")
        rows = {name: metres * is_seen[step] for name, is_seen in self._is_seen.items()}
        rows |= {"link_id": self._driven["link_id"].to_pandas(), "driven_m": metres}
        return pd.DataFrame(rows)[middle % _APART_S < self._length]

    def _spells(self) -> Spans:
        """They are cut as trips are, but only by a stop or a silence as long as a break."""
        options, track = self._city.driving, read_track(self._sparse)
        rests = self._city.trips.model_copy(update=dict.fromkeys(("max_gap_s", "stop_s"), options.break_minutes * 60))
        is_new = ~as_before(self._sparse, ["driver"])
        is_first, is_standing = cut_trips(track, is_new, rests, np.inf)
        is_driving_on = ~(is_new | is_standing | np.roll(is_standing, 1))  # a trip is also cut for being long
        first = np.flatnonzero(is_first & ~(is_driving_on & (np.diff(track.seconds, prepend=0) < rests.stop_s)))
        last, time = np.r_[first[1:], len(self._sparse)] - 1, track.seconds - self._start
        spells = Spans(first, last, last, (time[last] - time[first]) / 3600)
        is_todays = (time[first] >= 0) & (time[first] < self._length)
        is_long = (spells.value > options.spell_hours) & np.asarray(self._sparse["is_vehicle"])[first]
        return spells.only(is_todays & is_long)

    def _limits(self) -> Array:
        """By step: the highest on any link that it touches, and NaN if one of them has none."""
        if not self._driven:
            return np.full(len(self._keys), np.nan)
        first, last = self._passages(self._keys), self._passages(self._keys + self._took)
        limits = np.r_[numbers_of(self._driven, "limit_kmh"), np.nan]
        found = np.maximum.reduceat(limits, np.column_stack([first, last + 1]).ravel().clip(0))[::2]
        return np.where((first >= 0) & (last >= 0), found, np.nan)

    def _links_at(self, keys: Array) -> pa.Array:
        if not self._driven:
            return pa.nulls(len(keys), pa.string())
        passages = self._passages(keys)
        return self._driven["link_id"].take(pa.array(passages, mask=passages < 0))

    def _passages(self, keys: Array) -> Array:
        """The row of `_driven` that each lies in, or -1."""
        entered, left = self._passage_keys
        found = np.searchsorted(entered, keys + 1e-3) - 1
        return np.where(left[found] + 1e-3 >= keys, found, -1)

    @cached_property
    def _passage_keys(self) -> tuple[Array, Array]:
        return self._keys_of(self._driven, "entered_at"), self._keys_of(self._driven, "left_at")

    def _keys_of(self, rows: pa.Table, column: str) -> Array:
        number = pc.index_in(rows["driver"], self._drivers).to_numpy()
        return np.asarray(number * _APART_S + (seconds(rows[column]) - self._start))


def _flattened(track: Track, is_first: Mask) -> Array:
    """Metres east and north, summed step by step, so that they hold at any latitude."""
    east = np.diff(track.lon, prepend=0) * np.cos(np.radians(track.lat))
    steps = np.column_stack([east, np.diff(track.lat, prepend=0)]) * ~is_first[:, None]
    return np.asarray(np.cumsum(steps * METRES_PER_DEGREE, axis=0))


def _event_rows(fixes: pa.Table, spans: Spans, kind: str, links: pa.Array) -> pa.Table:
    peaks, ends = fixes.take(spans.peak), (fixes["time"].take(one) for one in (spans.first, spans.last))
    own = {"vehicle_id": peaks["driver"], "kind": kind, "link_id": links, "size": spans.value.round(1)}
    return with_columns(peaks, started_at=next(ends), ended_at=next(ends), **own)
