"""Repair and forecasts with the default settings, by the protocols in docs/benchmarks.md."""

import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from arterial.city.models import Forecast, Repair
from arterial.evaluation import metrics
from arterial.evaluation.contest import Contest
from arterial.evaluation.splits import split_of
from arterial.forecast.issuing import forecasts
from arterial.forecast.task import Forecasting
from arterial.learning.examples import Draw, joined
from arterial.repair.filling import filled
from arterial.repair.task import Repairing
from arterial.repair.two_networks import TwoNetworks
from benchmarks import panels

SETS = {"los-loop": panels.los_loop, "aarhus": panels.aarhus, "hangzhou": panels.hangzhou}
TRAINING_SLOTS = {"los-loop": 1612, "aarhus": 47 * 288}


def _scores(truth, value, low, high):
    known = ~np.isnan(truth)
    truth, value, low, high = (one[known] for one in (truth, value, low, high))
    mae, rmse, covered = metrics.mae(truth, value), metrics.rmse(truth, value), metrics.coverage(truth, low, high)
    return f"MAE {mae.value:.3f}, RMSE {rmse.value:.3f}, coverage {covered.value:.1%} of {mae.row_count:,}"


def _won(name, result, started):
    scores = pd.DataFrame(result.scores).query("scenario == 'all' and metric == 'mae' and split == 'validation'")
    board = ", ".join(f"{row.model} {row.value:.3f}" for row in scores.itertuples())
    print(f"{name}: {result.champion.name} won in {time.perf_counter() - started:.0f} s. Validation MAE: {board}")


def repair(name, *gaps):
    """The hidden cells are gaps like any other: nothing is trained or chosen on their values."""
    whole, masks = SETS[name]()
    edges = np.cumsum([len(day.values) for day in whole.days.values()])[:-1]
    for gap in gaps or masks:
        hidden = dict(zip(whole.days, np.split(masks[gap], edges), strict=True))
        panel = replace(whole, days={day: readings.without(hidden[day]) for day, readings in whole.days.items()})
        started, task = time.perf_counter(), Repairing()
        result = Contest(task, panel, split_of(panel), Repair()).run()
        _won(f"{name}, {gap}", result, started)
        models = {result.champion.name: result.champion.live}
        if (name, gap) == ("los-loop", "block2h"):
            lessons = joined(task.examples(panel, Draw(Repair().max_rows, np.random.default_rng(0))))
            models["two_networks"] = replace(result.champion.live, learner=TwoNetworks.fit(lessons, Repair()))
        days = [day for day in panel.days if hidden[day].any()]
        truth = np.concatenate([np.where(hidden[day], whole.days[day].values, np.nan) for day in days])
        for label, model in models.items():
            found = np.concatenate([filled(model, panel, day, hidden[day]) for day in days], axis=1)
            print(f"  {label}: {_scores(truth, *found)}", flush=True)


def forecast(name, *candidates):
    panel, _ = SETS[name]()
    cutoff = panel.calendar.start_of(min(panel.days)) + TRAINING_SLOTS[name] * 300
    options = Forecast(candidates=candidates) if candidates else Forecast()
    started, split = time.perf_counter(), split_of(panel, cutoff)
    result = Contest(Forecasting(), panel, split, options).run()
    _won(name, result, started)
    is_pooled, parts = name == "los-loop", []
    for examples, estimates in forecasts(result.tested, panel, cutoff + 12 * 300, panel.end - 11 * 300):
        counts = (examples.instant - cutoff) // 300 % (1 if is_pooled else 5) == 0
        parts.append(np.array([examples.target * examples.level[:, None], *estimates])[:, counts])
    found = np.concatenate(parts, axis=1)
    for step in (3, 6, 12):
        print(f"  {step * 5} min: {_scores(*found[:, :, 0 if is_pooled else step - 1 : step])}")
    covered = [
        metrics.coverage(t[~np.isnan(t)], *(x[~np.isnan(t)] for x in ends)).value
        for t, _, *ends in found.transpose(2, 0, 1)
    ]
    print(f"  coverage by step: {min(covered):.1%} to {max(covered):.1%}", flush=True)


def main():
    for name in TRAINING_SLOTS:
        forecast(name)
    for name in SETS:
        repair(name)


if __name__ == "__main__":
    {"repair": repair, "forecast": forecast}[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] else main()
