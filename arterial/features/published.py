"""The models' features as tables, in real units. The profile in them is that of the days just before."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arterial.city.settings import City
from arterial.features.calendar import DAY_TYPES, calendar_of
from arterial.features.conditions import condition_feeds
from arterial.features.panel import Panel, Readings
from arterial.features.past import known_at, known_for
from arterial.features.profiles import Profile
from arterial.features.scene import Scene
from arterial.features.speeds import Speeds
from arterial.features.stored import cell_columns, instants_of, numbers_in
from arterial.lake.store import Stored
from arterial.tables.declaration import Column, Table, constant
from arterial.tables.features import LINK_COLUMNS, LINK_FEATURES, STATION_COLUMNS, STATION_FEATURES, TRAILING_DAYS

_CELLS_AT_ONCE = 500_000
_OF_PROFILE = ("of_weekday", "spread", "surprise_180", "downstream_now", "upstream_now", "distance_now")


def link_features(speeds: Speeds, day: date) -> Iterator[pa.Table]:
    if (ids := speeds.monitored) and day in speeds.days:
        recent = speeds.panel(ids, [day - timedelta(1), day])
        panel = replace(recent, days=speeds.readings(ids, _trailing(day)) | dict(recent.days))
        yield from _features(panel, day, LINK_FEATURES, LINK_COLUMNS, "link_id")


def station_features(station_demand: Stored, conditions: pa.Table, city: City) -> Iterator[pa.Table]:
    calendar, feeds = calendar_of(city, city.slot_minutes.ridership), condition_feeds(conditions, [], {})
    rows = station_demand.read(["mode", "station_id", "slot", "boardings", "day"])
    if not len(rows):
        return
    stations = rows.group_by(["mode", "station_id"]).aggregate([("day", "min")]).sort_by("mode").sort_by("station_id")
    keys = [pc.binary_join_element_wise(one["mode"], one["station_id"], "\0") for one in (rows, stations)]
    ids, days = keys[1].to_pylist(), sorted(rows["day"].unique().to_pylist())
    instants = calendar.clock(days).instants
    values = np.full((len(instants), len(ids)), np.nan, np.float32)
    values[np.searchsorted(instants, instants_of(rows["slot"])), numbers_in(keys[0], ids)] = rows[
        "boardings"
    ].to_numpy()
    edges = np.searchsorted(instants, [calendar.start_of(day) for day in days[1:]])
    panel = Panel(ids, calendar, dict(zip(days, map(Readings.of, np.split(values, edges)), strict=True)), feeds=feeds)
    waiting: list[pa.Table] = []
    for day in days:
        for found in _features(panel, day, STATION_FEATURES, STATION_COLUMNS, "key"):
            own = stations.take(found["key"].combine_chunks().indices)
            found = found.append_column("mode", own["mode"]).append_column("station_id", own["station_id"])
            waiting.append(found.filter(pc.less_equal(own["day_min"], day)))
        if day == days[-1] or sum(map(len, waiting)) >= _CELLS_AT_ONCE:
            yield pa.concat_tables(waiting).combine_chunks()
            waiting = []


def _trailing(day: date) -> list[date]:
    return [day - timedelta(back) for back in range(TRAILING_DAYS, 0, -1)]


def _features(panel: Panel, day: date, table: Table, named: Mapping[str, Column], id_name: str) -> Iterator[pa.Table]:
    before = replace(panel, days={one: panel.days[one] for one in _trailing(day) if one in panel.days})
    profile, calendar = Profile.of(before), panel.calendar
    scene, has_history = Scene(panel, profile, day, 0), profile.trust.any(axis=(0, 1))
    for rows in np.array_split(np.arange(len(scene.today)), -(-scene.today.size * len(panel.ids) // _CELLS_AT_ONCE)):
        slots = scene.today[rows]
        known = known_at(scene, slots, panel.graphs) | known_for(scene, slots)
        real = {name: known[name] for name in panel.feeds}
        for name in known.keys() & named.keys():
            real[named[name].name] = np.where(
                has_history | (name not in _OF_PROFILE), known[name] * scene.level, np.nan
            )
        count = len(slots) * len(panel.ids)
        columns = {column.name: pa.nulls(count, pa.float64()) for column in table.columns if column.is_rounded}
        for name, values in real.items():
            flat = np.broadcast_to(values, (len(slots), len(panel.ids))).T.astype(float, order="C").ravel().round(1)
            columns[name] = pa.array(flat, mask=np.isnan(flat))
        day_type = constant(DAY_TYPES[int(calendar.rests[calendar.kind(day)])], count)
        yield pa.table({**cell_columns(panel, day, id_name, rows), **columns, "day_type": day_type})
