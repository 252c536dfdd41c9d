"""The rows of `job_access`."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

import numpy as np
import pyarrow as pa

from arterial.arrays import Array, in_metres, numbers_of
from arterial.features.calendar import calendar_of
from arterial.journeys.planner import Planner
from arterial.lake.snapshot import Snapshot
from arterial.tables.declaration import with_columns
from arterial.tables.travel import ACCESS_MINUTES

MAX_PLACES = 3000
_HOUR, _WINDOW_MINUTES = 8, 30
_ANY_WEEK = date(2024, 3, 5)  # without a timetable, only the type of day counts
_RUNS = """SELECT service_day, sum(len(starts_s))::BIGINT AS runs FROM transit_service_days
    JOIN transit_trips USING (feed, service_id)
    GROUP BY ALL ORDER BY 1"""
_RUNS_BY_HOUR = """SELECT (start_s // 3600 % 24)::INT AS hour, count(*) AS runs FROM (
        SELECT unnest(starts_s) AS start_s FROM transit_service_days JOIN transit_trips USING (feed, service_id)
        WHERE service_day = $day
    ) GROUP BY 1 ORDER BY 1"""


def job_access(snapshot: Snapshot) -> Iterator[pa.Table]:
    cells = snapshot.table("FROM land_use_cells ORDER BY file, row_number") if snapshot.has("land_use_cells") else None
    if not cells or not np.nansum(jobs := numbers_of(cells, "jobs")):
        return
    place, points = _places(np.column_stack([numbers_of(cells, "lon"), numbers_of(cells, "lat")]))
    jobs, planner, day = np.bincount(place, np.nan_to_num(jobs)), Planner(snapshot), _usual_day(snapshot)
    at, most = datetime.combine(day, time(_usual_hour(snapshot, day))), max(ACCESS_MINUTES)
    hours = np.full(len(cells), at.hour)
    for mode in ("walk", "bike", "car", *(["transit"] if planner.world.feeds else [])):
        if mode == "car":
            seconds = planner.world.navigator.matrix(points, at=at, max_minutes=most)
        else:
            seconds = planner.matrix(points, at=at, max_minutes=most, mode=mode, window_minutes=_WINDOW_MINUTES)
        is_placed = np.isfinite(seconds.diagonal())[place]
        for minutes in ACCESS_MINUTES:
            found = {"minutes": np.full(len(cells), minutes), "jobs": ((seconds <= minutes * 60) @ jobs)[place]}
            days = pa.array([day if mode == "transit" else None] * len(cells), pa.date32())
            yield with_columns(cells, mode=mode, service_day=days, hour=hours, **found).filter(is_placed)


def _places(points: Array) -> tuple[Array, list[list[float]]]:
    """Each cell's place, and the places. Of too many cells, those in one square share the one nearest to its middle."""
    metres, side_m = in_metres(points), 1.0
    while len(squares := np.unique(metres // side_m, axis=0)) > MAX_PLACES:
        side_m = max(side_m * 1.2, 100)
    place = np.unique(metres // side_m, axis=0, return_inverse=True)[1]
    order = np.argsort(np.hypot(*(metres - (squares[place] + 0.5) * side_m).T), kind="stable")
    return place, points[order[np.unique(place[order], return_index=True)[1]]].tolist()


def _usual_day(snapshot: Snapshot) -> date:
    """The first workday with nearly as many runs as any."""
    calendar = calendar_of(snapshot.city, 60)
    rows = snapshot.rows(_RUNS) if snapshot.has("transit_trips") else []
    runs: dict[date, int] = {row["service_day"]: row["runs"] for row in rows} or {
        _ANY_WEEK + timedelta(day): 1 for day in range(14)
    }
    runs = {day: count for day, count in runs.items() if not calendar.rests[calendar.kind(day)]} or runs
    most = max(runs.values())
    return next(day for day, count in runs.items() if count >= 0.97 * most)


def _usual_hour(snapshot: Snapshot, day: date) -> int:
    """A timetable that is cut to part of the day may have next to nothing in the morning. Then it is its busiest."""
    rows = snapshot.rows(_RUNS_BY_HOUR, day=day) if snapshot.has("transit_trips") else []
    runs: dict[int, int] = {row["hour"]: row["runs"] for row in rows} or {_HOUR: 1}
    busiest = max(runs, key=runs.__getitem__)
    return _HOUR if runs.get(_HOUR, 0) >= runs[busiest] / 4 else busiest
