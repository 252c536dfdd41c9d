"""A model's forecasts from a run of origins."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.arrays import Array, Mask
from arterial.demand.frames import frames_of, whole_of
from arterial.demand.task import examples_at
from arterial.evaluation.versions import Versions
from arterial.features.boardings import Boardings
from arterial.features.outlook import LIVE_DAYS, STALE_DAYS, Outlook, days_a_year_ago, in_blocks
from arterial.features.panel import Panel
from arterial.features.seasons import days_needed
from arterial.features.stored import timestamps
from arterial.learning.model import Model
from arterial.tables.declaration import constant, with_columns

_ROWS_AT_ONCE = 100_000


def forecasts(
    model: Model, panel: Panel, origins: Array, wanted: Mask | None = None, step_count: int | None = None
) -> Iterator[pa.Table]:
    """For a day's steps unless told, at the `wanted` series that have reported lately. `series` is their number."""
    calendar, system, count = panel.calendar, model.background.grown(panel), len(panel.ids)
    steps = np.arange(step_count or calendar.slots_a_day)
    day_of = np.array([calendar.day_of(instant) for instant in origins.tolist()])
    for block in in_blocks(sorted({*day_of}), count * calendar.slots_a_day):
        outlook = Outlook(panel, system.modes, system.graphs, block[0], block[-1])
        whole = whole_of(panel, system, [frames_of(outlook, block[0], block[-1])])
        own = origins[(day_of >= block[0]) & (day_of <= block[-1])]
        instants, series = own.repeat(count), np.tile(np.arange(count), len(own))
        live = np.flatnonzero(outlook.is_live(instants, series) & (True if wanted is None else wanted[series]))
        for some in np.array_split(live, -(-len(live) * len(steps) // _ROWS_AT_ONCE)) if len(live) else ():
            now, cells = outlook.now(instants[some], series[some]), np.arange(len(some)).repeat(len(steps))
            issued_at, ahead = instants[some][cells], np.tile(steps, len(some))
            slots = issued_at + ahead * calendar.slot_s
            examples = examples_at(outlook, system, whole, panel, now, cells, issued_at, slots)
            scaled = model.learner.predict(examples)
            estimates = model.estimate(examples, scaled)
            found = (*estimates, model.intervals.mean(examples, scaled, estimates.high))
            names = "boardings", "low", "high", "mean_boardings"
            yield pa.table(
                {
                    "series": examples.series,
                    "issued_at": timestamps(issued_at),
                    "slot": timestamps(slots),
                    "minutes_ahead": (ahead + 1) * calendar.slot_minutes,
                    **{name: values[:, 0].astype(float).round(2) for name, values in zip(names, found, strict=True)},
                }
            )


def backtests(model: Model, model_id: str, boardings: Boardings, panel: Panel, start: int) -> Iterator[pa.Table]:
    """From every origin from `start` to the end of the panel's data."""
    if days := panel.days_between(start, panel.end):
        instants = panel.calendar.clock(days).instants
        found = forecasts(model, panel, instants[(instants >= start) & (instants < panel.end)])
        yield from _labelled(found, model_id, boardings, panel, is_backtest=True)


def current_rows(versions: Versions, boardings: Boardings) -> Iterator[pa.Table]:
    """The forecast from the data's end, and with `test_from`, from the origins that have come since the training."""
    if not (versions.champion and boardings.days):
        return
    model, calendar, start = versions.champion.live, boardings.calendar, max(boardings.test_from or 0, versions.data_to)
    later = [day for day in boardings.days if boardings.test_from and calendar.start_of(day + timedelta(1)) > start]
    for days in in_blocks(later, len(boardings.stations) * calendar.slots_a_day // 4, 10**4):
        panel = _panel_for(model, boardings, days).before(calendar.start_of(days[-1] + timedelta(1)))
        yield from backtests(model, versions.model_id, boardings, panel, max(start, calendar.start_of(days[0])))
    for day, modes in _last_days(boardings).items():
        panel = _panel_for(model, boardings, [day, day + timedelta(1)]).before(calendar.start_of(day + timedelta(1)))
        wanted = np.isin(panel.attributes["mode"], modes)
        found = forecasts(model, panel, np.array([boardings.end_of(modes, day)]), wanted)
        yield from _labelled(found, versions.model_id, boardings, panel, is_backtest=False)


def _last_days(boardings: Boardings) -> dict[date, list[str]]:
    """Modes share the latest origin, unless their data ends long before it. Those that have ended have none."""
    found: dict[date, list[str]] = {}
    for mode, days in boardings.days_by_mode.items():
        if (age := (boardings.days[-1] - days[-1]).days) <= LIVE_DAYS:
            found.setdefault(days[-1] if age >= STALE_DAYS else boardings.days[-1], []).append(mode)
    return found


def _panel_for(model: Model, boardings: Boardings, days: Sequence[date]) -> Panel:
    ahead = (days[0] + timedelta(offset) for offset in range((days[-1] - days[0]).days + 2))
    last_year = [one for day in ahead for one in days_a_year_ago(day, boardings.calendar)]
    return boardings.panel([*days_needed(days[0], days[-1]), *last_year], model.background.ids)


def _labelled(
    found: Iterator[pa.Table], model_id: str, boardings: Boardings, panel: Panel, *, is_backtest: bool
) -> Iterator[pa.Table]:
    stations = boardings.stations.reindex(panel.ids)
    keys = {name: pa.array(pd.Categorical(stations[name].astype(object))) for name in ("mode", "station_id")}
    for rows in found:
        yield with_columns(
            rows,
            **{name: values.take(rows["series"]) for name, values in keys.items()},
            model_id=constant(model_id, len(rows)),
            is_backtest=np.full(len(rows), is_backtest),
        )
