"""The examples' settings over a part of the real files."""

from pathlib import Path

import pytest

from tests.towns import ask

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(real_data, tmp_path, cli, monkeypatch):
    def run(name, pattern, fewer, day, until="observed_speeds"):
        monkeypatch.setenv("ARTERIAL_DATA", str(real_data))
        (tmp_path / "city.toml").write_text((EXAMPLES / name / "city.toml").read_text().replace(pattern, fewer))
        assert cli("run", tmp_path, "--from", day, "--to", day, "--until", until).exit_code == 0

    return run


def mean_kmh(folder, where):
    return ask(
        folder,
        f"SELECT sum(driven_m) / sum(driven_s) * 3.6 FROM observed_speeds JOIN links USING (link_id) WHERE {where}",
    )[0][0]


def test_san_francisco_is_slower_at_rush_hour(run_example, tmp_path):
    run_example("san-francisco", "new_*", "new_a*", "2008-05-21")
    assert 15 < mean_kmh(tmp_path, "hour(slot) IN (8, 17)") < 0.85 * mean_kmh(tmp_path, "hour(slot) < 6")


def test_portos_motorways_are_faster_than_its_streets(run_example, tmp_path):
    run_example("porto", "*.csv.gz", "train*", "2013-07-01")
    assert mean_kmh(tmp_path, "road_class = 'motorway'") > 60 > 30 > mean_kmh(tmp_path, "road_class = 'residential'")


def test_aarhus_has_no_stale_speeds(run_example, tmp_path):
    run_example("aarhus", "speeds-*", "speeds-2014-09*", "2014-09-03")
    assert ask(tmp_path, "SELECT count(*) FROM detector_readings WHERE vehicle_count = 0 AND speed_kmh > 0") == [(0,)]
    assert mean_kmh(tmp_path, "hour(slot) IN (7, 8)") < 0.85 * mean_kmh(tmp_path, "hour(slot) < 5")


def test_los_angeles_has_every_loop_in_every_slot_of_its_features(run_example, tmp_path):
    run_example("los-angeles", "", "", "2012-03-02", "link_features")
    assert ask(tmp_path, "SELECT count(*) FROM link_features") == [(207 * 288,)]
    assert mean_kmh(tmp_path, "hour(slot) = 17") < 0.85 * mean_kmh(tmp_path, "hour(slot) < 5")


def test_lithuanias_icy_roads_are_cold(run_example, tmp_path):
    run_example("lithuania", "LOGS/*", "LOGS/EIW_2021120[1-4]*", "2021-12-01", "weather")
    assert ask(tmp_path, "SELECT count(*) > 50, median(road_temp_c) < 0 FROM weather WHERE surface_state = 'ice'") == [
        (True, True)
    ]


def test_porto_alegres_buses_have_times_at_every_stop(run_example, tmp_path):
    run_example("porto-alegre", "", "", "2019-05-13", "transit_stops")
    query = (
        "SELECT count(departure_s), round(avg(is_interpolated::INT), 2) FROM transit_stop_times WHERE feed = 'poa_eptc'"
    )
    assert ask(tmp_path, query) == [(130_019, 0.96)]


@pytest.mark.parametrize(("pattern", "status"), [("", 0), ("ti_region <> 'All - NSW' AND ", 1)])
def test_sydneys_total_must_be_left_out(real_data, tmp_path, cli, monkeypatch, pattern, status):
    monkeypatch.setenv("ARTERIAL_DATA", str(real_data))
    (tmp_path / "city.toml").write_text((EXAMPLES / "sydney/city.toml").read_text().replace(pattern, ""))
    result = cli("check", tmp_path)
    assert (result.exit_code, "'All - NSW' is the sum" in " ".join(result.output.split())) == (status, bool(status))
