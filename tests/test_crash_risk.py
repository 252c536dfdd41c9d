"""Crash risk, in a town whose avenue has five times the crashes, and whose rain doubles them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from arterial.report.page import write_report
from arterial.safety.shrinkage import Belief
from tests.towns import BLOCK_M, HELSINKI, Town, grid, write_lines

SIZE, HOURS = 9, pd.date_range("2023-01-01", "2023-12-31 23:00", freq="h", tz="UTC")
SOURCES = '[[crashes]]\npath = "c.csv"\n[[weather]]\npath = "w.csv"\n'
QUICK = "[models.embeddings]\nwalks = 1\nwidth = 16\nmax_steps = 1\n[models.crashes]\nmax_trees = 40\nmax_steps = 30\n"
TEST_FROM = "[evaluation]\ntest_from = 2023-10-01\n"
# It rains more by day, when there are more crashes anyway.
IS_DAY = (HOURS.hour >= 6) & (HOURS.hour < 18)
IS_WET = np.random.default_rng(0).random(len(HOURS)) < np.where(IS_DAY, 0.3, 0.05)
WEATHER = pd.DataFrame({"station_id": "w", "time": HOURS, "precipitation_mm": IS_WET * 2})


def crashes(count=2500, seed=1):
    """The avenue is row 4. The junction c2 is a black spot, and crashes at g6 are fatal."""
    random, (column, row) = np.random.default_rng(seed), np.reshape(np.mgrid[1 : 2 * SIZE - 2, 1 : SIZE - 1], (2, -1))
    is_spot, is_deadly = (column == 4) & (row == 2), (column == 12) & (row == 6)
    weight, rate = np.where(row == 4, 5, 1) + 11 * is_spot + 5 * is_deadly, np.where(IS_DAY, 4, 1) * (1 + IS_WET)
    at, hour = (random.choice(len(one), count, p=one / one.sum()) for one in (weight, rate))
    lon, lat = HELSINKI.to_degrees(column[at] * BLOCK_M / 2, row[at] * BLOCK_M)
    time = HOURS[hour] + pd.to_timedelta(random.integers(1, 3600, count), "s")
    return pd.DataFrame({"time": time, "lon": lon, "lat": lat, "severity": np.where(is_deadly[at], "fatal", "damage")})


def crash_town(folder, rows, more=TEST_FROM):
    town, lines = Town(folder, learns=True), grid(SIZE)
    classes = ["primary" if re.fullmatch(r".4-.4", name) else "residential" for name in lines]
    write_lines(folder / "roads.geojson", lines, road_class=classes, name=[f"Row {name[1]}" for name in lines])
    town.using(SOURCES + QUICK + more, c_csv=rows, w_csv=WEATHER[: len(WEATHER) if len(rows) > 100 else 48])
    states = town.build(until="crash_risk") + town.build(until="crash_weather")
    assert [state.problem for state in states if state.problem] == []
    return town


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return crash_town(tmp_path_factory.mktemp("built"), crashes())


def junction(town, column, row, wanted):
    lon, lat = HELSINKI.to_degrees(column * BLOCK_M, row * BLOCK_M)
    return town.sql(f"SELECT {wanted} FROM junction_risk ORDER BY abs(lon - {lon}) + abs(lat - {lat}) LIMIT 1")[0]


def test_every_link_has_a_rate_within_its_interval_and_they_add_up_to_the_city(built):
    assert built.sql(
        """SELECT count(*), count(DISTINCT rank), sum(expected_crashes_per_year),
            bool_and(0 <= low AND low <= expected_crashes_per_year AND expected_crashes_per_year <= high)
        FROM crash_risk"""
    ) == [(288, 288, pytest.approx(2500, rel=0.05), True)]
    assert built.one(
        """SELECT max(abs(parts / expected_crashes_per_year - 1)) FROM crash_risk JOIN (
            SELECT link_id, sum(expected_crashes_per_year) AS parts FROM crash_risk_by_hour GROUP BY 1
        ) USING (link_id)"""
    ) == pytest.approx(0, abs=1e-9)


def test_severity_ranks_the_deadly_junction_first_and_each_has_its_reason(built):
    assert junction(built, 6, 6, "rank") == (1,)
    assert junction(built, 2, 2, "expected_crashes_per_year > 120, factor_own_crashes > 3") == (True, True)
    avenue, side = (junction(built, 5, row, "factor_road_design * factor_nearby_crashes")[0] for row in (4, 7))
    assert avenue > 1.2 * side


def test_the_model_beats_each_links_own_history(built):
    tested = "FROM evaluations WHERE task = 'crash_risk' AND split = 'test' AND metric = 'poisson_deviance'"
    assert built.one(f"SELECT value {tested} AND is_champion") < built.one(
        f"SELECT min(value) {tested} AND is_baseline"
    )
    assert {"lightgbm", "fused", "blend"} < {name for (name,) in built.sql(f"SELECT model {tested}")}


def test_rains_effect_is_found_after_allowing_for_the_hour(built):
    """Taken as they come, wet hours have nearly three times the crashes."""
    ((low, ratio, high),) = built.sql("SELECT low, rate_ratio, high FROM crash_weather WHERE weather = 'rain'")
    assert 1.7 < low < min(ratio, 2) <= max(ratio, 2) < high < 2.3
    assert built.sql("SELECT rate_ratio, hour_count FROM crash_weather WHERE weather = 'snow'") == [(None, 0)]
    day, night = (
        built.one(f"SELECT avg(relative_rate) FROM crash_patterns WHERE hour = {hour} AND weather = 'dry'")
        for hour in (12, 3)
    )
    assert day / night == pytest.approx(4, rel=0.35)


@pytest.mark.slow
def test_nothing_is_learned_from_the_test_period(built, tmp_path):
    rows = crashes()
    rows.loc[rows["time"] >= "2023-10-01", ["lon", "lat"]] = HELSINKI.to_degrees(200, 200)
    other = crash_town(tmp_path, rows)
    for table in ("crash_risk", "crash_patterns"):
        assert other.sql(f"FROM {table} ORDER BY ALL") == built.sql(f"FROM {table} ORDER BY ALL")


@pytest.mark.slow
def test_a_few_dated_crashes_a_lost_year_and_a_wrong_date_give_a_labelled_baseline(tmp_path):
    days = [*pd.date_range("2021-01-01", periods=15, freq="2D"), *pd.date_range("2023-01-01", periods=15, freq="2D")]
    town = crash_town(tmp_path, crashes(31).assign(time=[*days, pd.Timestamp("2003-01-01")]), "")
    assert town.one("SELECT sum(expected_crashes_per_year) FROM crash_risk") == pytest.approx(30 / 58 * 365.25)
    assert "own history" in town.one("SELECT reason FROM models WHERE task = 'crash_risk'")
    assert town.one("SELECT max(relative_rate) / min(relative_rate) FROM crash_patterns") < 1.5


def test_the_report_has_the_lists_the_map_and_the_caveat(built, page):
    write_report(built.city, built.folder / "warehouse.duckdb")
    page.goto((built.folder / "report/index.html").as_uri())
    text = page.inner_text("#crash-risk")
    assert all(
        one in text for one in ("associations, not causes", "its own crashes", "The junctions to look at", "Rain")
    )
    assert page.locator("#crash-risk .sketch .dot").count() == 30
    (queries,) = re.findall(r"```sql\n(.*?)```", (Path(__file__).parents[1] / "docs/crash-risk.md").read_text(), re.S)
    assert all(built.sql(query) for query in queries.splitlines())


@pytest.mark.parametrize("shape", [0.7, 5])
def test_intervals_hold_four_true_rates_in_five(shape):
    random = np.random.default_rng(0)
    prior = random.lognormal(0.5, 1, 20_000)
    rates = prior * random.gamma(shape, 1 / shape, len(prior))
    belief = Belief.shrunk(random.poisson(rates), prior)
    low, high = belief.interval()
    assert np.mean((low <= rates) & (rates <= high)) == pytest.approx(0.8, abs=0.025)
    assert belief.held(random.poisson(rates)).mean() == pytest.approx(0.8, abs=0.025)
    assert belief.drift(random.poisson(rates * random.gamma(10, 0.1, len(rates)))) == pytest.approx(0.1, abs=0.051)


@pytest.mark.slow
def test_crashes_that_are_dated_by_year_cover_their_years_even_on_a_single_road(town):
    write_lines(town.folder / "roads.geojson", {"only": [(0, 0), (1000, 0)]})
    lon, lat = HELSINKI.to_degrees(np.linspace(10, 990, 150), np.zeros(150))
    rows = pd.DataFrame({"time": np.repeat(["2021-01-01", "2022-01-01", "2023-01-01"], 50), "lon": lon, "lat": lat})
    town.using('[[crashes]]\npath = "c.csv"\n[evaluation]\ntest_from = 2023-01-01\n' + QUICK, c_csv=rows).build(
        report=True
    )
    assert town.one("SELECT sum(expected_crashes_per_year) FROM crash_risk") == pytest.approx(50, rel=0.01)
