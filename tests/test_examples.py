"""The examples' settings over a part of the real files."""

from pathlib import Path

import pytest

from tests.towns import ask

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(real_data, tmp_path, cli, monkeypatch):
    def run(name, pattern, fewer, day):
        monkeypatch.setenv("ARTERIAL_DATA", str(real_data))
        (tmp_path / "city.toml").write_text((EXAMPLES / name / "city.toml").read_text().replace(pattern, fewer))
        assert cli("run", tmp_path, "--from", day, "--to", day, "--until", "observed_speeds").exit_code == 0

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
