"""A model's forecasts from a run of origins."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from arterial.evaluation.contest import Result
from arterial.evaluation.versions import Versions
from arterial.features.panel import Panel
from arterial.features.scene import Scene
from arterial.features.speeds import Speeds
from arterial.features.stored import labels, timestamps
from arterial.forecast.task import HORIZON_MINUTES, examples_at
from arterial.lake.steps import Made
from arterial.learning.examples import Examples
from arterial.learning.model import Estimates, Model
from arterial.tables.declaration import constant
from arterial.tables.estimates import SPEED_FORECASTS

_ROWS_AT_ONCE, _FEW_LINKS = 40_000, 5


def forecasts(model: Model, panel: Panel, start: int, end: int) -> Iterator[tuple[Examples, Estimates]]:
    """From each origin between two instants that lies in a day with data, or directly follows one."""
    calendar, size = panel.calendar, max(_ROWS_AT_ONCE // len(panel.ids), 1)
    for day in panel.days_between(start, end) or [calendar.day_of(start)]:
        scene = Scene(panel, model.background.profile, day, HORIZON_MINUTES)
        instants = scene.clock.instants[scene.today]
        origins = scene.today[(instants >= start) & (instants < end)]
        for first in range(0, len(origins), size):
            examples = examples_at(scene, model.background, origins[first : first + size])
            yield examples, model.estimate(examples)


def live_rows(versions: Versions, speeds: Speeds) -> Iterator[pa.Table]:
    """Rows of `speed_forecasts` from the end of the monitored links' data."""
    if champion := versions.champion:
        for day in reversed(speeds.real_days):
            panel = speeds.panel(champion.live.background.ids, [day - timedelta(1), day])
            if end := _end_of(panel, day):
                return _rows(champion.live, versions.model_id, panel, (end, end + 1), is_backtest=False)
    return iter(())


def later_backtests(versions: Versions, speeds: Speeds, day: date) -> Iterator[pa.Table]:
    """With `test_from`, the test period goes on after the training."""
    calendar, following = speeds.calendar, day + timedelta(1)
    start = max(calendar.start_of(day), speeds.test_from or 0, versions.data_to)
    if not versions.champion or day not in speeds.days or start >= calendar.start_of(following):
        return iter(())
    panel = speeds.panel(versions.champion.live.background.ids, [day - timedelta(1), day])
    end = calendar.start_of(following) if following in speeds.days else _end_of(panel, day)
    return _rows(versions.champion.live, versions.model_id, panel, (start, end), is_backtest=True)


def _end_of(panel: Panel, day: date) -> int:
    """The end of the day's last slot with data, or 0. A link that reports alone for an hour may have a wrong clock."""
    is_seen, clock = panel.span([day - timedelta(1), day]).counts > 0, panel.calendar.clock_of(day)
    hour, first = 3600 // panel.calendar.slot_s, len(is_seen) - len(clock.instants)
    for slot in np.flatnonzero(is_seen[first:].any(axis=1))[::-1]:
        if len(panel.ids) < _FEW_LINKS or is_seen[first + slot - hour : first + slot + 1].any(axis=0).sum() > 1:
            return int(clock.instants[slot]) + panel.calendar.slot_s
    return 0


def backtests(model_id: str, result: Result, panel: Panel) -> Made:
    """From every origin of the test period."""
    period = result.split.test_from, _end_of(panel, max(panel.days)) or panel.end
    return ((SPEED_FORECASTS, rows) for rows in _rows(result.tested, model_id, panel, period, is_backtest=True))


def _rows(
    model: Model, model_id: str, panel: Panel, period: tuple[int, int], *, is_backtest: bool
) -> Iterator[pa.Table]:
    slot_s = panel.calendar.slot_s
    for examples, estimates in forecasts(model, panel, *period) if period[0] < period[1] else ():
        count, step_count = estimates.value.size, estimates.value.shape[1]
        yield pa.table(
            {
                "link_id": labels(examples.series.repeat(step_count), panel.ids),
                "issued_at": timestamps(examples.instant.repeat(step_count)),
                "slot": timestamps(np.ravel(examples.instant[:, None] + np.arange(step_count) * slot_s)),
                **{
                    f"{k}_kmh": v.astype(float).round(1).ravel()
                    for k, v in zip(("speed", "low", "high"), estimates, strict=True)
                },
                "model_id": constant(model_id, count),
                "is_backtest": np.full(count, is_backtest),
                "minutes_ahead": np.tile(np.arange(1, step_count + 1, dtype=np.int32) * slot_s // 60, len(examples)),
            }
        )
