"""The demo city against its truth. These scores are simulated, and prove only that the parts are wired together."""

import gzip
import re
import tomllib
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow.parquet as pq
import pytest
from starlette.testclient import TestClient

from arterial.city.settings import City, load_city
from arterial.demo import write_demo
from arterial.demo.files import PLATES
from arterial.demo.records import USERS
from arterial.demo.transit import CARDS
from arterial.lake.catalogue import open_warehouse
from arterial.report.sources import PARTS
from arterial.server.app import make_app
from arterial.server.atlas import Follower
from assets.lineage import city_lineage, city_sources
from tests.manual import PAGES, commands, examples
from tests.towns import arterial, ask, drive, grid, write_lines


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = write_demo(tmp_path_factory.mktemp("demo") / "city", day_count=2)
    (settings := folder / "city.toml").write_text(
        settings.read_text()
        .replace("max_steps = 400", "max_steps = 20")
        .replace("ladder_steps = 15", "ladder_seeds = 0")
    )
    result = arterial("demo", folder)
    assert (result.returncode, result.stderr) == (0, "")
    assert "simulated" in result.stdout
    assert result.stdout.startswith("Building links, raw_gps")
    return folder


@pytest.mark.slow
def test_it_is_seeded(tmp_path):
    one, other = (write_demo(tmp_path / name, day_count=1) for name in "ab")
    for path in filter(Path.is_file, one.glob("raw/**/*")):
        assert path.read_bytes() == (other / path.relative_to(one)).read_bytes()


@pytest.mark.parametrize(("source", "at_least", "most_error"), [("gps", 3500, 0.06), ("plate_reads", 1000, 0.12)])
def test_speeds_by_link_and_hour_agree_with_the_truth(demo, source, at_least, most_error):
    ((count, error, bias),) = ask(
        demo,
        f"""WITH truth AS (
            SELECT link_id, hour(entered_at) AS hour, sum(length_m) / sum(epoch(left_at) - epoch(entered_at)) AS speed
            FROM '{demo}/truth/traversals.parquet' WHERE occupied GROUP BY ALL HAVING count(*) >= 5
        ), found AS (
            SELECT link_id, hour(slot) AS hour, sum(driven_m) / sum(driven_s) AS speed FROM observed_speeds
            WHERE source = '{source}' GROUP BY ALL
        )
        SELECT count(*), median(abs(found.speed / truth.speed - 1)), median(found.speed / truth.speed - 1)
        FROM truth JOIN found USING (link_id, hour)""",
    )
    assert count > at_least
    assert error < most_error
    assert abs(bias) < most_error / 2


def test_the_faults_that_were_put_in_are_the_ones_found(demo):
    found = set(
        ask(
            demo,
            " UNION ALL ".join(
                f"SELECT file, row_number, rule FROM rejected_{t} WHERE source = 'gps'" for t in ("rows", "values")
            ),
        )
    )
    planted = set(pd.read_parquet(demo / "truth/faults.parquet").itertuples(index=False, name=None))
    assert len(planted) > 1000
    assert len(found ^ planted) <= 0.005 * len(planted)


def test_no_plate_card_or_user_id_appears_in_any_byte_that_arterial_wrote(demo):
    """Parquet is compressed, so its rows are searched too. Dagster's logs are under `.arterial`."""
    secrets = {name.lower().replace("-", "").encode() for name in (*PLATES, *CARDS, *USERS)}

    def has_one(content):
        found = re.findall(rb"sim-?\d{3}|simcard\d{4}|simuser\d{3}", content.lower())
        return not secrets.isdisjoint(name.replace(b"-", b"") for name in found)

    assert all(
        has_one(gzip.decompress((demo / f"raw/{name}.csv.gz").read_bytes())) for name in ("plate-reads", "bus-taps")
    )
    written = [path for name in (".arterial", "report") for path in (demo / name).rglob("*") if path.is_file()]
    assert {".db", ".duckdb", ".parquet", ".html", ".json"} <= {path.suffix for path in written}
    for path in written:
        contents = [path.read_bytes()]
        if path.suffix == ".parquet":
            columns = (column for column in pq.read_table(path).columns if "string" in str(column.type))
            contents += [bytes(buffer) for column in columns for buffer in column.combine_chunks().buffers() if buffer]
        assert not any(map(has_one, contents)), path


def test_every_source_has_a_part_and_every_row_is_accounted_for(demo):
    city = load_city(demo)
    assert {name for name, field in City.model_fields.items() if "entries." in str(field.annotation)} == {
        name for name, _ in city.source_entries()
    }
    assert ask(demo, "FROM source_files WHERE rows_read <> rows_kept + rows_rejected") == []
    for source in city_sources(city):
        kept, rejected = (
            f"SELECT sum(rows_{part}) FROM source_files WHERE source = '{source.name}'" for part in ("kept", "rejected")
        )
        assert ask(demo, kept) == ask(demo, f"SELECT count(*) FROM {source.clean_name}") != [(0,)]
        assert ask(demo, rejected) == ask(demo, f"SELECT count(*) FROM rejected_rows WHERE source = '{source.name}'")


def test_each_table_has_its_declared_columns_and_key(demo):
    with open_warehouse(city := load_city(demo)) as db:
        for table in (table for table in city_lineage(city).published.values() if not table.parameters):
            assert db.table(table.name).columns == table.schema.names, table.name
            if table.key:
                assert (
                    not db.table(table.name).aggregate("count(*) AS n", ", ".join(table.key)).filter("n > 1").fetchall()
                ), table.name


def test_init_finds_the_demos_sources(demo, cli):
    drafted = tomllib.loads(cli("init", demo / "raw", "--print").output)
    assert drafted.keys() >= {name for name, _ in load_city(demo).source_entries()} - {"land_use"} | {"roads"}


def test_every_request_is_answered_and_none_with_an_individuals_id(demo):
    client = TestClient(make_app(Follower(load_city(demo))), "http://localhost")
    status, setup = (client.get(path).json() for path in ("/api/status", "/map/setup"))
    ((link_id,),) = ask(demo, "SELECT min(link_id) FROM monitored_links")
    ((user,),) = ask(demo, "SELECT min(user_id) FROM app_trips")
    at, trip = {"at": setup["at"]}, {"from": "24.937,60.166", "to": "24.951,60.176", "at": setup["at"]}
    firsts = {name: {"at": span[0]} if span else at for name, span in status["layers"].items()}
    asked = {
        "/api/routes": trip | {"count": 2, "prefer": "safest"},
        "/api/journeys": trip | {"modes": setup["modes"][1:], "user": user},
        "/api/isochrones": at | {"from": trip["from"], "mode": "transit"},
        "/api/forecasts/speeds": firsts["forecast"],
        "/api/crash-risk": {"format": "geojson"},
        **dict.fromkeys(("/api/speeds", "/api/warnings", f"/api/links/{link_id}"), at),
        **dict.fromkeys(("/api/status", "/map/setup", "/map/links/0"), None),
        **{f"/api/forecasts/{name}": firsts[name] for name in ("demand", "icing")},
        **{f"/map/layers/{name}": firsts[name] for name in ("speed", "forecast", "icing", "crash_risk")},
    }
    replies = {path: client.get(path, params=query) for path, query in asked.items()}
    replies["/api/matrix"] = client.post("/api/matrix", json=at | {"origins": [[24.937, 60.166], [24.951, 60.176]]})
    assert client.get("/openapi.json").json()["paths"].keys() - replies.keys() == {"/api/links/{link_id}"}
    assert [path for path, reply in replies.items() if not reply.is_success] == []
    assert {path for path, reply in replies.items() if reply.text == "[]"} <= {"/api/warnings"}

    held = [("trips", "vehicle_id"), ("trips", "trip_id"), ("app_trips", "user_id"), ("plate_reads", "plate")]
    ids = [one for (one,) in ask(demo, " UNION ".join(f"SELECT {column} FROM {table}" for table, column in held))]
    text = "".join(reply.text for reply in replies.values())
    assert {*re.findall(r"\w+", text), *re.findall(r"[\w-]+", text)} & {*ids, *PLATES, *CARDS, *USERS} == set()

    repaired = ask(
        demo,
        f"""SELECT DISTINCT link_id FROM link_speeds
        WHERE method <> 'observed' AND time_bucket(INTERVAL 1 HOUR, slot) = '{setup["at"]}'""",
    )
    assert {(row["link_id"],) for row in replies["/api/speeds"].json() if row["method"] == "repaired"} == {*repaired}


def test_the_report_works_offline_in_a_browser(demo, page):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto((demo / "report/index.html").as_uri())
    page.wait_for_selector("#map[data-coloured]")
    assert int(page.get_attribute("#map", "data-coloured")) > 500
    headings = page.locator("h2").all_inner_texts()
    assert headings[0] == "Speeds"
    assert {part.title for part in PARTS} - {*headings} == {"Seen by the cameras"}
    assert "simulated" in page.inner_text(".notice")

    pictures = set()
    for hour, label in ((3, "03:00"), (16, "16:00")):
        page.fill("#hour", str(hour))
        page.wait_for_selector(f"#hour-name:has-text('{label}')")
        pictures.add(page.locator("canvas").screenshot())
    page.check("#pickups")
    page.wait_for_selector("#legend:has-text('Pick-ups')")
    page.locator("canvas").hover()
    assert "pick-ups" in page.inner_text("#tip")
    assert len(pictures) == 2
    assert (errors, [url for url in requests if not url.startswith(("file:", "data:", "blob:"))]) == ([], [])
    assert not any(vehicle in page.content() for (vehicle,) in ask(demo, "SELECT DISTINCT vehicle_id FROM trips"))


@pytest.fixture
def reader(demo, tmp_path, monkeypatch):
    """In a folder that has what the manual's examples name."""
    monkeypatch.chdir(tmp_path)
    for name, target in {"demo-city": demo, "my-city": demo, "warehouse.duckdb": demo / "warehouse.duckdb"}.items():
        Path(name).symlink_to(target)
    gpd.read_file(write_lines(tmp_path / "roads.geojson", grid())).assign(oneway="no").to_file("roads.gpkg")


def test_the_manuals_queries_run(demo):
    """Some ask about other days than the demo's two. The tests of their subjects ask those for rows."""
    with open_warehouse(load_city(demo)) as db:
        answers = [db.sql(one).fetchall() for text in examples("sql", *PAGES) for one in db.extract_statements(text)]
    assert sum(map(bool, answers)) > len(answers) / 2


@pytest.mark.usefixtures("reader")
def test_the_manuals_python_runs():
    import arterial as package

    names = {"arterial": package, "path": "roads.gpkg", "points": drive()}
    for text in examples("python", *(page for page in PAGES if page != "docs/contributing.md")):
        exec(text, names)
    names["db"].close()
    assert all(len(names[name]) for name in ("traversals", "journeys", "areas"))


@pytest.mark.usefixtures("reader")
def test_the_manuals_commands_that_only_read_run(demo, cli):
    for arguments in commands("arterial", *PAGES):
        if arguments[0] not in ("demo", "init", "check", "run", "forget", "poll", "ui", "serve", "worker"):
            result = cli(*arguments)
            assert (result.exit_code, bool(result.stdout)) == (0, True), (arguments, result.stderr)
    client = TestClient(make_app(Follower(load_city(demo))), "http://127.0.0.1:8000")
    assert {client.get(url).status_code for (url,) in commands("curl", *PAGES)} == {200}
