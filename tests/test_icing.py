"""Icing warnings, on a made-up winter in which ice comes three hours after rain on a frozen road."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from arterial.city.models import Icing
from arterial.report.page import write_report
from arterial.safety.cases import Cases
from arterial.safety.icing_forecasts import Desk
from arterial.safety.svm import Svm, tune
from arterial.safety.warners import LastState, Warner
from pipelines.icing_alerts import alert_icing
from tests.servers import webhook
from tests.towns import MONDAY, Town, grid, places, write_lines

SOURCES = '[[weather]]\npath = "w.csv"\nsites = "s.csv"\n'
QUICK = "[models.icing]\nmax_trees = 60\nmax_rows = 15000\nsearch_fits = 4\n"
TEST_FROM = "[evaluation]\ntest_from = 2024-02-14\n"
SITES = places("station_id", a=(0, 0), b=(1000, 0), c=(0, 1000), d=(500, 500), blind=(1000, 1000))
LIVE = "FROM icing_forecasts WHERE NOT is_backtest"


def winter(day_count=40, start=MONDAY, lag=3):
    """It ends with a shower on frozen roads."""
    random, hours, parts = np.random.default_rng(0), np.arange(day_count * 24), []
    temp = lfilter([1], [1, -0.95], random.normal(0, 0.8, len(hours))) - 2 * np.cos(hours / 12 * np.pi) - 1
    for station in SITES["station_id"]:
        road, rain = temp + random.normal(0, 0.2, len(hours)), random.random(len(hours)) < 0.06
        road[-8:], rain[-8:] = np.linspace(-3, -4, 8), np.arange(8) == 7
        is_icy = (np.roll(rain, lag) | np.roll(rain, lag + 1)) & (road < 0)
        own = {"station_id": station, "time": pd.Timestamp(start) + pd.to_timedelta(hours * 60 + 50, "min")}
        own |= {"road_temp_c": road, "air_temp_c": road + 1, "dew_point_c": road - 2, "precipitation_mm": rain * 1.0}
        parts.append(pd.DataFrame(own).assign(surface_state=np.where(is_icy, "ice", "dry")).round({"air_temp_c": 2}))
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(surface_state=rows["surface_state"].where(rows["station_id"] != "blind"))


def winter_town(folder, rows, more=QUICK + TEST_FROM, **files):
    town = Town(folder, learns=True)
    write_lines(folder / "roads.geojson", lines := grid(), bridge=["viaduct" if k == "e5-f5" else None for k in lines])
    town.using(SOURCES + more, w_csv=rows, s_csv=SITES, **files)
    assert [state.problem for state in town.build(until="link_icing") if state.problem] == []
    return town


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return winter_town(tmp_path_factory.mktemp("built"), winter())


def score(town, scenario, metric, model=None):
    which = f"model = '{model}'" if model else "is_champion"
    return town.one(
        f"""SELECT value FROM evaluations
        WHERE split = 'test' AND scenario = '{scenario}' AND metric = '{metric}' AND {which}"""
    )


def test_every_station_is_warned_of_the_hours_after_the_shower_with_a_sensor_or_without(built):
    assert built.sql(
        f"""SELECT station_id, bool_and(has_sensor), count(*), min(issued_at)::VARCHAR,
            list(is_warning ORDER BY slot) FILTER (hazard = 'ice' AND hours_ahead IN (3, 4, 6)),
            bool_and(slot = issued_at + to_hours(hours_ahead - 1) AND probability BETWEEN 0 AND 1)
        {LIVE} GROUP BY 1 ORDER BY 1"""
    ) == [(one, one != "blind", 12, "2024-02-24 00:00:00+02", [1, 1, 0], True) for one in sorted(SITES["station_id"])]


def test_the_scores_beat_persistence_and_are_those_of_the_published_forecasts(built):
    assert score(built, "ice: 3 h", "f1") > 0.6 > 0.3 > score(built, "ice: 3 h", "f1", "persistence")
    assert score(built, "ice: all", "brier") < score(built, "ice: all", "brier", "base_rate")
    assert score(built, "ice, no sensor: 3 h", "average_precision", "svm") > 0.15
    own = built.one(
        """SELECT avg(pow(probability - (surface_state = 'ice')::INT, 2)) FROM icing_forecasts JOIN weather
        USING (station_id, slot) WHERE hazard = 'ice' AND has_sensor"""
    )
    assert own == pytest.approx(score(built, "ice: all", "brier"))
    assert built.one("SELECT count(DISTINCT issued_at) FROM icing_forecasts WHERE is_backtest") == 10 * 24


@pytest.mark.slow
def test_nothing_issued_at_the_cut_off_sees_past_it(built, tmp_path):
    rows = winter()
    rows.loc[rows["time"] >= "2024-02-14", ["surface_state", "precipitation_mm"]] = "snow", 3
    other = winter_town(tmp_path, rows)
    for query in ("FROM evaluations WHERE split = 'validation'", "FROM icing_forecasts WHERE issued_at = '2024-02-14'"):
        assert other.sql(f"FROM ({query}) AS t SELECT t::VARCHAR ORDER BY 1") == (
            built.sql(f"FROM ({query}) AS t SELECT t::VARCHAR ORDER BY 1") or None
        )


@pytest.mark.slow
def test_a_new_hour_is_forecast_with_no_training_and_a_wrong_clock_is_ignored(built, tmp_path):
    shutil.copytree(built.folder, tmp_path, symlinks=True, dirs_exist_ok=True)
    rows = winter()
    later = rows[rows["time"] == rows["time"].max()].assign(time=pd.Timestamp("2024-02-24 00:50"))
    town = winter_town(tmp_path, pd.concat([rows, later, later[:1].assign(time=pd.Timestamp("2024-06-01"))]))
    assert town.sql(f"SELECT DISTINCT model_id, issued_at::VARCHAR {LIVE}") == [("icing-1", "2024-02-24 01:00:00+02")]
    assert town.one("SELECT count(DISTINCT issued_at) FROM icing_forecasts WHERE is_backtest") == 10 * 24 + 1


def test_links_take_their_stations_risk_and_bridges_are_marked(built):
    assert built.sql("SELECT DISTINCT link_id FROM link_icing WHERE is_bridge ORDER BY 1") == [("e5-f5",), ("e5-f5:r",)]
    hour = "slot = '2024-02-24 02:00' AND hazard = 'ice'"
    ((near, is_warning),) = built.sql(
        f"SELECT probability, is_warning FROM link_icing WHERE link_id = 'a0-b0' AND {hour}"
    )
    assert is_warning
    assert near == pytest.approx(built.one(f"SELECT probability {LIVE} AND station_id = 'a' AND {hour}"), abs=0.05)
    (queries,) = re.findall(r"```sql\n(.*?)```", (Path(__file__).parents[1] / "docs/icing.md").read_text(), re.S)
    assert all(built.sql(query) for query in queries.splitlines())


@pytest.mark.slow
def test_a_weather_forecast_counts_only_from_when_it_was_issued(tmp_path):
    """Here ice comes with the rain, so only a forecast can tell of it."""
    rows, more = winter(lag=0), '[[weather_forecasts]]\npath = "f.csv"\n' + QUICK + 'candidates = ["lightgbm"]\n'
    told = rows[["station_id", "time", "precipitation_mm"]]
    town = winter_town(tmp_path, rows, more, f_csv=told.assign(issued_at=told["time"] - pd.Timedelta(3, "h")))
    assert score(town, "ice: 2 h", "average_precision") > 0.7 > 0.3 > score(town, "ice: 4 h", "average_precision")


def test_with_no_labels_a_rule_warns_and_says_so_and_the_webhook_is_told_once(tmp_path):
    start = pd.Timestamp.now("Europe/Helsinki").floor("h", ambiguous=True).tz_convert("UTC") - pd.Timedelta(3, "D")
    rows = winter(3, start).drop(columns="surface_state")
    with webhook() as (url, received):
        for count in (72 - 1, 72):
            own = rows[rows["time"] < start + pd.Timedelta(count, "h")].assign(precipitation_mm=1, road_temp_c=-4.0)
            own["road_temp_c"] += np.arange(len(own)) % 2 / 10
            town = winter_town(tmp_path, own, f'[schedule]\nwebhook = "{url}"')
            assert alert_icing(town.city) == []
    assert town.sql("SELECT DISTINCT method, is_warning, is_backtest FROM icing_forecasts") == [("rule", True, False)]
    assert "no station reports its surface" in town.one("SELECT reason FROM models WHERE status = 'champion'")
    (message,) = received
    assert message["event"] == "icing_warning"
    assert re.fullmatch(r"Ice: a from \w+ \d\d:00 \(by rule\); b from .*", message["messages"][0])


def test_warnings_for_hours_that_are_over_are_not_sent(built):
    with webhook() as (url, received):
        city = built.city
        assert (
            alert_icing(city.model_copy(update={"schedule": city.schedule.model_copy(update={"webhook": url})})) == []
        )
    assert received == []


def test_the_report_shows_the_warnings_their_map_and_their_reliability(built, page):
    write_report(built.city, built.folder / "warehouse.duckdb")
    page.goto((built.folder / "report/index.html").as_uri())
    text = page.inner_text("#icing")
    assert all(one in text for one in ("5 of 5 stations have a warning", "Reliability: ice", "Bridge with a warning"))
    assert page.locator("#icing .sketch .dot.g2").count() == 5


def cases_of(truth, **columns):
    rows = np.arange(len(truth))
    return Cases(columns, {"ice": truth * 1.0}, rows * 0, rows * 3600, rows * 0 + 1, rows < 0)


@pytest.mark.parametrize("search", ["grid", "swarm", "genetic"])
def test_each_search_keeps_its_budget_and_finds_a_band_that_no_line_could(search):
    temp = np.random.default_rng(0).normal(0, 5, 400)
    cases = cases_of(np.abs(temp) < 1, air_temp_c=temp)
    tuned = tune(cases, "ice", Icing(search=search, search_fits=16))
    scores = Svm.fit(cases, "ice", tuned, 0).score(cases)
    assert (tuned.tried, tuned.score > 0.9) == (16, True)
    assert scores[np.abs(temp) < 0.7].min() > scores[np.abs(temp) > 2].max()


@pytest.mark.parametrize("cost", [0.5, 3, 9])
def test_the_threshold_follows_the_cost_of_a_miss_and_scores_are_calibrated(cost):
    random = np.random.default_rng(0)
    chance = 1 / (1 + np.exp(-(odds := random.normal(-1, 2, 20_000))))
    cases = cases_of(random.random(len(odds)) < chance)
    warner = Warner.calibrated("", "ice", LastState("ice"), 5 * odds + 3, cases, cost)
    assert warner.threshold == pytest.approx(1 / (1 + cost), abs=0.05)
    assert np.abs(warner.probability(cases, 5 * odds + 3) - chance).max() < 0.03


def test_the_rule_for_ice_does_not_raise_a_learned_forecast_and_warm_roads_have_no_risk():
    rule = Warner.by_rule("ice", 3)
    learned = Warner("lightgbm", "slippery", LastState("slippery"), np.tile([0, 0, -3.0], (7, 1)), 0.25)
    desk = Desk(*[{"ice": rule, "slippery": learned}] * 2)
    cases = cases_of(np.zeros(2), rule_ice=np.array([0.7, 0]), temp_c=np.array([-2, 25]))
    assert [list(one) for one in desk.probabilities(cases, has_sensor=False).values()] == [[0.0474, 0]] * 2


def test_a_fast_clock_and_dead_thermometers_cost_no_station_its_forecast(tmp_path):
    rows = winter(3)
    rows.loc[rows["station_id"] == "a", "time"] += pd.Timedelta(3, "h")
    rows.loc[rows["station_id"] == "b", ["air_temp_c", "road_temp_c", "surface_state"]] = None, None, "ice"
    town = winter_town(tmp_path, rows, "")
    assert town.one(f"SELECT count(DISTINCT station_id) {LIVE}") == len(SITES)
    assert town.one(f"SELECT bool_and(is_warning) {LIVE} AND station_id = 'b'")
