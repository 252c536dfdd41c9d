"""KA2M2's equations, and what a demand model is told."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from arterial.city.models import LADDER, ON_GRID, Demand
from arterial.demand.frames import frames_of, whole_of
from arterial.demand.joint import Joint
from arterial.demand.memory import RUNGS, Recurrence
from arterial.demand.system import System
from arterial.demand.task import Demanding, examples_at
from arterial.evaluation.contest import Contest
from arterial.features.counting import Counting
from arterial.features.outlook import Outlook
from arterial.features.seasons import Seasons
from arterial.learning.examples import loss_of
from arterial.report.demand import ladder_findings
from tests.riders import BUS, FERRY, MODES, TRAM, boardings, panel_of

WIDTH = 8
SMALL = Demand(max_rows=8000, max_steps=3, width=32, memory_slots=4, memory_width=8)


def recurrence(rung, like=None):
    torch.manual_seed(0)
    network = Recurrence(RUNGS[rung], 3, WIDTH, (5, 6))
    if like:
        network.load_state_dict(like.state_dict(), strict=False)
    return network


def gates(seed=1):
    return torch.randn(12, 3, 4, 4 * WIDTH, generator=torch.Generator().manual_seed(seed))


def test_with_gamma_1_ka2m2_is_marn_s():
    joint = recurrence("ka2m2")
    apart = recurrence("marn_s", joint)(gates(), 1)
    assert torch.equal(joint(gates(), 1), apart)
    assert not torch.allclose(joint(gates(), 0.5)[1:], apart[1:], atol=1e-3)


def test_a_marn_that_recalls_nothing_is_torchs_lstm():
    marn, lstm = recurrence("marn_s"), torch.nn.LSTM(4 * WIDTH, WIDTH, bias=False)
    order = torch.arange(4 * WIDTH).view(4, -1)[[0, 1, 3, 2]].ravel()
    with torch.no_grad():
        lstm.weight_ih_l0.copy_(torch.eye(4 * WIDTH)[order])
        lstm.weight_hh_l0.copy_(marn.gates.weight[1].T[order])
        wanted = lstm(gates()[:, 1])[0][-1]
        assert not torch.allclose(marn(gates(), 1)[1], wanted, atol=1e-3)
        marn.of_read.weight[..., WIDTH:] = 0
        assert torch.allclose(marn(gates(), 1)[1], wanted, atol=1e-6)


@pytest.mark.parametrize("rung", ["marn_s", "marn_c", "ka2m2"])
@pytest.mark.parametrize("changed", [0, 1])
def test_memory_flows_only_from_the_dense_mode(rung, changed):
    network, other = recurrence(rung), gates()
    other[:, changed] += 1
    moved = (network(other, 0.5) != network(gates(), 0.5)).flatten(1).any(dim=1).tolist()
    assert moved == [mode == changed or (changed == 0 and rung != "marn_s") for mode in range(3)]


def test_the_dense_mode_has_the_most_stations_and_not_the_most_passengers():
    counts = boardings(14) * np.where(TRAM, 10, 1)
    assert System.fit(panel_of(counts)).mode_names == ["bus", "tram", "ferry"]


def test_a_nightly_silence_is_a_zero_and_an_outage_is_a_gap():
    counts = boardings(20)
    counts[18 * 24 + 9 : 18 * 24 + 12, BUS] = np.nan
    panel, day = panel_of(counts), date(2024, 2, 2)
    seasons = Seasons(panel, System.fit(panel).modes, day, day)
    values = seasons.values[seasons.position_of(panel.calendar.clock_of(day).instants)]
    assert (values[:5, FERRY] == 0).all()
    assert np.array_equal(np.argwhere(np.isnan(values)), np.argwhere(np.isnan(counts[18 * 24 : 19 * 24]) & BUS))


def test_an_hour_with_no_tap_on_a_quiet_mode_is_a_zero():
    counts = np.random.default_rng(0).poisson(0.15, (30 * 24, len(MODES))).astype(float)
    panel = panel_of(np.where(counts[:, BUS].any(axis=1, keepdims=True), counts, np.nan) * np.where(BUS, 1, np.nan))
    seasons = Seasons(panel, System.fit(panel).modes, date(2024, 2, 13), date(2024, 2, 13))
    assert seasons.usual.best[-72:-48, BUS].mean() == pytest.approx(counts[:, BUS].mean(), rel=0.1)


@pytest.mark.parametrize("first", [date(2024, 3, 11), date(2024, 10, 7)])
@settings(max_examples=12)
@given(hour=st.integers(19 * 24, 21 * 24 + 4))
def test_nothing_from_the_origin_on_is_seen_even_as_the_clocks_change(first, hour):
    counts = boardings(23)
    system = System.fit(panel_of(counts[:240], first))

    def told(values):
        panel = panel_of(values, first)
        origin = panel.calendar.start_of(first) + hour * 3600
        day, series = panel.calendar.day_of(origin), np.arange(len(MODES))
        outlook, cells = Outlook(panel, system.modes, system.graphs, day, day), series.repeat(24)
        whole = whole_of(panel, system, [frames_of(outlook, day, day)])
        now, slots = outlook.now(np.full(len(series), origin), series), origin + np.tile(np.arange(24), 15) * 3600
        found = examples_at(outlook, system, whole, panel, now, cells, np.full(len(cells), origin), slots)
        return found.table, found.steps, found.window, found.level, whole.frames[whole.instants < origin]

    for own, other in zip(told(counts), told(np.vstack([counts[:hour], counts[hour:] * 3 + 5])), strict=True):
        np.testing.assert_array_equal(own, other)


def periods(panel, options=SMALL):
    task = Demanding(shares=(1,))
    return Contest(task, panel, task.split(panel, None), options).periods()


@pytest.fixture(scope="module")
def studied():
    panel = panel_of(boardings(28))
    grid = np.where(BUS[:, None], np.column_stack(np.divmod(np.arange(len(MODES)), 4)), np.nan)
    return periods(replace(panel, attributes={"mode": MODES, "grid": grid}))


@pytest.mark.parametrize("name", [*LADDER, "marn_c+graph", ON_GRID, "mlp"])
@pytest.mark.slow
def test_every_candidate_learns(studied, name):
    lessons, validation, test = studied
    before, after = (
        loss_of(Demanding().fit(name, lessons, validation, options).predict(test), test)
        for options in (SMALL.model_copy(update={"max_steps": steps, "learning_rate": 0.01}) for steps in (1, 30))
    )
    assert after < 0.9 * before


@pytest.mark.parametrize("rung", ["lstm", "c_lstm", "mt_lstm", "ka2m2"])
def test_only_the_lstm_is_blind_to_other_modes(studied, rung):
    lessons, validation, test = studied
    model, is_ferry = Joint.fit(rung, lessons, validation, SMALL, stops=False), FERRY[test.series]
    other = replace(test, whole=test.whole._replace(frames=test.whole.frames * np.float16(1 + 3 * BUS[:, None])))
    assert np.array_equal(model.predict(test)[is_ferry], model.predict(other)[is_ferry]) == (rung == "lstm")


@pytest.mark.slow
def test_a_mode_that_follows_another_is_helped_by_it():
    """Trams carry what buses did an hour before, which nothing in their own past can tell."""
    counts, surge = boardings(28), np.random.default_rng(1).choice([0.5, 1.5], (28 * 24, 1))
    counts = np.round(counts * np.where(BUS, surge, np.where(TRAM, np.roll(surge, 1), 1)))
    lessons, validation, test = periods(panel_of(counts))
    options, trams = SMALL.model_copy(update={"max_steps": 120, "learning_rate": 0.02}), test.rows(TRAM[test.series])
    alone, joint = (
        loss_of(Joint.fit(rung, lessons, validation, options, stops=False).predict(trams), trams)
        for rung in ("lstm", "ka2m2")
    )
    assert joint < 0.8 * alone


@pytest.mark.parametrize(
    ("alone", "joint", "finding"),
    [
        ([100, 101, 102], [95, 96, 97], "Helped"),
        ([100, 101, 110], [95, 96, 100.5], "No gain shown"),
        ([100, 100.1], [99.8, 99.9], "No gain shown"),
        ([100, 101], [103, 104], "Harmed"),
        ([100], [50], "Too few seeds"),
    ],
)
def test_a_gain_counts_only_beyond_the_spread_of_the_seeds(alone, joint, finding):
    rows = [
        {"mode": "ferry", "is_dense": False, "rung": rung, "mae": mae}
        for rung in LADDER
        for mae in (joint if rung == "ka2m2" else alone)
    ]
    assert [row["finding"] for row in ladder_findings(rows)] == [finding]


@pytest.mark.parametrize(
    ("published", "wanted"),
    [
        (lambda counts: counts, [0, 11, 31, 149, 261]),
        (lambda counts: np.where(counts < 50, 25 * (counts > 0), counts), [0, 0, 25, 149, 261]),
        (lambda counts: np.where(counts < 50, 25 * (counts > 0), np.ceil(counts / 100) * 100), [0, 0, 25, 100, 300]),
    ],
)
def test_forecasts_are_counts_that_could_be_published(published, wanted):
    counts = published(np.random.default_rng(0).exponential(200, (2000, 1)).round())
    counting = Counting.fit(counts, np.zeros(1, int))
    assert counting.nearest(np.array([[0.2, 11, 30.6, 149, 261]]), np.zeros(1, int)).tolist() == [wanted]


@pytest.mark.parametrize(("name", "said"), [("graph_wavenet", "ka2m2"), ("ka2m2+weather", "no model")])
def test_a_candidate_that_cannot_forecast_demand_is_refused(name, said):
    with pytest.raises(ValidationError, match=said):
        Demand(candidates=[name])
