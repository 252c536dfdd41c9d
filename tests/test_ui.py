"""The real UI and daemon. Backfills move on a tick of 30 seconds, so these are the slow tests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import ROOT, processes_with, running_ui, wait_for, webhook
from tests.towns import a_days_work

DAYS = ["2024-01-15", "2024-01-16", "2024-01-17"]
RESULTS = (
    "calendar_days",
    "free_flow_speeds",
    "congestion_index",
    "congestion_by_hour",
    "congestion_by_day",
    "day_vs_typical",
    "travel_time_reliability",
    "link_summary",
    "slowest_roads",
    "areas",
    "area_links",
    "congestion_grades",
)


def with_a_bad_middle_day(town):
    return (
        town.put_days(DAYS[0])
        .put("bad.csv", a_days_work(DAYS[1])[:120].assign(lat=None))
        .put("c.csv", a_days_work(DAYS[2])[:120])
    )


@pytest.mark.parametrize("drops_a_file", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_backfill_from_the_browser_and_then_a_file_dropped_in(town, tmp_path, page, cli, drops_a_file):
    with webhook() as (url, received):
        with_a_bad_middle_day(town).settle(more=f'[schedule]\nwatch = false\nsettle_s = 1\nwebhook = "{url}"')
        for table in ("turning_counts", "driving_events"):
            assert cli("run", town.folder, "--to", "2000-01-01", "--until", table).exit_code == 0
        with running_ui(town.folder) as ui:
            assert [run["jobName"] for run in ui.runs()] == ["build_sources"] * 2
            page.set_default_timeout(90_000)  # it shares two cores with the other tests
            page.goto(f"{ui.url}/locations/arterial/jobs/build_days")
            page.get_by_role("button", name="Materialize all").click()
            page.get_by_role("button", name="All", exact=True).click()
            page.get_by_role("button", name="Launch").click()
            wait_for(lambda: any(run["status"] == "FAILURE" for run in ui.runs()))

            page.goto(f"{ui.url}/assets/observed_speeds?view=partitions")
            page.get_by_text("Failed (1)").wait_for()
            page.get_by_text("Materialized (2)").wait_for()
            page.goto(f"{ui.url}/assets/gps_points?view=checks")
            page.get_by_text("contract").first.wait_for()
            by_command = with_a_bad_middle_day(town.twin(tmp_path / "twin"))
            by_command.build()
            assert town.tables(without=RESULTS) == by_command.tables(without=RESULTS)
            wait_for(lambda: any(f"gps on {DAYS[1]}" in message["text"] for message in received))

            if drops_a_file:
                page.goto(f"{ui.url}/locations/arterial/sensors/new_files")
                page.get_by_role("checkbox").first.dispatch_event("click")
                town.put_days("2024-01-20")
                wait_for(lambda: "2024-01-20" in ui.days())
                by_command.put_days("2024-01-20").build()
                wait_for(lambda: town.tables() == by_command.tables(), every_s=2)
    assert ui.process.returncode == 0
    assert processes_with(f"ARTERIAL_CITY={town.folder}") == []
    assert [message["event"] for message in received].count("run_failed") == 1


@pytest.mark.slow
def test_plain_dagster_loads_the_checkout(town):
    dagster = Path(sys.executable).with_name("dagster")
    environment = {**os.environ, "ARTERIAL_CITY": str(town.folder)}
    subprocess.run([dagster, "definitions", "validate", "-w", "workspace.yaml"], cwd=ROOT, env=environment, check=True)
