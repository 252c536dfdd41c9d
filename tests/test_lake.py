import stat
from datetime import date

import duckdb
import pandas as pd
import pytest

from arterial.errors import LakeError
from arterial.lake.lineage import Lineage
from arterial.lake.store import Lake
from assets.lineage import ASSETS, city_lineage
from tests.towns import Town, a_days_work, drive

DAYS = ["2024-01-15", "2024-01-16", "2024-01-17", "2024-01-18", "2024-01-19"]
DAILY = ("gps_points", "link_traversals", "observed_speeds", "rides")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Its folder's name would trip up a pattern, a quoted string and a partitioned path."""
    town = Town(tmp_path_factory.mktemp("lake") / "day=1 [o'clock]*", learns=True)
    fixes = a_days_work(DAYS[0]).assign(speed_kmh=999, occupied=lambda rows: rows.index % 20 > 2)
    town.put("a.csv", pd.concat([fixes, fixes[:3], drive(vehicle="lone")[:1]])).put_days(DAYS[1]).build()
    return town


def test_every_table_has_its_declared_columns_and_comments(built):
    for table in (table for table in city_lineage(built.city).published.values() if not table.parameters):
        found = built.sql(
            f"SELECT column_name, data_type, comment FROM duckdb_columns() WHERE table_name = '{table.name}'"
        )
        assert [(name, comment) for name, _, comment in found] == [(c.name, c.description) for c in table.columns]
        if built.one(f"SELECT count(*) FROM {table.name}"):
            types = [kind.replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ").partition("(")[0] for _, kind, _ in found]
            assert types == [column.type for column in table.columns], table.name
    assert built.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal AND comment IS NULL") == []


def test_every_table_keeps_its_key_and_its_required_columns(built):
    for table in (table for table in city_lineage(built.city).published.values() if not table.parameters):
        if table.key:
            assert (
                built.sql(f"SELECT {', '.join(table.key)}, count(*) AS n FROM {table.name} GROUP BY ALL HAVING n > 1")
                == []
            )
        nulls = " OR ".join(f'"{column.name}" IS NULL' for column in table.columns if column.required)
        assert built.one(f"SELECT count(*) FROM {table.name} WHERE {nulls}") == 0, table.name


def test_the_key_is_private_and_no_id_is_stored_in_clear(built):
    assert stat.S_IMODE((built.folder / ".arterial/key").stat().st_mode) == 0o600
    assert "CAB-" not in str(built.tables())
    for path in (built.folder / ".arterial").rglob("*.parquet"):
        assert "CAB-" not in pd.read_parquet(path.open("rb")).to_csv()


def test_every_input_is_a_table_that_some_step_makes():
    """A misspelt one would only arrive as None."""
    everything = Lineage(ASSETS)
    assert {name for step in ASSETS for name in step.inputs if not everything.makers(name)} == set()


def test_keep_ids_opts_out(town):
    town.settle("keep_ids = true").put("a.csv", drive()).build()
    assert town.one("SELECT trip_id FROM trips") == "CAB-1-1705298400"


def test_a_lake_of_another_format_is_refused(town):
    town.put("a.csv", drive()).build()
    (town.folder / ".arterial/format").write_text("99")
    with pytest.raises(LakeError, match="format 99"):
        Lake(town.folder)


def test_a_new_day_recomputes_only_itself_and_its_neighbours(town):
    town.put_days(*DAYS[:4]).build()
    assert town.computed() == set()
    computed = town.put_days(DAYS[4]).computed()
    assert {day for _, day in computed} == {None, DAYS[3], DAYS[4], "2024-01-20"}
    assert ("gps_points", DAYS[3]) not in computed


@pytest.mark.parametrize(
    ("setting", "remade"),
    [
        ("[speeds]\nslot_minutes = 15", {"observed_speeds", "turning_counts", "free_flow_speeds", "calendar_days"}),
        ("[cells]\nh3_resolution = 9", {"rides", "taxi_demand", "station_features"}),
        ("[matching]\ngps_error_m = 10.0", set()),
        ("[cleaning]\nmax_rejected_share = 0.5", {"gps_points"}),
    ],
)
def test_a_changed_setting_goes_only_as_far_as_it_changes_rows(town, setting, remade):
    town.put_days(DAYS[0]).build()
    assert {name for name, _ in town.settle(more=setting).computed()} == remade


def test_a_changed_map_is_matched_again_without_reading_any_file(town):
    town.put_days(DAYS[0]).build()
    roads = town.folder / "roads.geojson"
    roads.write_text(roads.read_text().replace("b0-c0", "renamed"))
    assert {name for name, _ in town.computed()} == {
        "links",
        "road_rules",
        "turns",
        "areas",
        *DAILY[:3],
        "turning_counts",
        "free_flow_speeds",
        "calendar_days",
        "station_attributes",
        "driving_events",
    }
    assert town.one("SELECT count(*) FROM observed_speeds WHERE link_id = 'renamed'") > 0


def test_a_day_whose_rows_are_corrected_away_becomes_empty_and_typed(town):
    town.put("a.csv", pd.concat([drive(start=f"{day} 08:00") for day in DAYS[:2]])).build()
    town.put("a.csv", drive(start=f"{DAYS[0]} 08:00")).build()
    assert town.sql("SELECT DISTINCT day FROM trips") == [(date(2024, 1, 15),)]
    assert town.sql("SELECT row_number + 1, rule || '' FROM rejected_rows") == []


def test_an_open_connection_keeps_its_snapshot_and_blocks_nothing(town):
    town.put_days(DAYS[0]).build()
    with duckdb.connect(town.folder / "warehouse.duckdb") as notebook:
        town.put(f"{DAYS[0]}.csv", a_days_work(DAYS[0], vehicles=1)).build()
        assert notebook.execute("SELECT count(*) FROM trips").fetchone() == (7,)
        assert town.one("SELECT count(*) FROM trips") == 2
