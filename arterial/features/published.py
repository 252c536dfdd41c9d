"""The models' features as tables, in real units. The profiles in them are those of the days just before."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.arrays import Array
from arterial.features.boardings import Boardings
from arterial.features.calendar import DAY_TYPES
from arterial.features.outlook import Outlook, in_blocks
from arterial.features.panel import Panel
from arterial.features.past import known_at, known_for
from arterial.features.profiles import Profile
from arterial.features.scene import Scene
from arterial.features.seasons import days_needed
from arterial.features.speeds import Speeds
from arterial.features.stored import cell_columns, labels, timestamps
from arterial.tables.declaration import constant, with_columns
from arterial.tables.features import LAGS, LINK_COLUMNS, LINK_FEATURES, STATION_FEATURES, TRAILING_DAYS

_CELLS_AT_ONCE = 500_000
_RATIOS = {"own_3h": "recent_ratio"} | {f"{name}_3h": f"{name}_ratio" for name in ("mode", "other_modes", "alightings")}
_OF_PROFILE = ("of_weekday", "spread", "surprise_180", "downstream_now", "upstream_now", "distance_now")


def link_features(speeds: Speeds, day: date) -> Iterator[pa.Table]:
    if (ids := speeds.monitored) and day in speeds.days:
        recent = speeds.panel(ids, [day - timedelta(1), day])
        panel = replace(recent, days=speeds.readings(ids, _trailing(day)) | dict(recent.days))
        yield from _of_links(panel, day)


def station_features(boardings: Boardings) -> Iterator[pa.Table]:
    """As the models see them for the next slot, from each station's first day on."""
    calendar, count = boardings.calendar, len(boardings.stations)
    keys = pa.Table.from_pandas(boardings.stations[["mode", "station_id"]], preserve_index=False)
    modes, has_begun = pd.factorize(boardings.stations["mode"])[0], np.zeros(count, bool)
    for years in in_blocks(boardings.days, count * calendar.slots_a_day // 8, 10**4):
        panel = boardings.panel(days_needed(years[0], years[-1]))
        for days in in_blocks(years, count * calendar.slots_a_day):
            outlook, clock = Outlook(panel, modes, {}, days[0], days[-1]), calendar.clock(days)
            is_seen = np.array([panel.days[day].counts.any(axis=0) for day in days])
            begun = np.logical_or.accumulate(is_seen) | has_begun
            day = np.arange(len(days)).repeat([len(calendar.clock_of(one).instants) for one in days])
            has_begun, (series, slot) = begun[-1], np.nonzero(begun[day].T)
            yield with_columns(
                keys.take(series),
                **_of_stations(outlook, panel, clock.instants[slot], series),
                slot=timestamps(clock.instants[slot]),
                day_type=labels(calendar.rests[clock.kind[slot]], DAY_TYPES),
                day=pa.array(days).take(day[slot]),
                hour=clock.of_day[slot] * calendar.slot_minutes // 60,
            )


def _of_stations(outlook: Outlook, panel: Panel, instants: Array, series: Array) -> dict[str, pa.Array]:
    now = outlook.now(instants, series)
    known = {
        **{f"lag_{n}_boardings": outlook.at(now.origin - n, series) for n in LAGS},
        "yesterday_boardings": outlook.at(now.origin - outlook.a_day, series),
        "last_week_boardings": outlook.at(
            now.origin - outlook.alike[now.origin // outlook.a_day, 0] * outlook.a_day, series
        ),
        "profile_boardings": outlook.at(now.origin, series, outlook.usual.best),
        **{column: np.exp(now.features[name]) for name, column in _RATIOS.items() if name in now.features},
        **{name: now.features[name] for name in panel.feeds.keys() & now.features.keys()},
    }
    columns = {one.name: pa.nulls(len(series), pa.float64()) for one in STATION_FEATURES.columns if one.is_rounded}
    for name, values in known.items():
        columns[name] = pa.array(values.astype(float).round(2 if name.endswith("ratio") else 1), mask=np.isnan(values))
    return columns


def _trailing(day: date) -> list[date]:
    return [day - timedelta(back) for back in range(TRAILING_DAYS, 0, -1)]


def _of_links(panel: Panel, day: date) -> Iterator[pa.Table]:
    before = replace(panel, days={one: panel.days[one] for one in _trailing(day) if one in panel.days})
    profile, calendar = Profile.of(before), panel.calendar
    scene, has_history = Scene(panel, profile, day, 0), profile.trust.any(axis=(0, 1))
    for rows in np.array_split(np.arange(len(scene.today)), -(-scene.today.size * len(panel.ids) // _CELLS_AT_ONCE)):
        slots = scene.today[rows]
        known = known_at(scene, slots, panel.graphs) | known_for(scene, slots)
        real = {name: known[name] for name in panel.feeds}
        for name in known.keys() & LINK_COLUMNS.keys():
            real[LINK_COLUMNS[name].name] = np.where(
                has_history | (name not in _OF_PROFILE), known[name] * scene.level, np.nan
            )
        count = len(slots) * len(panel.ids)
        columns = {column.name: pa.nulls(count, pa.float64()) for column in LINK_FEATURES.columns if column.is_rounded}
        for name, values in real.items():
            flat = np.broadcast_to(values, (len(slots), len(panel.ids))).T.astype(float, order="C").ravel().round(1)
            columns[name] = pa.array(flat, mask=np.isnan(flat))
        day_type = constant(DAY_TYPES[int(calendar.rests[calendar.kind(day)])], count)
        yield pa.table({**cell_columns(panel, day, "link_id", rows), **columns, "day_type": day_type})
