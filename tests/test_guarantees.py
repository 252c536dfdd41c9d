"""Guarantees 1 to 3. They go through every source and every table that the warehouse has, not through a list."""

import gzip
import random
import shutil
from datetime import date, timedelta

import pandas as pd
import pytest

from arterial.lake.store import Lake
from arterial.sources.index import load_index
from assets.lineage import city_lineage, city_sources
from tests.driving import noisy_drive
from tests.towns import Town, a_days_work, drive

DAYS = ["2024-01-15", "2024-01-16", "2024-01-17"]
OF_RIDES = ("taxi_demand", "station_attributes", "station_features", "driving_events")


def dirty(day):
    fixes = a_days_work(day).assign(speed_kmh=36.0).astype(object)
    fixes.loc[[3, 50], "lon"], fixes.loc[70, "time"], fixes.loc[90, "speed_kmh"] = None, "never", -5
    return pd.concat([fixes, fixes[10:14]], ignore_index=True)


def broken(day):
    return a_days_work(day).assign(lon=lambda rows: rows["lon"].mask(rows.index < 60))


def filled(town, days=DAYS):
    for day in days:
        town.put(f"{day}.csv", dirty(day))
    return town


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    town = filled(Town(tmp_path_factory.mktemp("reference")))
    assert town.problems() == []
    return town


@pytest.fixture
def twin(reference, tmp_path):
    return reference.twin(tmp_path / "twin")


def trip_days(town):
    return dict(town.sql("SELECT day::VARCHAR, count(*) FROM trips GROUP BY 1"))


def test_every_row_is_kept_or_rejected(reference):
    for source in city_sources(reference.city):
        for file, read, kept, rejected in reference.sql(
            f"SELECT file, rows_read, rows_kept, rows_rejected FROM source_files WHERE source = '{source.name}'"
        ):
            in_tables = [
                reference.one(f"SELECT coalesce(list(row_number), []) FROM {table} WHERE file = '{file}'")
                for table in (source.clean_name, "rejected_rows")
            ]
            assert sorted(in_tables[0] + in_tables[1]) == list(range(1, len(pd.read_csv(reference.folder / file)) + 1))
            assert (read, kept, rejected) == (kept + rejected, *map(len, in_tables))
            assert rejected > 0


def test_a_breach_keeps_the_last_good_version_of_every_table_and_other_days_go_on(reference, twin):
    filled(twin).build()
    (problem,) = twin.put(
        f"{DAYS[1]}.csv", dirty(DAYS[1]).assign(lat=lambda rows: rows["lat"].mask(rows.index < 60))
    ).problems()
    assert DAYS[1] in problem
    accounts = ("held_back", "source_files", "files_read")
    assert twin.tables(without=accounts) == reference.tables(without=accounts)
    assert len(twin.put_days("2024-01-19").problems()) == 1
    assert "2024-01-19" in trip_days(twin)


@pytest.mark.parametrize("seed", range(2))
def test_day_by_day_in_any_order_gives_the_same_tables(reference, twin, seed):
    days = [date.fromisoformat(DAYS[0]) + timedelta(offset) for offset in range(-1, 5)]
    for day in random.Random(seed).sample(days, len(days)):
        filled(twin).build([day])
    assert twin.tables() == reference.tables()


@pytest.mark.slow
def test_late_and_corrected_files_give_the_same_tables(reference, twin):
    filled(twin, DAYS[2:]).put(f"{DAYS[0]}.csv", broken(DAYS[0])).build()
    twin.put(f"{DAYS[1]}.csv", a_days_work(DAYS[1], vehicles=9)).build()
    assert filled(twin).problems() == []
    assert twin.tables() == reference.tables()
    assert twin.computed() == set()


@pytest.mark.parametrize("shift", ["2h", "-365D", "1D"])
@pytest.mark.slow
def test_times_corrected_in_place_replace_the_wrong_ones(town, shift):
    right = a_days_work(DAYS[1])
    town.put("a.csv", right.assign(time=right["time"] - pd.Timedelta(shift))).build()
    town.put("a.csv", right[1:]).build()
    assert trip_days(town) == {DAYS[1]: 7}


@pytest.mark.slow
def test_a_new_setting_on_a_file_that_has_also_grown_doubles_nothing(town):
    town.put("a.csv", a_days_work(DAYS[0])).build()
    town.settle('timezone = "UTC"').put("a.csv", pd.concat(map(a_days_work, DAYS[:2]))).build()
    assert town.one("SELECT count(*) FROM gps_points") == 280


@pytest.mark.slow
def test_a_file_that_is_rotated_away_changes_nothing(reference, twin):
    filled(twin).build()
    (twin.folder / f"gps/{DAYS[0]}.csv").unlink()
    assert twin.computed() == {("raw_gps", None)}
    assert twin.tables() == reference.tables()


@pytest.mark.slow
def test_a_file_that_is_renamed_and_compressed_is_not_doubled(reference, twin):
    filled(twin).build()
    old = twin.folder / f"gps/{DAYS[0]}.csv"
    old.with_name("old.1.gz").write_bytes(gzip.compress(old.read_bytes()))
    old.unlink()
    twin.build()
    renamed = {
        name: sorted((row.replace("old.1.gz", old.name),) for (row,) in rows) for name, rows in twin.tables().items()
    }
    assert renamed == reference.tables()


def other_work(day, seed):
    """Real vehicles are never at just the same places on two days."""
    return a_days_work(day).assign(lon=lambda rows: rows["lon"] + seed * 1e-6)


@pytest.mark.parametrize("case", ["next day", "emptied first", "window", "revised window", "late rows", "pause"])
@pytest.mark.slow
def test_an_export_that_rolls_on_loses_nothing(town, case):
    one, two, three = (other_work(day, seed) for seed, day in enumerate(DAYS))
    late = drive(start="2024-01-12 09:00", vehicle="stale")[:3]
    versions = {
        "next day": [[one], [two], [three]],
        "emptied first": [[one], [one[:0]], [two, three]],
        "window": [[one, two], [two, three]],
        "revised window": [[one, two], [other_work(DAYS[1], 9), three]],
        "pause": [[one, two, three], [two, three]],
        "late rows": [[one], [two, late, one[30:32]], [three]],
    }
    for version in versions[case]:
        assert town.put("latest.csv", pd.concat(version)).problems() == []
    assert [trip_days(town)[day] for day in DAYS] == [7, 7, 7]
    assert town.one("SELECT count(*) FROM gps_points WHERE day >= '2024-01-15'") == 420
    assert town.one("SELECT count(*) FROM rejected_rows") == 0


@pytest.mark.slow
def test_a_slip_in_the_path_drops_nothing_and_a_narrower_path_drops_what_it_passes_by(town):
    town.put_days(*DAYS[:2]).build()
    settings = town.folder / "city.toml"
    settings.write_text(settings.read_text().replace("gps/*", "gps/*.cvs"))
    assert "no file matches" in town.problems()[0]
    assert len(trip_days(town)) == 2
    settings.write_text(settings.read_text().replace("*.cvs", "*16.csv"))
    assert (town.problems(), list(trip_days(town))) == ([], [DAYS[1]])


@pytest.mark.slow
def test_deleting_a_bad_file_that_was_never_published_frees_its_day(town):
    assert town.put_days(DAYS[0]).put("bad.csv", broken(DAYS[0]).assign(vehicle_id="x", lon=None)).problems()
    (town.folder / "gps/bad.csv").unlink()
    assert (town.problems(), trip_days(town)) == ([], {DAYS[0]: 7})


@pytest.mark.slow
def test_a_stricter_setting_never_costs_rows_that_were_published(town):
    town.put("a.csv", dirty(DAYS[0])).build()
    assert town.settle(more="[cleaning]\nmax_rejected_share = 0.001").problems()
    (town.folder / "gps/a.csv").unlink()
    assert town.problems()
    assert (town.settle().problems(), trip_days(town)) == ([], {DAYS[0]: 7})


@pytest.mark.slow
def test_another_time_zone_refiles_rows_whose_file_is_gone(town):
    town.put("a.csv", drive(start="2024-01-15 01:00")).build()
    (town.folder / "gps/a.csv").unlink()
    town.settle(timezone="UTC").build()
    assert trip_days(town) == {"2024-01-14": 1}


@pytest.mark.parametrize("follows_links", [False, True])
@pytest.mark.slow
def test_a_copied_city_works_after_one_run_without_recomputing(reference, tmp_path, cli, follows_links):
    reference.build(report=True)
    shutil.copytree(reference.folder, tmp_path / "copy", symlinks=not follows_links, copy_function=shutil.copy)
    copy = Town(tmp_path / "copy")
    assert "moved or copied" in cli("sql", copy.folder, "FROM trips").stderr
    assert copy.computed() == {("raw_gps", None)}  # it compares the files, whose times have changed
    assert copy.tables() == reference.tables()
    assert str(reference.folder) not in str(copy.sql("SELECT sql FROM duckdb_views()"))


@pytest.mark.slow
def test_any_stored_file_that_is_deleted_is_made_again(reference, twin):
    filled(twin).build()
    for folder in (twin.folder / ".arterial/data").iterdir():
        for path in sorted(folder.glob("*.parquet"))[:1]:
            path.unlink()
    assert twin.problems() == []
    assert twin.tables() == reference.tables()


@pytest.mark.slow
def test_the_only_copy_being_lost_is_named_and_can_be_forgotten(town, cli):
    town.put("a.csv", drive()).put("b.csv", drive(start=f"{DAYS[2]} 08:00")).build()
    lake, (source,) = Lake(town.folder), city_sources(town.city)
    (lake.root / load_index(lake, source).files[0].data.path).unlink()
    (town.folder / "gps/a.csv").unlink()
    assert "gps/a.csv: its stored rows" in town.problems()[0]
    assert len(trip_days(town)) == 2
    assert cli("forget", town.folder, "gps/a.csv", "--yes").exit_code == 0
    assert (town.problems(), list(trip_days(town))) == ([], [DAYS[2]])


@pytest.mark.slow
def test_a_truncated_gzip_keeps_its_last_good_version_and_is_named(town):
    path = town.folder / "gps/a.csv.gz"
    town.put(path.name, a_days_work(DAYS[0])).build()
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert town.problems()[0].startswith("gps/a.csv.gz: it is cut short")
    assert trip_days(town) == {DAYS[0]: 7}
    path.write_bytes(whole)
    assert town.problems() == []


@pytest.mark.slow
def test_forgetting_a_day_leaves_what_a_city_without_it_has_and_no_trace_on_disk(town, tmp_path, cli):
    days = [other_work(day, seed)[:120] for seed, day in enumerate(DAYS)]
    town.put("all.csv", pd.concat([days[0], days[2], days[1]])).build()
    before = (town.folder / "gps/all.csv").read_bytes()
    assert cli("forget", town.folder, "--from", DAYS[1], "--to", DAYS[1]).exit_code == 1  # unconfirmed
    assert "Forgot 120 rows of 1 file" in cli("forget", town.folder, "--from", DAYS[1], "--to", DAYS[1], "--yes").output
    without = town.twin(tmp_path / "without").put("all.csv", pd.concat([days[0], days[2]]))
    without.build()
    assert town.tables() == without.tables()
    assert (town.folder / "gps/all.csv").read_bytes() == before
    for path in (town.folder / ".arterial/data").rglob("*.parquet"):
        assert DAYS[1] not in pd.read_parquet(path).to_csv() or path.parent.name == "calendar_days", path

    town.put("all.csv", pd.concat([*days, other_work("2024-01-18", 4)])).build()
    assert DAYS[1] not in trip_days(town)
    town.put("new.csv", other_work(DAYS[1], 5)).build()
    assert DAYS[1] in trip_days(town)


@pytest.mark.slow
def test_forgetting_reaches_a_day_that_is_held_back(town, cli):
    town.put("a.csv", drive(vehicle="private")).build()
    town.put("bad.csv", broken(DAYS[0])[:120]).build()
    assert "Still failing" in cli("forget", town.folder, town.folder / "gps/a.csv", "--yes").stderr
    assert town.one("SELECT count(*) FROM gps_points") == town.one("SELECT count(*) FROM trips") == 0
    assert cli("forget", town.folder, "gps/nothing.csv", "--yes").exit_code == 2


def test_no_step_is_left_out_of_these_tests(reference):
    """A table with no rows here would compare equal whatever its code did. A line layer has no rules."""
    empty = {name for name, rows in reference.tables().items() if not rows}
    made = {table.name for step in city_lineage(reference.city).steps for table in step.tables}
    assert empty & made == {"road_rules", *OF_RIDES}


def test_rides_and_driving_events_are_the_same_when_a_day_comes_late(town, tmp_path):
    starts = pd.date_range(f"{DAYS[0]} 20:00", periods=30, freq="15min") - pd.Timedelta("1min")
    rides = [drive(start=start, vehicle=None, trip_id=f"ride-{number}") for number, start in enumerate(starts)]
    fixes = pd.concat([*rides, noisy_drive(20, 0, 1, harsh_share=1, start=f"{DAYS[0]} 23:57")[0]])
    town.using('[[gps]]\npath = "gps/*"', roads=False).put("a.csv", fixes[fixes["time"] >= DAYS[1]]).build()
    town.put("b.csv", fixes[fixes["time"] < DAYS[1]]).build()
    other = town.twin(tmp_path / "other").using('[[gps]]\npath = "gps/*"', roads=False)
    other.put("a.csv", fixes[fixes["time"] >= DAYS[1]]).put("b.csv", fixes[fixes["time"] < DAYS[1]]).build()
    assert (tables := town.tables()) == other.tables()
    assert all(tables[name] for name in OF_RIDES)


@pytest.mark.slow
def test_a_log_that_grows_and_is_then_rotated_is_read_once(town):
    fixes = a_days_work(DAYS[0])
    town.put("live.csv", fixes[:20]).build()
    town.put("live.1.csv", fixes[:40]).put("live.csv", other_work(DAYS[0], 1)[40:60]).build()
    assert town.sql("SELECT file, rows_read, rows_rejected FROM source_files ORDER BY 1") == [
        ("gps/live.1.csv", 40, 0),
        ("gps/live.csv", 20, 0),
    ]


@pytest.mark.slow
def test_forgetting_a_copy_spares_the_original_and_outlasts_an_append(town, cli):
    town.put("a.csv", drive()).put("copy.csv", drive()).put("b.csv", drive(vehicle="other")[:15]).build()
    assert cli("forget", town.folder, "gps/copy.csv", "gps/b.csv", "--yes").exit_code == 0
    town.settle('missing = ["-999"]').put("b.csv", drive(vehicle="other")).build()
    assert town.sql("SELECT file, rows_read FROM source_files ORDER BY 1") == [("gps/a.csv", 20), ("gps/b.csv", 5)]


@pytest.mark.slow
def test_forgetting_is_finished_even_when_the_run_after_it_cannot_be(town, cli):
    town.put("a.csv", drive()).build(report=True)
    town.settle(more='[[corridors]]\nname = "x"\nlink_ids = ["nowhere"]')
    assert "Still failing" in cli("forget", town.folder, "--to", DAYS[0], "--yes").stderr
    assert town.one("SELECT count(*) FROM gps_points") == 0
    assert [*town.folder.glob(".arterial/data/*gps*/*"), *town.folder.glob("report/*")] == []


@pytest.mark.slow
def test_turning_keep_ids_off_hashes_the_history_too(town):
    town.settle("keep_ids = true").put("CAB-1.csv", drive()).put("b.csv", drive(start=f"{DAYS[2]} 08:00")).build()
    (town.folder / "gps/CAB-1.csv").unlink()
    town.settle().build()
    assert "CAB-1" not in str(town.tables())
    assert town.sql("SELECT count(*), count(DISTINCT vehicle_id) FROM trips") == [(2, 1)]
