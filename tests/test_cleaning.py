import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from arterial.lake import sql
from arterial.network.datum import from_wgs84
from arterial.quality import rules
from arterial.quality.validator import expectation_suite
from tests.towns import BEIJING, MONDAY, a_days_work, drive, fixes_at, grid, validator, write_lines


def rejected(town):
    assert town.problems() == []
    return town.sql("SELECT row_number, rule FROM rejected_rows ORDER BY 1")


def test_duckdb_and_pandas_reach_the_same_verdicts():
    import great_expectations as gx

    random = np.random.default_rng(1)
    rows = pa.table({name: pa.array(random.normal(0, 1, 500), mask=random.random(500) < 0.1) for name in "abc"})
    tests = (
        rules.Test("a", "value"),
        rules.Test("b", "null"),
        rules.Test("c", "between", -1, 1),
        rules.Test("a", "between", high=0.5),
    )
    found = validator().failures(rows, tests)
    batch = gx.get_context(mode="ephemeral").data_sources.pandas_default.read_dataframe(rows.to_pandas())
    for result in batch.validate(expectation_suite(tests), result_format="COMPLETE").results:
        assert (
            sorted(found[tests[result.expectation_config.meta["test"]]]) == result.result["unexpected_index_list"] != []
        )


def test_an_expectation_that_cannot_run_never_passes():
    with pytest.raises(RuntimeError, match="could not judge"):
        validator().failures(pa.table({"a": ["text"]}), [rules.Test("a", "between", 0, 1)])


def test_each_fault_is_rejected_by_its_rule_with_its_row(town):
    fixes = drive().astype(object)
    for row, column, value in [
        (1, "vehicle_id", ""),
        (3, "time", "soon"),
        (5, "lon", None),
        (7, "lat", 99),
        (9, "lon", "east"),
        (11, "lat", 61),
    ]:
        fixes.loc[row, column] = value
    fixes.loc[13, ["lon", "lat"]] = fixes.loc[13, ["lat", "lon"]].tolist()
    town.put("a.csv", pd.concat([fixes, fixes[:1]]))
    assert rejected(town) == [
        (2, "missing_vehicle_id"),
        (4, "invalid_time"),
        (6, "missing_lon"),
        (8, "invalid_lat"),
        (10, "invalid_lon"),
        (12, "off_map"),
        (14, "swapped"),
        (21, "repeat"),
    ]
    assert town.sql("SELECT file, rows_read, rows_kept, rows_rejected, outcome FROM source_files") == [
        ("gps/a.csv", 21, 13, 8, "passed")
    ]


@pytest.mark.parametrize("wild", [[0], [4], [4, 5], [9]])
def test_jumps_go_and_their_neighbours_stay(town, wild):
    points = [(50 + 100 * step, 1000 * (step in wild)) for step in range(10)]
    assert rejected(town.put("a.csv", fixes_at(points))) == [(step + 1, "jump") for step in wild]


def test_a_bad_measurement_becomes_null_and_the_row_stays(town):
    town.put(
        "a.csv",
        drive()[:5].assign(speed_kmh=["36", "999", "fast", "N/A", "0"], occupied=["yes", "1", "2", "", "false"]),
    )
    assert rejected(town) == []
    assert town.sql("SELECT speed_kmh, occupied FROM gps_points ORDER BY time") == [
        (36, True),
        (None, True),
        (None, None),
        (None, None),
        (0, False),
    ]
    assert town.sql("SELECT row_number, column_name, value FROM rejected_values ORDER BY ALL") == [
        (2, "speed_kmh", 999),
        (3, "occupied", None),
        (3, "speed_kmh", None),
    ]


def test_speed_and_heading_are_derived(town):
    town.put("a.csv", fixes_at([(0, 0), (100, 0), (100, 200), (100, 200)])).build()
    found = town.sql("SELECT round(derived_speed_kmh), round(derived_heading_deg) % 360 FROM gps_points ORDER BY time")
    assert found == [(36, 90), (36, 90), (72, 0), (0, None)]


def test_two_fixes_in_one_second_are_both_kept_in_milliseconds_and_counted_in_seconds(town):
    fixes = drive(every_s=0.5)
    millis = fixes["time"].dt.as_unit("ms").astype("int64")
    assert rejected(town.put("a.csv", fixes.assign(time=millis))) == []
    assert [rule for _, rule in rejected(town.put("a.csv", fixes.assign(time=millis // 1000)))] == ["repeat"] * (
        len(fixes) // 2
    )


@pytest.mark.parametrize(("row_count", "bad_count", "is_breach"), [(100, 20, False), (100, 21, True), (99, 60, False)])
def test_the_share_that_breaches_the_contract(town, row_count, bad_count, is_breach):
    fixes = a_days_work(MONDAY)[:row_count]
    fixes.loc[: bad_count - 1, "lon"] = None
    assert bool(town.put("a.csv", fixes).problems()) == is_breach
    assert town.one("SELECT count(*) FROM gps_points") == (0 if is_breach else row_count - bad_count)


def test_repeats_and_rows_off_the_map_breach_nothing_unless_nearly_all_are_off_it(town):
    fixes = a_days_work(MONDAY)[:120]
    away = fixes.assign(lat=fixes["lat"] + 1, vehicle_id="far")
    assert town.put("a.csv", pd.concat([fixes, fixes, away, away])).problems() == []
    assert "nearly all positions are off the map" in town.put("a.csv", away).problems()[0]


def test_swapped_coordinates_are_refused_even_in_a_small_file(town):
    (problem,) = town.put("a.csv", drive().rename(columns={"lon": "lat", "lat": "lon"})).problems()
    assert "swapping lon and lat would fit" in problem


@pytest.mark.parametrize("datum", ["gcj02", "bd09"])
def test_a_wrong_datum_is_named_with_its_offset_and_the_right_one_matches(town, datum):
    at = [0, 330, 910, 1290, 2030, 2400]
    write_lines(town.folder / "roads.geojson", grid(spacing=at), BEIJING)
    fixes = drive([(50, 0), (910, 0), (910, 1290), (1200, 1290)], place=BEIJING)
    fixes["lon"], fixes["lat"] = from_wgs84(fixes["lon"], fixes["lat"], datum)
    town.put("a.csv", fixes).settle('datum = "wgs84"', timezone="Asia/Shanghai", roads='datum = "wgs84"')
    (problem,) = town.problems()
    assert f'set datum = "{datum}"' in problem
    assert {"gcj02": "about 55", "bd09": "about 13"}[datum] in problem
    assert town.settle(f'datum = "{datum}"', timezone="Asia/Shanghai", roads='datum = "wgs84"').problems() == []
    assert town.one("SELECT list(link_id ORDER BY seq) FROM link_traversals") == [
        "a0-b0",
        "b0-c0",
        "c0-c1",
        "c1-c2",
        "c2-c3",
        "c3-d3",
    ]


def test_a_file_with_a_header_and_no_rows_is_empty_not_passed(town):
    town.put("a.csv", drive()[:0]).put("b.csv", drive())
    (town.folder / "gps/c.csv").touch()
    assert town.problems() == []
    assert town.sql("SELECT outcome FROM source_files ORDER BY file") == [("empty",), ("passed",), ("empty",)]


def test_an_unreadable_file_fails_the_run_and_the_others_publish(town):
    (problem,) = town.put("a.csv", drive().drop(columns="lat")).put("b.csv", drive()).problems()
    assert problem.startswith("gps/a.csv: it has no column lat")
    assert town.sql("SELECT outcome, rows_kept FROM source_files ORDER BY file") == [("unreadable", 0), ("passed", 20)]


@pytest.mark.slow
def test_working_in_chunks_changes_nothing(town, tmp_path, monkeypatch):
    town.put_days(MONDAY).build()
    monkeypatch.setattr(sql, "ROWS_A_CHUNK", 15)
    other = town.twin(tmp_path / "other").put_days(MONDAY)
    other.build()
    assert other.tables() == town.tables()


def test_times_that_have_lost_their_seconds_breach_the_contract(town):
    fixes = drive(kmh=4, every_s=5)
    assert "with their seconds" in town.put("a.csv", fixes.assign(time=fixes["time"].dt.floor("min"))).problems()[0]


@pytest.mark.parametrize("columns", ["", """columns.vehicle_id = { sql = "'bus' || vehicle_id" }"""])
def test_no_id_in_a_files_name_is_stored_even_if_the_file_is_empty_or_bad(town, columns):
    town.settle(columns).put("klm482.csv", drive(vehicle="KLM 482")).put("XYZ-777.csv", drive()[:0])
    (problem,) = town.put("QRS-135.csv", drive(vehicle="QRS-135").drop(columns="lat")).problems()
    stored = problem + str(town.tables()) + (town.folder / ".arterial/raw/gps.json").read_text()
    assert [plate for plate in ("klm", "XYZ", "QRS") if plate in stored] == []
    assert town.one("SELECT count(*) FROM source_files") == 3
