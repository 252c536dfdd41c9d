"""Demand, from files to the warehouse and the report."""

import re
import shutil
from pathlib import Path

import h3
import numpy as np
import pandas as pd
import pytest

from arterial.lake.catalogue import open_warehouse
from arterial.report.demand import demand_details
from tests.riders import BUS, FERRY, MODES, TRAM, boardings, counted, rider_town
from tests.towns import HELSINKI, Town, drive

DAYS, CUT = 28, 24 * 24
COUNTS = boardings(DAYS + 1)[:-30]
SETTINGS = "ladder_steps = 3\nladder_seeds = {}\n[evaluation]\ntest_from = 2024-02-08\n"
LIVE = "FROM demand_forecasts WHERE NOT is_backtest"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    town = rider_town(Town(tmp_path_factory.mktemp("built"), learns=True), COUNTS, SETTINGS.format(2))
    assert [state.problem for state in town.build(report=True) if state.problem] == []
    return town


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path / "town", learns=True)


@pytest.fixture
def copy(built, town):
    shutil.copytree(built.folder, town.folder, symlinks=True, dirs_exist_ok=True)
    return town


def test_forecasts_cover_the_test_period_and_the_day_after_the_data(built):
    assert built.sql(
        """SELECT is_backtest, min(issued_at)::VARCHAR, max(issued_at)::VARCHAR,
            count(DISTINCT (mode, station_id, issued_at, slot)), max(minutes_ahead),
            bool_and(slot = issued_at + to_minutes(minutes_ahead - 60)),
            bool_and(0 <= low AND low <= boardings AND boardings <= high AND mean_boardings >= 0)
        FROM demand_forecasts JOIN models USING (model_id) WHERE status = 'champion' GROUP BY 1 ORDER BY 1"""
    ) == [
        (False, "2024-02-11 18:00:00+02", "2024-02-11 18:00:00+02", len(MODES) * 24, 1440, True, True),
        (True, "2024-02-08 00:00:00+02", "2024-02-11 17:00:00+02", 90 * len(MODES) * 24, 1440, True, True),
    ]


def test_the_scores_are_those_of_the_published_forecasts(built):
    own, covered = built.sql(
        """SELECT avg(abs(f.boardings - d.boardings)), avg((d.boardings BETWEEN low AND high)::INT)
        FROM demand_forecasts AS f JOIN station_demand AS d USING (mode, station_id, slot)
        WHERE mode = 'bus' AND minutes_ahead = 60"""
    )[0]
    tested = "FROM evaluations WHERE split = 'test' AND scenario = 'bus: next slot' AND metric = 'mae'"
    assert own == pytest.approx(built.one(f"SELECT value {tested} AND is_champion"), rel=1e-3)
    assert own < 0.7 * built.one(f"SELECT min(value) {tested} AND is_baseline")
    assert 0.6 < covered < 0.95
    assert {"lightgbm", "ka2m2+features+graph"} < {name for (name,) in built.sql(f"SELECT model {tested}")}


def test_a_mode_that_is_closed_at_night_is_forecast_as_empty(built):
    night, day = built.sql(
        f"""SELECT avg(boardings) FILTER (hour(slot) < 5), avg(boardings) FILTER (hour(slot) = 8)
        {LIVE} AND mode = 'ferry'"""
    )[0]
    assert night < 1 < 30 < day


@pytest.mark.slow
def test_nothing_issued_at_the_cut_off_sees_past_it(built, town):
    rider_town(town, np.vstack([COUNTS[:CUT], COUNTS[CUT:] * 7]), SETTINGS.format(0)).built()
    for query in (
        "FROM evaluations WHERE split = 'validation'",
        "FROM demand_forecasts WHERE issued_at = '2024-02-08'",
    ):
        rows = built.sql(f"SELECT t::VARCHAR FROM ({query}) AS t ORDER BY 1")
        assert rows
        assert town.sql(f"SELECT t::VARCHAR FROM ({query}) AS t ORDER BY 1") == rows


def test_a_new_day_a_new_station_and_a_new_mode_are_forecast_with_no_training(copy):
    later = counted(boardings(DAYS + 1))
    latest = later[(later["time"] >= "2024-02-12") & (later["station_id"] == "b6")]
    copy.write(counts_csv=pd.concat([later, latest.assign(station_id="new"), latest.assign(mode="bike")]))
    assert {name for name, _ in copy.computed()} & {"demand_model", "demand_ladder", "demand_forecasts"} == {
        "demand_forecasts"
    }
    found = copy.sql(
        f"""SELECT min(issued_at)::VARCHAR, sum(mean_boardings), arg_max(hour(slot), boardings) IN (8, 17)
        {LIVE} AND station_id IN ('b6', 'new') GROUP BY mode, station_id"""
    )
    assert found == [("2024-02-13 00:00:00+02", pytest.approx(latest["boardings"].sum(), rel=0.4), True)] * 3
    assert copy.one("SELECT count(DISTINCT issued_at) FROM demand_forecasts WHERE is_backtest") == 5 * 24


@pytest.mark.slow
def test_a_feed_that_stops_is_no_collapse_in_demand(copy):
    counts = boardings(DAYS + 1)
    counts[len(COUNTS) :, TRAM] = np.nan
    copy.write(counts_csv=counted(counts)).built()
    usual = np.nansum(counts[24:96, TRAM]) / 3
    assert copy.one(f"SELECT sum(mean_boardings) {LIVE} AND mode = 'tram'") == pytest.approx(usual, rel=0.4)


def test_the_ladder_has_every_rung_seed_and_mode(built):
    assert built.sql(
        "SELECT mode, is_dense, count(DISTINCT (rung, seed)), min(mae) > 0 FROM demand_ladder GROUP BY 1, 2 ORDER BY 1"
    ) == [("bus", True, 12, True), ("ferry", False, 12, True), ("tram", False, 12, True)]


def test_the_report_shows_demand(built, page):
    page.goto((built.folder / "report/index.html").as_uri())
    text, busiest = page.inner_text("#demand"), f"SELECT round(sum(mean_boardings))::INT {LIVE} AND station_id = 't14'"
    for wanted in (
        "Does one mode help another?",
        "ferry: quiet stations",
        "tram: busy stations",
        "bus, b11: next slot",
    ):
        assert wanted in text
    assert f"t14\ttram\t{built.one(busiest):,}" in text
    assert page.locator("#demand figure").count() == 7


@pytest.mark.slow
def test_two_days_get_a_labelled_baseline(town):
    rider_town(town, np.where(BUS | FERRY, COUNTS[:48], np.nan)).build(report=True)
    ((model, reason),) = town.sql("SELECT model, reason FROM models")
    assert model in ("seasonal_mean", "last_week")
    assert "needs" in reason
    assert town.one(f"SELECT count(*) {LIVE}") == 12 * 24
    assert reason in (town.folder / "report/index.html").read_text()


def test_taxis_are_a_mode_whose_stations_are_cells(town):
    """One cab leaves the same corner every hour. The report may not give that away."""
    starts = pd.date_range("2024-01-15", periods=72, freq="h").delete(50)
    rides = [drive(start=start, trip_id=f"ride-{number}") for number, start in enumerate(starts)]
    town.put("rides.csv", pd.concat(rides)).build(until="demand_forecasts")
    lon, lat = HELSINKI.to_degrees(50, 0)
    ((cell, count, mean),) = town.sql("SELECT station_id, count(*), avg(boardings) FROM taxi_demand GROUP BY 1")
    assert cell == h3.latlng_to_cell(lat, lon, h3.get_resolution(cell))
    assert (count, mean) == (71 - 20 - 1, 1)  # not before the 20th pick-up, the silent hour, or the unfinished one
    assert town.sql(f"SELECT DISTINCT mode, station_id, boardings {LIVE}") == [("taxi", cell, 1)]
    with open_warehouse(town.city) as db:
        assert demand_details(db)["tomorrow"] == []


def test_the_manuals_queries_run(built):
    (queries,) = re.findall(r"```sql\n(.*?)```", (Path(__file__).parents[1] / "docs/demand.md").read_text(), re.S)
    assert [len(built.sql(query)) for query in queries.splitlines()] == [len(MODES), BUS.sum() * 24]


def baseline_town(town, rows):
    return rider_town(town, COUNTS, "candidates = []\nladder_seeds = 0").write(counts_csv=rows).built()


def test_a_weekend_service_is_empty_on_wednesday_and_one_that_ended_has_no_forecast(town):
    counts = boardings(44)
    counts[np.ix_(np.arange(len(counts)) // 24 % 7 < 5, TRAM)], counts[7 * 24 :, FERRY] = np.nan, np.nan
    totals = dict(baseline_town(town, counted(counts)).sql(f"SELECT mode, sum(boardings) {LIVE} GROUP BY 1"))
    assert totals.keys() == {"bus", "tram"}
    assert totals["tram"] < 0.01 * totals["bus"]


def test_stray_rows_move_neither_the_origin_nor_the_guard_against_an_unfinished_slot(town):
    hourly = counted(np.where(BUS, COUNTS[: 8 * 24 + 9], np.nan))
    halves = pd.concat([hourly, hourly.assign(time=hourly["time"] + pd.Timedelta("30min"))[: -BUS.sum()]])
    strays = hourly[:3].assign(
        mode=["bus", "bus", "new"], time=pd.to_datetime(["2024-01-24", "2025-01-01", "2025-06-01"])
    )
    baseline_town(town, pd.concat([halves, strays.assign(time=strays["time"] + pd.Timedelta("23h"))]))
    assert town.sql(f"SELECT DISTINCT mode, issued_at::VARCHAR {LIVE}") == [("bus", "2024-01-23 09:00:00+02")]
    assert town.sql("SELECT DISTINCT cut_slot::VARCHAR FROM station_attributes WHERE mode = 'bus'") == [
        ("2024-01-23 08:00:00+02",)
    ]


def test_intervals_and_means_are_sane_after_a_few_days_of_validation(built):
    assert built.sql(
        """SELECT max(high) < 3 * (SELECT max(boardings) FROM station_demand),
            bool_and(mean_boardings BETWEEN boardings - 1 AND high + 1) FROM demand_forecasts"""
    ) == [(True, True)]
