"""The feature store, repair and forecasts, from files to the warehouse."""

import shutil

import numpy as np
import pandas as pd
import pytest

from arterial.lake.store import Lake
from tests.towns import MONDAY, Town, drive, places, times
from tests.traffic import SITES, SLOTS_A_DAY, detector_town, readings, speeds

TEST_FROM = "[evaluation]\ntest_from = 2024-01-25\n"
WEATHER = '[[weather]]\npath = "weather.csv"\n'
CUT = 10 * SLOTS_A_DAY
VALUES = speeds(12)[:-10]
TRAINED = {"repair_model", "forecast_model", "monitored_links", "link_profiles"}


def with_weather(town, times_later=1):
    hours = np.arange(12 * 24)
    rain = (hours % 5) / 10 * np.where(hours >= 240, times_later, 1)
    return town.write(
        weather_csv=pd.DataFrame({"station_id": "w", "time": times(288, "1h", MONDAY), "precipitation_mm": rain})
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    town = with_weather(detector_town(Town(tmp_path_factory.mktemp("built"), learns=True), VALUES, WEATHER + TEST_FROM))
    assert [state.problem for state in town.build(report=True) if state.problem] == []
    return town


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path / "town", learns=True)


@pytest.fixture
def copy(built, tmp_path):
    town = Town(tmp_path / "copy", learns=True)
    shutil.copytree(built.folder, town.folder, symlinks=True, dirs_exist_ok=True)
    return town


def steps_of(computed):
    return {name for name, _ in computed}


def statuses(town):
    return town.sql("SELECT version, status FROM models WHERE task = 'forecast' ORDER BY 1")


def test_every_slot_has_a_speed_and_observations_are_untouched(built):
    assert built.one("SELECT count(DISTINCT (link_id, slot)) FROM link_speeds") == 12 * SLOTS_A_DAY * SITES
    kinds = built.sql(
        """SELECT method = 'observed', count(*), bool_and(o.speed_kmh = s.speed_kmh),
            count(*) FILTER (low_kmh <= s.speed_kmh AND s.speed_kmh <= high_kmh AND model_id = 'repair-1')
        FROM link_speeds AS s LEFT JOIN observed_speeds AS o USING (link_id, slot) GROUP BY 1 ORDER BY 1"""
    )
    seen = int(np.isfinite(VALUES).sum())
    gaps = 12 * SLOTS_A_DAY * SITES - seen
    assert kinds == [(False, gaps, None, gaps), (True, seen, True, 0)]


def test_forecasts_cover_the_test_period_and_the_hour_after_the_data(built):
    assert built.sql(
        """SELECT is_backtest, min(issued_at)::VARCHAR, max(issued_at)::VARCHAR,
            count(DISTINCT (link_id, issued_at, slot)),
            bool_and(slot = issued_at + to_minutes(minutes_ahead - 15) AND speed_kmh BETWEEN low_kmh AND high_kmh)
        FROM speed_forecasts JOIN models USING (model_id) WHERE status = 'champion' GROUP BY 1 ORDER BY 1"""
    ) == [
        (False, "2024-01-26 21:30:00+02", "2024-01-26 21:30:00+02", SITES * 4, True),
        (True, "2024-01-25 00:00:00+02", "2024-01-26 21:15:00+02", (len(VALUES) - CUT) * SITES * 4, True),
    ]
    own = built.one(
        """SELECT avg(abs(f.speed_kmh - o.speed_kmh)) FROM speed_forecasts AS f JOIN observed_speeds AS o
        USING (link_id, slot)"""
    )
    assert own == pytest.approx(built.one("SELECT test_mae FROM models WHERE task = 'forecast'"), rel=0.01)


def test_features_are_what_was_known(built):
    slot = 9 * SLOTS_A_DAY + 34  # 08:30 on a Wednesday
    site = int(np.flatnonzero(np.isfinite(VALUES[[slot - 1, slot - 12, slot - SLOTS_A_DAY]]).all(axis=0))[0])
    (found,) = built.sql(
        f"""SELECT lag_1_kmh, lag_12_kmh, yesterday_kmh, precipitation_mm, day_type, profile_kmh FROM link_features
        WHERE link_id = 's{site}' AND slot = '2024-01-24 08:30'"""
    )
    rain_at_seven = (9 * 24 + 7) % 5 / 10
    assert found[:5] == (*VALUES[[slot - 1, slot - 12, slot - SLOTS_A_DAY], site], rain_at_seven, "workday")
    assert found[5] == pytest.approx(np.nanmean(VALUES[34:slot:SLOTS_A_DAY, site][[0, 1, 2, 3, 4, 7, 8]]), rel=0.1)
    assert built.one(f"SELECT count(profile_kmh) FROM link_features WHERE day = '{MONDAY}'") == 0


@pytest.mark.slow
def test_nothing_fitted_or_issued_before_the_cut_off_sees_past_it(built, town):
    wild = np.vstack([VALUES[:CUT], VALUES[CUT:] / 100])  # a hundred times more would be rejected as too fast
    with_weather(detector_town(town, wild, WEATHER + TEST_FROM), 100).built()
    for query in (
        "FROM link_profiles",
        "FROM source_weights, monitored_links",
        "FROM evaluations WHERE split = 'validation'",
        "FROM link_features WHERE slot <= '2024-01-25'",
        "FROM speed_forecasts WHERE issued_at = '2024-01-25'",
        "FROM link_speeds WHERE day < '2024-01-24'",
    ):
        rows = built.sql(f"SELECT t::VARCHAR FROM ({query}) AS t ORDER BY 1")
        assert rows
        assert town.sql(f"SELECT t::VARCHAR FROM ({query}) AS t ORDER BY 1") == rows
    assert town.one("SELECT max(speed_kmh) FROM observed_speeds WHERE day >= '2024-01-25'") < 2


def test_new_data_is_predicted_and_not_trained_on(copy):
    later = np.vstack([VALUES, speeds(13)[len(VALUES) : -50]])
    more = pd.concat([readings(later), readings(later).tail(1).assign(site_id="s10")])
    computed = copy.write(speeds_csv=more).computed()
    assert not steps_of(computed) & (TRAINED - {"link_profiles"})
    assert {day for name, day in computed if name == "link_speeds"} == {"2024-01-25", "2024-01-26", "2024-01-27"}
    assert copy.sql("SELECT DISTINCT issued_at::VARCHAR FROM speed_forecasts WHERE NOT is_backtest") == [
        ("2024-01-27 11:30:00+02",)
    ]
    assert copy.sql("SELECT method FROM speeds_at('2024-01-27 08:00') WHERE link_id = 's10'") == [("profile",)]
    assert copy.one("SELECT count(*) FROM speeds_at('2024-01-27 08:07') WHERE method <> 'profile'") == SITES


@pytest.mark.slow
def test_a_champion_gives_way_only_to_a_better_model(copy):
    forecasts = copy.sql("SELECT t::VARCHAR FROM speed_forecasts AS t ORDER BY 1")
    Lake(copy.folder).request_training()
    assert steps_of(copy.computed()) >= TRAINED
    assert statuses(copy) == [(1, "champion"), (2, "rejected")]
    assert copy.sql("SELECT t::VARCHAR FROM speed_forecasts AS t ORDER BY 1") == forecasts

    detector_town(copy, VALUES, WEATHER + TEST_FROM, max_trees=90, max_rows=10_000).built()
    assert statuses(copy) == [(1, "retired"), (2, "rejected"), (3, "champion")]
    assert copy.sql("SELECT DISTINCT model_id FROM speed_forecasts") == [("forecast-3",)]


@pytest.mark.slow
def test_a_champion_that_has_seen_the_new_test_period_cannot_defend(copy):
    detector_town(copy, VALUES, WEATHER + TEST_FROM.replace("25", "23"), max_trees=1).built()
    assert statuses(copy) == [(1, "retired"), (2, "champion")]


@pytest.mark.slow
def test_data_that_was_mostly_corrected_is_learned_anew(copy):
    before = copy.one("SELECT avg(speed_kmh) FROM link_profiles")
    assert steps_of(copy.write(speeds_csv=readings(VALUES / 2)).computed()) >= TRAINED
    assert copy.one("SELECT avg(speed_kmh) FROM link_profiles") == pytest.approx(before / 2, rel=0.01)
    assert copy.one("SELECT avg(speed_kmh) FROM speed_forecasts") == pytest.approx(before / 2, rel=0.15)


@pytest.mark.slow
def test_days_older_than_the_history_keep_their_estimates(town):
    detector_town(town, VALUES, "[models]\nhistory_days = 3", ()).built()
    Lake(town.folder).request_training()
    assert len({day for name, day in town.computed() if name == "link_speeds"}) == 3


@pytest.mark.slow
def test_forgotten_days_leave_the_models_too(copy, cli):
    assert cli("forget", copy.folder, "--from", "2024-01-26", "--to", "2024-01-26", "--yes").exit_code == 0
    assert statuses(copy) == [(1, "retired"), (2, "champion")]
    assert copy.one("SELECT max(issued_at)::VARCHAR FROM speed_forecasts") == "2024-01-26 00:00:00+02"
    assert len(list(copy.folder.glob(".arterial/data/forecast_model/*"))) == 1


def test_the_report_says_whether_each_model_is_worth_having(built, page):
    page.goto((built.folder / "report/index.html").as_uri())
    for task, scenario in (("repair", "Gap up to 15 min"), ("forecast", "60 min")):
        mae = built.one(f"SELECT test_mae FROM models WHERE task = '{task}'")
        assert f"The model is worth having. It is off by {mae:.2f} km/h" in page.inner_text(f"#{task} .verdict")
        assert scenario in page.inner_text(f"#{task}")
        assert page.locator(f"#{task} path.band").count() == 2


def test_with_too_little_data_a_baseline_says_so(town):
    detector_town(town, speeds(2)).build(report=True)
    assert town.sql("SELECT DISTINCT reason FROM models") == [
        ("It is a baseline, because a model needs data on 4 days.",)
    ]
    assert (
        town.one("SELECT count(*) FROM link_speeds WHERE method = 'observed' OR low_kmh < high_kmh") == 2 * 96 * SITES
    )
    assert "a model needs data on 4 days" in (town.folder / "report/index.html").read_text()
    assert steps_of(town.write(speeds_csv=readings(speeds(3))).computed()) >= TRAINED


def test_a_sparse_city_has_profiles_only(town):
    town.put("a.csv", pd.concat([drive(kmh=36), drive(((50, 1000), (950, 1000)), kmh=18, vehicle="B")])).built()
    assert town.sql("SELECT DISTINCT status FROM models WHERE task IN ('repair', 'forecast')") == [("skipped",)]
    assert town.one("SELECT count(*) FROM link_profiles WHERE low_kmh < speed_kmh AND speed_kmh < high_kmh") == 120 * 48
    found = town.sql(
        """SELECT method, speed_kmh FROM link_profiles WHERE day_type = 'workday' AND hour = 8
        AND link_id IN ('b0-c0', 'b5-c5', 'c2-c3') ORDER BY link_id"""
    )
    (_, fast), (_, slow), (_, between) = found
    assert [method for method, _ in found] == ["link", "link", "borrowed"]
    assert 18 <= slow < between < fast <= 36


@pytest.mark.slow
def test_the_steadier_source_counts_for_more(town):
    random, slots = np.random.default_rng(0), times(140)
    trips = [
        drive(((210, 0), (790, 0)), random.choice([25, 35]), start=str(slot), vehicle=f"v{number}")
        for number, slot in enumerate(slots)
    ]
    loops = pd.DataFrame({"site_id": "d", "time": slots, "speed_kmh": random.normal(50, 1, 140).round(1)})
    more = '[[detectors]]\npath = "loops.csv"\nsites = { path = "sites.csv" }'
    town.settle(more=more).put("a.csv", pd.concat(trips))
    town.write(loops_csv=loops, sites_csv=places(d=(500, 0)).assign(link_id="c0-d0")).built()
    merged = "SELECT avg(speed_kmh) FROM link_speeds WHERE method = 'observed' AND link_id = "
    assert 48 < town.one(f"{merged} 'c0-d0'") < 49.9
    assert town.one(f"{merged} 'b0-c0'") == pytest.approx(30, abs=2)
    assert town.sql(
        "SELECT neighbour_id, weight FROM link_graphs WHERE graph = 'downstream' AND link_id = 'b0-c0'"
    ) == [
        ("c0-d0", 1),
        ("d0-e0", 0.5),
    ]


def test_stations_have_features_too(town):
    counts = pd.DataFrame({"mode": "bus", "station_id": "a", "time": times(72, "1h", MONDAY), "boardings": range(72)})
    counts = pd.concat([counts, counts[48:].assign(mode="tram")])
    town.using('[[ridership]]\npath = "taps.csv"\nabsent = "missing"', roads=False, taps_csv=counts).built()
    assert town.sql(
        """SELECT mode, lag_1_boardings, yesterday_boardings, profile_boardings IS NULL FROM station_features
        WHERE slot = '2024-01-17 10:00' ORDER BY 1"""
    ) == [("bus", 57, 34, False), ("tram", 57, None, True)]
    assert town.one("SELECT count(*) FROM station_features") == 96


@pytest.mark.slow
def test_a_wrong_clock_moves_neither_the_test_period_nor_the_forecast(town):
    strays = pd.DataFrame(
        {
            "time": ["2024-01-26 23:45", *times(3, "2D", "2024-02-20").strftime("%F %R")],
            "site_id": "s1",
            "speed_kmh": 50,
        }
    )
    rows = readings(VALUES).assign(time=lambda rows: rows["time"].dt.strftime("%F %R"))
    detector_town(town, VALUES, candidates=()).write(speeds_csv=pd.concat([rows, strays])).built()
    assert town.sql("SELECT DISTINCT test_from::VARCHAR FROM models") == [("2024-01-25 00:00:00+02",)]
    assert town.sql("SELECT is_backtest, max(issued_at)::VARCHAR FROM speed_forecasts GROUP BY 1 ORDER BY 1") == [
        (False, "2024-01-26 21:30:00+02"),
        (True, "2024-01-26 21:15:00+02"),
    ]


@pytest.mark.slow
def test_a_test_period_of_one_slot_gives_no_verdict_and_grows_with_the_data(town):
    detector_town(town, VALUES[: CUT + 1], TEST_FROM, ()).build(report=True)
    assert "The test period has too little data so far" in (town.folder / "report/index.html").read_text()
    assert not steps_of(town.write(speeds_csv=readings(VALUES)).computed()) & TRAINED
    assert town.sql("SELECT count(*), count(DISTINCT (link_id, issued_at, slot)) FROM speed_forecasts") == [
        ((len(VALUES) - CUT + 1) * SITES * 4,) * 2
    ]


@pytest.mark.slow
def test_the_test_period_does_not_choose_the_monitored_links_and_unseen_hours_get_wide_intervals(town):
    values = np.where(np.arange(len(VALUES))[:, None] % SLOTS_A_DAY < 40, np.nan, VALUES)
    values[:CUT, 0] = np.nan
    detector_town(town, values, "[models]\nmonitored_share = 0.05", ()).built()
    assert town.one("SELECT count(*) FROM monitored_links") == SITES - 1
    unseen, seen = town.one(
        "SELECT [avg(high_kmh - low_kmh) FILTER (hour = 5), avg(high_kmh - low_kmh) FILTER (hour = 15)] "
        "FROM link_speeds"
    )
    assert unseen > 2 * seen


@pytest.mark.slow
def test_a_champion_goes_when_it_is_no_longer_a_candidate_and_is_refitted_when_it_stays(copy):
    detector_town(copy, VALUES, WEATHER, max_trees=1).built()
    assert copy.sql("SELECT model_id, learned_to::VARCHAR FROM models WHERE status = 'champion' ORDER BY 1") == [
        (f"{task}-1", "2024-01-26 21:30:00+02") for task in ("forecast", "repair")
    ]
    detector_town(copy, VALUES, WEATHER, ()).built()
    assert copy.one("SELECT bool_and(is_baseline) FROM evaluations")
    assert statuses(copy)[0] == (1, "retired")


@pytest.mark.slow
def test_a_new_source_of_speeds_is_trained_on(town):
    detector_town(town, VALUES, candidates=()).built()
    more = readings(VALUES[: 4 * SLOTS_A_DAY, :1]).assign(site_id="other")
    detector_town(town, VALUES, '[[detectors]]\npath = "more.csv"', ()).write(more_csv=more).built()
    assert town.one("SELECT count(DISTINCT link_id) FROM link_speeds") == SITES + 1
