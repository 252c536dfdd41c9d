import os
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import dagster as dg
import pytest

from arterial.city.settings import load_city
from arterial.lake.store import Lake
from pipelines.alerts import alert
from pipelines.automation import automation
from pipelines.refresh import refresh
from tests.servers import webhook
from tests.towns import a_days_work, drive

DAYS = ["2024-01-15", "2024-01-16"]


def aged(town):
    for path in (*town.folder.glob("*.*"), *town.folder.glob("gps/*")):
        if path.suffix != ".duckdb" and time.time() - path.stat().st_mtime < 60:
            os.utime(path, (time.time() - 100,) * 2)
    return town


def tick(town, name, cursor=None):
    with dg.instance_for_test() as instance:
        definitions = automation(town.city)
        context = dg.build_sensor_context(instance=instance, cursor=cursor, definitions=definitions)
        return definitions.resolve_sensor_def(name).evaluate_tick(context)


def hours_ago(hours):
    return (datetime.now(ZoneInfo("UTC")) - timedelta(hours=hours)).replace(microsecond=0)


def test_the_nightly_schedule_is_on_and_in_the_citys_zone(town):
    nightly = automation(town.settle(more='[schedule]\nnightly_at = "02:15"').city).resolve_schedule_def("nightly")
    assert (nightly.cron_schedule, nightly.execution_timezone) == ("15 2 * * *", "Europe/Helsinki")
    assert nightly.default_status == dg.DefaultScheduleStatus.RUNNING


@pytest.mark.slow
def test_the_weekly_schedule_and_the_option_train_again(town, cli):
    town.settle(more='[schedule]\nretrain_on = "friday"').put_days(DAYS[0]).build(report=True)
    definitions = automation(town.city)
    weekly = definitions.resolve_schedule_def("weekly_training")
    assert (weekly.cron_schedule, weekly.default_status) == ("30 4 * * fri", dg.DefaultScheduleStatus.RUNNING)
    (request,) = weekly.evaluate_tick(dg.build_schedule_context()).run_requests
    lake = Lake(town.folder)
    made = [lake.record("forecast_model", None).made_at]
    assert definitions.resolve_job_def("refresh").execute_in_process(request.run_config).success
    for options in ((), ("--retrain",)):
        made.append(lake.record("forecast_model", None).made_at)
        assert cli("run", town.folder, "--until", "forecast_model", *options).exit_code == 0
    assert made[0] < made[1] == made[2] < lake.record("forecast_model", None).made_at


@pytest.mark.slow
def test_the_sensor_runs_for_a_change_and_leaves_a_file_that_is_being_written(town):
    aged(town.put_days(DAYS[0])).build(report=True)
    quiet = tick(town, "new_files")
    assert (quiet.run_requests, quiet.skip_message) == ([], "Nothing is stale.")
    assert tick(town.put_days(DAYS[1]), "new_files", quiet.cursor).skip_message == "Nothing has changed."

    (request,) = tick(aged(town), "new_files", quiet.cursor).run_requests
    town.put("half.csv", drive(vehicle="late")[:5])
    assert automation(town.city).resolve_job_def("refresh").execute_in_process(request.run_config).success
    assert town.sql("SELECT file FROM source_files ORDER BY 1") == [(f"gps/{day}.csv",) for day in DAYS]


@pytest.mark.slow
def test_a_growing_file_keeps_its_earlier_version_meanwhile(town):
    aged(town.put("a.csv", a_days_work(DAYS[0]))).build(report=True)
    town.put("a.csv", a_days_work(DAYS[0])[:5])
    assert refresh(load_city(town.folder, cutoff=time.time() - 15)).stale_count == 0
    assert town.one("SELECT count(*) FROM gps_points") == 140


@pytest.mark.slow
def test_the_sensor_runs_for_a_changed_setting(town):
    aged(town.put_days(DAYS[0])).build(report=True)
    assert tick(aged(town.settle(more="[speeds]\nslot_minutes = 10")), "new_files").run_requests


@pytest.mark.parametrize(("hours", "passes"), [(1, True), (40, False)])
def test_a_stopped_feed_fails_its_check_and_is_told_once(town, hours, passes):
    with webhook() as (url, received):
        town.settle(more=f'[schedule]\nwebhook = "{url}"').put("a.csv", drive(start=hours_ago(hours)))
        town.put("wild.csv", drive(start="2080-01-01")).build()
        first = tick(town, "silent_feeds")
        assert [(event.check_name, event.passed) for event in first.asset_events] == [("freshness", passes)]
        assert tick(town, "silent_feeds", first.cursor).asset_events == []
    assert [message["event"] for message in received] == ([] if passes else ["feed_stopped"])


@pytest.mark.slow
def test_a_run_from_the_command_line_takes_in_today_and_tells_of_its_failures(town, cli):
    with webhook() as (url, received):
        town.settle(more=f'[schedule]\nwebhook = "{url}"').put("a.csv", drive(start=hours_ago(0.1)))
        assert cli("run", town.put("<b>.csv", drive().drop(columns="lat")).folder).exit_code == 1
    (message,) = received
    assert message["messages"][0].startswith("gps/<b>.csv: it has no column lat")
    assert "&lt;b&gt;" in message["text"]
    assert town.one("SELECT count(*) FROM observed_speeds") > 0


def test_a_webhook_that_fails_is_tried_again_and_its_address_is_not_shown(town):
    with webhook(status=500) as (url, received):
        town.settle(more=f'[schedule]\nwebhook = "{url}"')
        notices = [alert(town.city, "run_failed", ["It broke."]) for _ in range(2)]
    assert (len(received), notices[1]) == (
        2,
        ["The webhook could not be told (HTTP Error 500: Internal Server Error)."],
    )


@pytest.mark.slow
def test_status_explains_each_state_and_changes_nothing(town, cli):
    assert "it has not been made yet" in cli("status", town.put_days(DAYS[0]).folder).output
    assert not (town.folder / ".arterial").exists()
    town.put("bad.csv", a_days_work("2024-01-20")[:120].assign(lat=None)).build(report=True)
    lines = [
        " ".join(line.split())
        for line in cli("status", town.settle(more="[speeds]\nslot_minutes = 10").folder).output.splitlines()
    ]
    assert any(line.startswith("gps_points failed 2024-01-20: gps on 2024-01-20") for line in lines)
    assert "fresh 2 days (2024-01-15 to 2024-01-16)" in lines
    assert "observed_speeds blocked 2024-01-20: something that it reads has failed" in lines
    assert "stale 2 days (2024-01-15 to 2024-01-16): its settings changed" in lines
    assert any("feed gps/* has stopped" in line for line in lines)
    assert "New or changed gps files: 1." in cli("status", town.put("new.csv", drive()).folder).output


@pytest.mark.slow
def test_the_sensor_notices_a_changed_file_of_sites(town):
    settings = '[[weather]]\npath = "w.csv"\nsites = "s.csv"'
    town.using(settings, w_csv=f"station_id,time,air_temp_c\nA,{DAYS[0]},3\n", s_csv="site_id,lon,lat\nA,24.9,60.1\n")
    aged(town).build(report=True)
    quiet = tick(town, "new_files")
    assert not quiet.run_requests
    assert tick(aged(town.write(s_csv="site_id,lon,lat\nA,24.95,60.1\n")), "new_files", quiet.cursor).run_requests
