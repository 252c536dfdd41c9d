"""The icing model in use, and its forecasts."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from arterial.arrays import Array
from arterial.features.outlook import in_blocks
from arterial.features.road_weather import HOUR_S, Hours, RoadWeather
from arterial.features.stored import labels, timestamps
from arterial.safety.cases import Cases
from arterial.safety.warners import Warner
from arterial.storable import storable
from arterial.tables.declaration import constant
from arterial.tables.icing import HAZARDS, HOURS_AHEAD

_CELLS_AT_ONCE, _QUORUM = 40_000, 0.15


@storable
@dataclass(frozen=True)
class Desk:
    """A warner for each hazard, at stations with a surface sensor and at those without."""

    with_sensor: dict[str, Warner]
    without: dict[str, Warner]
    model_id: str = ""
    data_to: int = 0

    def warners(self, *, has_sensor: bool) -> dict[str, Warner]:
        return self.with_sensor if has_sensor else self.without

    def probabilities(self, cases: Cases, *, has_sensor: bool) -> dict[str, Array]:
        """Ice is one way of being slippery, so it is never the likelier. A mere rule gives way to a model."""
        told = cases if has_sensor else cases.without_sensor()
        ice, slippery = (self.warners(has_sensor=has_sensor)[hazard].probability(told) for hazard in HAZARDS)
        if self.warners(has_sensor=has_sensor)["ice"].name == "rule":
            ice = np.minimum(ice, slippery)
        return {"ice": ice, "slippery": np.maximum(ice, slippery)}


def cases_from(hours: Hours, is_origin: Array, first_ahead: int = 1) -> Iterator[Cases]:
    """`is_origin` is [hour, station]."""
    cells, steps = np.argwhere(is_origin), np.arange(first_ahead, HOURS_AHEAD + 1)
    for start in range(0, len(cells), _CELLS_AT_ONCE):
        hour, station = cells[start : start + _CELLS_AT_ONCE].repeat(len(steps), axis=0).T
        yield Cases.of(hours, hour, station, np.resize(steps, len(hour)))


def cases_between(weather: RoadWeather, start: int, end: int, first_ahead: int = 1) -> Iterator[Cases]:
    """From every origin from `start` up to `end`."""
    first, last = (weather.calendar.day_of(instant - HOUR_S) for instant in (start, end))
    days: Sequence[date] = [day for day in weather.days.index if first <= day <= last]
    for block in in_blocks(days, 24 * len(weather.ids) * 4):
        hours = weather.hours(block)
        origins = hours.instants[:, None] + HOUR_S
        yield from cases_from(hours, hours.is_live & (origins >= start) & (origins < end), first_ahead)


def last_origin(weather: RoadWeather) -> tuple[Hours, int]:
    """The last hour in which a fair part of the stations reported, so that one wrong clock does not move it.

    If most stations would have no forecast from that hour, one of the three before it is taken, where they would.
    """
    hours = weather.hours([weather.days.index[-1] - timedelta(1), weather.days.index[-1]])
    counts, served = ((one & hours.is_live).sum(axis=1) for one in (hours.is_reported, hours.is_live))
    reported = np.flatnonzero(counts >= _QUORUM * counts.max())
    reported = past if len(past := reported[hours.instants[reported] <= time.time()]) else reported
    serving = reported[(reported >= reported[-1] - 3) & (served[reported] > served.max() / 2)]
    return hours, int(serving[-1] if len(serving) else reported[-1])


def current_rows(desk: Desk, weather: RoadWeather) -> Iterator[pa.Table]:
    """From the data's end, and with `test_from`, from the origins that have come since the training."""
    if weather.days.empty:
        return
    hours, last = last_origin(weather)
    end, test_from = int(hours.instants[last]) + HOUR_S, weather.city.evaluation.test_from
    if test_from and (start := max(weather.calendar.start_of(test_from), desk.data_to)) < end:
        for cases in cases_between(weather, start, end):
            yield from forecast_rows(desk, cases, weather.ids, is_backtest=True)
    for cases in cases_from(hours, hours.is_live & (np.arange(len(hours.instants)) == last)[:, None]):
        yield from forecast_rows(desk, cases, weather.ids, is_backtest=False)


def forecast_rows(desk: Desk, cases: Cases, ids: Sequence[str], *, is_backtest: bool) -> Iterator[pa.Table]:
    for has_sensor in (True, False):
        own = cases.rows((cases.has_sensor == has_sensor) & (cases.ahead > 0))
        for hazard, chance in desk.probabilities(own, has_sensor=has_sensor).items() if len(own) else ():
            warner = desk.warners(has_sensor=has_sensor)[hazard]
            texts = {"hazard": hazard, "model_id": desk.model_id, "method": warner.name}
            same = {"threshold": warner.threshold, "is_backtest": is_backtest, "has_sensor": has_sensor}
            yield pa.table(
                {
                    "station_id": labels(own.station, ids),
                    "issued_at": timestamps(own.issued_at),
                    "slot": timestamps(own.issued_at + (own.ahead - 1) * HOUR_S),
                    "hours_ahead": own.ahead,
                    "probability": chance,
                    "is_warning": chance >= warner.threshold,
                    **{name: constant(text, len(own)) for name, text in texts.items()},
                    **{name: np.full(len(own), value) for name, value in same.items()},
                }
            )
