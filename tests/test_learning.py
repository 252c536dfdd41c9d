"""The parts that every task shares."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

import lightgbm
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from arterial.city import models, options
from arterial.city.models import Forecast, Repair, Training, layers_of
from arterial.city.options import parse_settings
from arterial.errors import LakeError, SettingsError
from arterial.evaluation import metrics
from arterial.evaluation.contest import Contest
from arterial.evaluation.splits import split_of
from arterial.features.background import Background
from arterial.features.calendar import Calendar
from arterial.features.encoding import Labels, Scaler
from arterial.features.graphs import correlated
from arterial.features.panel import Feed, Panel, Readings
from arterial.features.past import known_at, known_for
from arterial.features.profiles import Profile
from arterial.features.scene import Scene
from arterial.forecast.issuing import forecasts
from arterial.forecast.task import Forecasting
from arterial.learning.examples import Draw, joined
from arterial.learning.forest import DEPTH, GAP, Forest
from arterial.learning.neural import Neural
from arterial.learning.trainer import masked_mean, rate_share, seeded, train
from arterial.repair.filling import filled
from arterial.repair.gaps import with_gaps
from arterial.repair.task import Repairing
from arterial.storable import from_parts, to_parts
from arterial.threads import workers
from tests.traffic import QUICK, SLOTS_A_DAY, panel_of, speeds

FIRST = date(2024, 1, 15)


def test_metrics_on_paper():
    truth, estimate = np.array([0.0, 10, 20, 50]), np.array([3.0, 6, 20, 55])
    assert metrics.mae(truth, estimate) == (3, 4)
    assert metrics.rmse(truth, estimate) == (pytest.approx(12.5**0.5), 4)
    assert metrics.mape(truth, estimate) == (pytest.approx(0.5 / 3), 3)  # the true 0 is left out, and counted
    assert metrics.wape(truth, estimate) == (0.15, 4)
    assert metrics.coverage(truth, estimate - 4, estimate + 4) == (0.75, 4)
    assert metrics.kl_divergence(truth, truth[::-1]).value == 0 < metrics.kl_divergence(truth, truth * 0 + 20).value
    happened, warned = np.array([True, True, True, False]), np.array([True, False, False, True])
    assert metrics.precision(happened, warned) == (0.5, 2)
    assert metrics.recall(happened, warned) == (pytest.approx(1 / 3), 3)
    assert metrics.cross_entropy(happened, np.array([0.5, 0.5, 1, 0])).value == pytest.approx(np.log(2) / 2)


@pytest.mark.parametrize("metric", [metrics.mae, metrics.rmse, metrics.mape, metrics.wape, metrics.kl_divergence])
def test_no_rows_is_no_score(metric):
    assert metric(np.zeros(0), np.zeros(0)) == (None, 0)


def test_a_gain_that_rests_on_one_block_is_not_sure():
    blocks, rival = np.arange(100) // 10, np.ones(100)
    assert metrics.gain(rival * 0.9, rival, blocks) == pytest.approx((0.1, 0.1, 0.1))
    gain, low, _ = metrics.gain(np.where(blocks == 0, 0, 1.01), rival, blocks)
    assert low < 0 < gain


def test_encoders_keep_what_they_were_fitted_on():
    classes = Labels.fit(["primary", None, "service", "primary"])
    assert classes.codes(["service", "motorway", None, "primary"]).tolist() == [2, 0, 0, 1]
    assert {k: v.tolist() for k, v in classes.one_hot(["service", "new"]).items()} == {
        "primary": [0, 0],
        "service": [1, 0],
    }
    training = np.array([[1, 5], [np.nan, 5], [3, 5]])
    assert Scaler.fit(training, "z_score").scaled(np.array([4, 7])).tolist() == [2, 2]
    assert Scaler.fit(training, "min_max").scaled(np.array([4, 5])).tolist() == [1.5, 0]


@pytest.mark.parametrize(
    ("timezone", "settings", "day", "day_type"),
    [
        ("Asia/Shanghai", {}, date(2024, 2, 4), "workday"),  # a Sunday that makes up for the Spring Festival
        ("Asia/Shanghai", {}, date(2024, 2, 13), "rest_day"),
        ("Europe/Helsinki", {}, date(2024, 12, 6), "rest_day"),
        ("Europe/Helsinki", {"country": ""}, date(2024, 12, 6), "workday"),
        ("Asia/Riyadh", {}, date(2024, 1, 19), "rest_day"),  # a Friday
        ("Asia/Riyadh", {}, date(2024, 1, 21), "workday"),
        ("Europe/Berlin", {"country": "de", "subdivision": "BY"}, date(2025, 1, 6), "rest_day"),
        ("UTC", {"holidays": [FIRST]}, FIRST, "rest_day"),
        ("UTC", {"workdays": [FIRST - timedelta(1)]}, FIRST - timedelta(1), "workday"),
    ],
)
def test_day_types(timezone, settings, day, day_type):
    assert Calendar(timezone, 5, options.Calendar(**settings)).table([day])["day_type"].to_pylist() == [day_type]


def test_a_holiday_gets_the_weekends_profile():
    panel = panel_of(speeds())
    profile, monday = Profile.of(panel), FIRST + timedelta(14)
    off = Calendar("Europe/Helsinki", 15, options.Calendar(holidays=[monday]))
    usual, holiday = (profile.of_weekday(one.kind(monday), one, [32]).mean() for one in (panel.calendar, off))
    assert usual < 0.75 < 0.9 < holiday


def test_a_day_taken_out_of_a_profile_leaves_no_trace():
    values = speeds()
    panel, other = panel_of(values), panel_of(np.vstack([values[:SLOTS_A_DAY][::-1], values[SLOTS_A_DAY:]]))
    first, second = (
        Profile.of(one).without(one, [FIRST]).of_weekday(0, one.calendar, slice(None)) for one in (panel, other)
    )
    assert np.allclose(first, second, atol=1e-4)


def test_the_test_of_correlation_drops_chance_neighbours():
    random = np.random.default_rng(0)
    values = random.normal(size=(400, 40)).astype(np.float32)
    values[:, 7] += 2 * values[:, 30]
    found = correlated(values, np.ones(values.shape, bool), None, 5)
    assert (found.index[7, 0], found.index[30, 0]) == (30, 7)
    assert (found.weight > 0).sum() < 0.05 * 40 * 39


@given(st.integers(0, 95), st.integers(0, 5))
def test_what_is_known_at_a_slot_does_not_depend_on_it_or_later_ones(slot, seed):
    values, day = speeds(3, 4, seed), FIRST + timedelta(2)
    changed = values.copy()
    changed[2 * SLOTS_A_DAY + slot :] = speeds(3, 4, 99)[2 * SLOTS_A_DAY + slot :] * 100
    profile, found = Profile.of(panel_of(values[: 2 * SLOTS_A_DAY])), []
    for panel in (panel_of(values), panel_of(changed)):
        scene = Scene(panel, profile, day, 60)
        slots = scene.today[: slot + 1]
        found.append(known_at(scene, slots, panel.graphs) | known_for(scene, slots))
    np.testing.assert_equal(*found)


def test_a_feed_is_known_once_it_has_come_in_and_until_it_is_old():
    feed = Feed(np.array([100, 200]), np.array([[1.0, 3], [np.nan, 5]]), 150, np.array([[1.0], [3]]))
    np.testing.assert_equal(feed.at(np.array([99, 100, 199, 200, 350]))[:, 0], [np.nan, 2.5, 2.5, 5, np.nan])


@given(st.integers(1, 200), st.booleans())
def test_periods_follow_one_another_in_whole_days(count, is_fixed):
    calendar, days = Calendar("UTC", 60), [FIRST + timedelta(2 * number) for number in range(count)]
    panel = Panel(["a"], calendar, dict.fromkeys(days, Readings.of(np.ones((24, 1)))))
    split = split_of(panel, calendar.start_of(days[-1]) if is_fixed else None)
    assert (split.validation_from < split.test_from) == (count >= 4)
    if count >= 4:
        assert {split.validation_from, split.test_from} <= {calendar.start_of(day) for day in days[2:]}


def test_the_forest_agrees_with_lightgbm():
    random = np.random.default_rng(0)
    rows = np.where(random.random((3001, 6)) < 0.2, GAP, random.normal(size=(3001, 6)).round(2)).astype(np.float32)
    settings = {"max_depth": DEPTH, "num_leaves": 63, "min_data_in_leaf": 5, "use_missing": False, "num_threads": 1}
    wanted = np.sin(rows).sum(axis=1)
    booster = lightgbm.train(settings | {"verbose": -1}, lightgbm.Dataset(rows, wanted), 30)
    assert np.allclose(Forest.of(booster.dump_model()["tree_info"]).predict(rows), booster.predict(rows), atol=1e-5)


def fitted_line(steps=300, validation=None, **settings):
    """y = 2 x, with a second input that is noise, and every other target missing."""
    with seeded(0):
        line, given = torch.nn.Linear(2, 1), torch.randn(200, 2)
        wanted = torch.where(torch.arange(200) % 2 == 0, 2 * given[:, 0] + 0.3 * torch.randn(200), torch.nan)

        def loss():
            return masked_mean((line(given)[:, 0] - wanted.nan_to_num()) ** 2, ~wanted.isnan())

        own = Training(**{"learning_rate": 0.1, "l2": 0} | settings)
        step = train(line, loss, validation, own, steps)
    return line.weight[0].tolist(), step


@pytest.mark.parametrize("schedule", ["decay", "cyclic", "constant"])
def test_the_trainer_learns_from_what_is_not_masked(schedule):
    assert fitted_line(schedule=schedule) == (pytest.approx([2, 0], abs=0.1), 300)


def test_penalties_shrink_weights():
    plain, sparse, small = (fitted_line(**settings)[0] for settings in ({}, {"l1": 0.5}, {"l2": 1}))
    assert abs(sparse[1]) < 0.001 < abs(plain[1])
    assert max(sparse[0], small[0]) < plain[0] - 0.1


def test_early_stopping_goes_back_to_the_best_weights():
    seen = []

    def validation(line):
        seen.append(line.weight[0].tolist())
        return abs(len(seen) - 2)

    assert fitted_line(120, validation, patience=3) == (seen[1], 20)
    assert len(seen) == 5


def test_learning_rates():
    decaying, cyclic = ([rate_share(step / 80, name) for step in range(5, 80)] for name in ("decay", "cyclic"))
    assert decaying == sorted(decaying, reverse=True)
    assert [cyclic[at - 5] for at in (10, 20, 30, 40, 50)] == [1, 0, 0.5, 0, 0.25]


def snapshots(values, count):
    return joined(Forecasting().examples(panel_of(values), Draw(count, np.random.default_rng(0), snapshots=True)))


@pytest.fixture(scope="module")
def lessons():
    return snapshots(speeds(8), 4000)


@pytest.mark.parametrize("name", [*models.IN_TIME, *(f"mlp+{one}" for one in models.IN_SPACE), "ode", *models.PRESETS])
def test_every_network_learns_and_can_be_stored(lessons, name):
    model = Neural.fit(layers_of(name), lessons, None, Training(max_steps=12, width=16, learning_rate=0.03))
    found = model.predict(lessons)
    assert np.nanmean(np.abs(found - lessons.target)) < np.nanmean(
        np.abs(lessons.guesses.mean(axis=2) - lessons.target)
    )
    assert np.array_equal(from_parts(to_parts(model)).predict(lessons), found)

    window = lessons.window.copy()
    window[1] += 1  # the second series, at the first instant
    moved = np.flatnonzero((model.predict(replace(lessons, window=window)) != found).any(axis=1))
    assert 1 in moved
    assert (len(moved) > 1) == model.needs_snapshots
    assert moved.max() < len(lessons.ids)


def test_a_seed_decides_the_weights(lessons):
    found = [
        Neural.fit(["mlp"], lessons, None, Training(max_steps=5, seed=seed)).predict(lessons) for seed in (1, 1, 2)
    ]
    assert np.array_equal(found[0], found[1])
    assert not np.array_equal(found[0], found[2])


def test_networks_that_train_at_once_end_as_they_would_alone(lessons):
    def trained(seed):
        return Neural.fit(["mlp"], lessons, None, Training(max_steps=20, width=16, seed=seed)).predict(lessons)

    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_equal(list(pool.map(trained, (1, 2))), [trained(1), trained(2)])


def test_a_network_serves_a_new_series_and_a_lost_feature(lessons):
    model = Neural.fit(["mlp", "adaptive"], lessons, None, Training(max_steps=20, width=16))
    wider = snapshots(speeds(8, 11), 1000)
    wider = replace(wider, names=wider.names[1:], table=wider.table[:, 1:])
    assert np.nanmean(np.abs(model.predict(wider) - wider.target)[wider.series == 10]) < 0.15


def test_a_stored_model_runs_no_code():
    np.save(pickled := io.BytesIO(), np.array([print], object), allow_pickle=True)
    for outline in ({"$array": "0"}, {"$class": "Popen", "args": "true"}):
        with pytest.raises(LakeError, match="cannot be read"):
            from_parts({"outline": json.dumps(outline).encode(), "0": pickled.getvalue()})


def test_an_unknown_model_is_named():
    with pytest.raises(SettingsError, match=r"no model `gru\+adaptiv` \(did you mean `adaptive`"):
        parse_settings(Forecast, {"candidates": ["T-GCN", "gru+adaptiv"]}, "city.toml")


TASKS = {"repair": (Repairing(), Repair(**QUICK)), "forecast": (Forecasting(), Forecast(**QUICK))}


def contest(name, panel, days=10):
    task, settings = TASKS[name]
    split = split_of(panel, panel.calendar.start_of(FIRST + timedelta(days)))
    return Contest(task, panel, split, settings).run()


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.slow
def test_a_model_beats_the_baselines_and_sees_nothing_after_its_cut_off(name):
    values = speeds(14)
    panel, wild = panel_of(values), panel_of(np.vstack([values[: 10 * SLOTS_A_DAY], values[10 * SLOTS_A_DAY :] * 100]))
    result, other = contest(name, panel), contest(name, wild)
    assert to_parts(result.champion) == to_parts(other.champion)
    assert result.scores != other.scores

    scores = {(r["model"], r["metric"]): r for r in result.scores if (r["split"], r["scenario"]) == ("test", "all")}
    assert len({row["row_count"] for (_, metric), row in scores.items() if metric == "mae"}) == 1
    assert scores[result.champion.name, "gain_low"]["value"] > 0.03
    assert 0.72 < scores[result.champion.name, "coverage"]["value"] < 0.88


@pytest.mark.parametrize("first", [date(2024, 3, 29), date(2024, 10, 25)])
def test_days_on_which_the_clocks_change(first):
    calendar = Calendar("Europe/Helsinki", 15)
    count = len(calendar.clock([first + timedelta(number) for number in range(3)]).instants)
    panel = Panel.of(Readings.of(speeds(4)[:count]), first, calendar)
    split, odd = split_of(panel), first + timedelta(2)
    repair, forecast = (Contest(task, panel, split, settings).run().champion.live for task, settings in TASKS.values())
    assert len(panel.days[odd].values) != SLOTS_A_DAY
    assert (np.isnan(filled(repair, panel, odd)[0]) != np.isnan(panel.days[odd].values)).all()
    ((examples, estimates),) = forecasts(forecast, panel, calendar.start_of(odd), panel.end)
    assert set(np.diff(np.unique(examples.instant))) == {900}
    assert np.isfinite(estimates).all()


def test_links_that_one_vehicle_drives_are_hidden_together():
    is_driven = np.random.default_rng(0).random((12 * SLOTS_A_DAY, 5)).repeat(2, axis=1) < 0.3
    panel = panel_of(np.where(is_driven, 30.0, np.nan))
    for is_tracked in (False, True):
        own = replace(panel, is_tracked=np.full(10, is_tracked))
        left = with_gaps(own, (0, own.end), np.random.default_rng(0)).span(sorted(panel.days)).counts > 0
        assert 0.05 < 1 - left.sum() / is_driven.sum() < 0.5
        assert np.array_equal(left[:, ::2], left[:, 1::2]) == is_tracked


def test_neighbours_are_found_in_blocks_in_a_large_city():
    panel = panel_of(speeds(2, 2600))
    graph = Background.fit(panel)[0].graphs["correlation"]
    assert graph.index.shape == (2600, 16)
    assert np.median(np.abs(graph.index[:, 0] - np.arange(2600))) <= 2


def test_ctrl_c_reaches_a_training_on_another_thread():
    with suppress(KeyboardInterrupt), workers(1) as pool:
        endless = pool.submit(fitted_line, 10**6)
        while not endless.running():
            pass
        raise KeyboardInterrupt
    assert isinstance(endless.exception(), KeyboardInterrupt)
    assert fitted_line(3)[1] == 3
