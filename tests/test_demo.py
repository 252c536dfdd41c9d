"""The demo city against its truth. These scores are simulated, and prove only that the parts are wired together."""

import pandas as pd
import pytest

from arterial.demo import write_demo
from arterial.demo.files import PLATES
from tests.towns import arterial, ask


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = write_demo(tmp_path_factory.mktemp("demo") / "city", day_count=2)
    result = arterial("demo", folder)
    assert (result.returncode, result.stderr) == (0, "")
    assert "simulated" in result.stdout
    return folder


def test_it_is_seeded(tmp_path):
    one, other = (write_demo(tmp_path / name, day_count=1) for name in "ab")
    for path in one.glob("raw/gps/*"):
        assert path.read_bytes() == (other / path.relative_to(one)).read_bytes()


def test_speeds_by_link_and_hour_agree_with_the_truth(demo):
    ((count, error, bias),) = ask(
        demo,
        f"""WITH truth AS (
            SELECT link_id, hour(entered_at) AS hour, sum(length_m) / sum(epoch(left_at) - epoch(entered_at)) AS speed
            FROM '{demo}/truth/traversals.parquet' WHERE occupied GROUP BY ALL HAVING count(*) >= 5
        ), found AS (
            SELECT link_id, hour(slot) AS hour, sum(driven_m) / sum(driven_s) AS speed FROM observed_speeds GROUP BY ALL
        )
        SELECT count(*), median(abs(found.speed / truth.speed - 1)), median(found.speed / truth.speed - 1)
        FROM truth JOIN found USING (link_id, hour)""",
    )
    assert count > 4000
    assert error < 0.06
    assert abs(bias) < 0.03


def test_the_faults_that_were_put_in_are_the_ones_found(demo):
    found = set(
        ask(demo, " UNION ALL ".join(f"SELECT file, row_number, rule FROM rejected_{t}" for t in ("rows", "values")))
    )
    planted = set(pd.read_parquet(demo / "truth/faults.parquet").itertuples(index=False, name=None))
    assert len(planted) > 1000
    assert len(found ^ planted) <= 0.005 * len(planted)


def test_no_plate_appears_in_anything_that_arterial_wrote(demo):
    written = [path for name in (".arterial", "report") for path in (demo / name).rglob("*") if path.is_file()]
    for path in written:
        content = (
            pd.read_parquet(path).select_dtypes("str").to_csv().encode()
            if path.suffix == ".parquet"
            else path.read_bytes()
        )
        assert not any(plate.encode() in content for plate in PLATES), path
    assert any(path.suffix == ".db" for path in written)


def test_the_report_works_offline_in_a_browser(demo, page):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.goto((demo / "report/index.html").as_uri())
    page.wait_for_selector("canvas[data-coloured]")
    assert int(page.get_attribute("canvas", "data-coloured")) > 500
    assert page.locator("h2").all_inner_texts()[0] == "Speeds"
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
