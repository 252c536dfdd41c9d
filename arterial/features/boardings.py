"""The boardings of all a city's modes as one panel."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import cached_property

import h3
import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.arrays import Array, in_metres, numbers_of
from arterial.city.settings import City
from arterial.features.calendar import calendar_of
from arterial.features.conditions import condition_feeds, known_conditions
from arterial.features.panel import Feed, Panel, Readings, Timely
from arterial.features.stations import last_slots
from arterial.features.stored import instants_of
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.tables.demand import COUNTED
from arterial.tables.features import MEASURES
from arterial.tables.ground import LINK_LAND_USE

_MAX_CELLS, _MIN_DAYS = 20_000_000, 28


class Boardings:
    """`tables` are `station_attributes`, those in COUNTED, and the sources of MEASURES. Ids are `<mode>/<station>`."""

    def __init__(self, city: City, tables: Mapping[str, Stored | None], sql: Sql) -> None:
        attributes = tables["station_attributes"]
        assert attributes
        self._city, self._tables, self._sql = city, tables, sql
        self._counted = {name: table for name in COUNTED if (table := tables[name])}
        self._rows = " UNION ALL BY NAME ".join(f"FROM {name}" for name in self._counted)
        self.calendar, rows = calendar_of(city, city.slot_minutes.ridership), attributes.read().to_pandas()
        self.stations = rows.set_index(rows["mode"] + "/" + rows["station_id"])

    @cached_property
    def days_by_mode(self) -> dict[str, list[date]]:
        return {mode: list(days) for mode, days in self._last_slots.items()}

    @cached_property
    def _last_slots(self) -> dict[str, dict[date, int]]:
        return last_slots(self._counted, self._sql)

    @cached_property
    def days(self) -> list[date]:
        return sorted({day for days in self.days_by_mode.values() for day in days}) if len(self.stations) else []

    @property
    def test_from(self) -> int | None:
        day = self._city.evaluation.test_from
        return self.calendar.start_of(day) if day else None

    def end_of(self, modes: Sequence[str], day: date) -> int:
        """The end of the last slot that those modes have on one of their days."""
        return max(self._last_slots[mode].get(day, 0) for mode in modes) + self.calendar.slot_s

    def to_learn_from(self) -> Panel | None:
        """A large city gets fewer days than `history_days`, so that they fit in memory."""
        test_from = self._city.evaluation.test_from or date.max
        if not (earlier := [day for day in self.days if day < test_from]):
            return None
        fitting = max(_MAX_CELLS // (len(self.stations) * self.calendar.slots_a_day), _MIN_DAYS)
        earlier = earlier[-min(self._city.models.demand.history_days, fitting) :]
        return self.panel(earlier + [day for day in self.days if day >= test_from][: min(len(earlier), fitting // 4)])

    def panel(self, days: Sequence[date], first_ids: Sequence[str] = ()) -> Panel:
        """Of those of the days that have data. It has `first_ids`, and then every other station."""
        days, ids = sorted({*days} & {*self.days}), list(dict.fromkeys([*first_ids, *self.stations.index]))
        stations, calendar = self.stations.reindex(ids), self.calendar
        instants = calendar.clock(days).instants
        boardings, alightings = self._counts(stations, days, instants)
        edges = np.searchsorted(instants, [calendar.start_of(day) for day in days[1:]])
        feeds: dict[str, Timely] = {}
        if any((sources := {name: self._tables[name] for name in MEASURES}).values()):
            known = known_conditions(sources, days[0] - timedelta(1), days[-1], self._city, self._sql)
            feeds |= condition_feeds(known, [], {})
        if not np.isnan(alightings).all():
            feeds["alightings"] = Feed(instants + calendar.slot_s, alightings, calendar.slot_s)
        land = stations[LINK_LAND_USE.schema.names[1:]].astype(float).loc[:, lambda frame: frame.nunique() > 1]
        attributes = {
            "mode": stations["mode"].fillna(stations.index.to_series().str.partition("/")[0]).to_numpy(object),
            "grid": _grid(stations),
            **{name: values.to_numpy() for name, values in land.items()},
        }
        places = in_metres(stations[["lon", "lat"]].to_numpy(float))
        readings = dict(zip(days, map(Readings.of, np.split(boardings, edges)), strict=True))
        return Panel(ids, calendar, readings, {}, attributes, feeds, places if np.isfinite(places).any() else None)

    def _counts(self, stations: pd.DataFrame, days: Sequence[date], instants: Array) -> Array:
        """[boardings or alightings, slot, series]."""
        found = np.full((2, len(instants), len(stations)), np.nan, np.float32)
        keys = stations.assign(number=np.arange(len(stations)))[["mode", "station_id", "cut_slot", "number"]]
        query = f"""SELECT number, slot, boardings, alightings
            FROM ({self._rows}) JOIN keys USING (mode, station_id) SEMI JOIN days USING (day)
            WHERE slot IS DISTINCT FROM cut_slot"""
        given = {
            "keys": pa.Table.from_pandas(keys.dropna(subset="mode")),
            "days": pa.table({"day": days}),
            **self._counted,
        }
        for rows in self._sql.chunks(query, **given):
            slot = np.minimum(np.searchsorted(instants, instants_of(rows["slot"])), len(instants) - 1)
            found[:, slot, rows["number"].to_numpy()] = [numbers_of(rows, one) for one in ("boardings", "alightings")]
        return found


def _grid(stations: pd.DataFrame) -> Array:
    """Cells by two of the hexagons' three axes, on which a square of three by three holds all six neighbours."""
    found, is_cell = np.full((len(stations), 2), np.nan), stations["is_cell"].eq(True).to_numpy()
    cells = stations["station_id"].to_numpy(object)
    if is_cell.any():
        places = stations.loc[is_cell, ["lon", "lat"]]
        centre = cells[is_cell][np.argmin((places - places.median()).abs().sum(axis=1))]
        for number in np.flatnonzero(is_cell):
            with suppress(h3.H3BaseException):  # it is too far away to share axes
                found[number] = h3.cell_to_local_ij(centre, cells[number])
    return found
