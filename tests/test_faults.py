"""Guarantee 4: whatever happens to a run, a reader sees whole results, and the next run finishes the job."""

import resource
import time

import duckdb
import pytest

from arterial.lake.store import Lake
from arterial.lake.tidying import tidy
from arterial.sources.index import stored_raw_files
from pipelines.home import open_history
from tests import faults
from tests.towns import Town, a_days_work, arterial

DAYS = ["2024-01-15", "2024-01-16", "2024-01-17"]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """A town after its first day and after all three: the final tables, and every right version of each day."""
    town = Town(tmp_path_factory.mktemp("undisturbed"))
    town.put_days(DAYS[0]).build()
    sums = faults.day_sums(town.folder)
    town.put_days(*DAYS).build()
    return town, sums | faults.day_sums(town.folder)


@pytest.mark.slow
def test_runs_that_are_killed_and_then_two_at_once(outcomes, tmp_path):
    town = faults.begun(outcomes[0], tmp_path / "town", DAYS)
    with faults.analyst(town.folder, outcomes[1]):
        assert sum(faults.kill_at_a_write(town.folder, seed, 12) for seed in range(3)) >= 2
        assert [run.wait() for run in [faults.start_run(town.folder), faults.start_run(town.folder)]] == [0, 0]
    assert town.tables() == outcomes[0].tables()
    with open_history(town.city) as history:
        assert all(run.is_finished for run in history.get_runs())


@pytest.mark.slow
def test_a_full_disk(outcomes, tmp_path):
    with faults.small_disk(tmp_path / "disk", 40) as disk:
        town = faults.begun(outcomes[0], (disk or tmp_path) / "town", DAYS)
        with faults.analyst(town.folder, outcomes[1]):
            if disk:
                result = faults.run_with_room(town.folder, 1_200_000)
                assert "the disk is full" in result.stderr
            else:  # writes fail in the same places under a limit on the size of a file
                result = arterial(
                    "run", town.folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000,) * 2)
                )
            assert (result.returncode, "Traceback" in result.stderr) == (1, False)
            assert town.problems() == []
        assert town.tables() == outcomes[0].tables()


def tidied(town, hours_later, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time(): now + hours_later * 3600)  # noqa: B008
        return tidy(town.city, Lake(town.folder), stored_raw_files(Lake(town.folder)))


def test_replaced_files_stay_for_the_grace_period_and_then_go(town, monkeypatch):
    town.put("a.csv", a_days_work(DAYS[0])).build()
    with duckdb.connect((town.folder / "warehouse.duckdb").resolve(), read_only=True) as notebook:
        town.put("a.csv", a_days_work(DAYS[0], vehicles=1)).build()
        before = town.tables()
        tidied(town, 23, monkeypatch)
        assert notebook.execute("SELECT count(DISTINCT trip_id) FROM trips").fetchone() == (7,)
    tidied(town, 25, monkeypatch)
    assert [
        len([*town.folder.glob(f".arterial/{name}*")]) for name in ("data/trips/", "data/raw_gps/", "catalogues/[0-9]")
    ] == [1, 1, 1]
    assert town.tables() == before


@pytest.mark.slow
def test_what_an_analyst_creates_is_carried_over_or_announced(town, monkeypatch, cli):
    town.put_days(DAYS[0]).build()
    with duckdb.connect(town.folder / "warehouse.duckdb") as notebook:
        notebook.execute("CREATE TABLE mine AS SELECT 1 AS x; CREATE VIEW my_trips AS SELECT count(*) FROM trips")
        notebook.execute("ALTER TABLE links ADD COLUMN note VARCHAR DEFAULT 'mine'")
        assert cli("sql", town.folder, "FROM mine", "--csv").output == "x\n1\n"
        town.put_days(DAYS[1]).build()
        assert tidied(town, 48, monkeypatch) == []
        notebook.execute("CREATE TABLE too_late AS SELECT 2")
    town.put_days(DAYS[2]).build()
    (notice,) = tidied(town, 48, monkeypatch)
    assert "too_late" in notice
    assert town.sql("FROM mine, my_trips") == [(1, 21)]
    (edited,) = (name for name in town.tables() if name.startswith("links_edited"))
    assert town.one(f"SELECT DISTINCT note FROM {edited}") == "mine"
