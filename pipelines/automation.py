"""What runs unasked while the daemon is up: refreshes by night and on change, weekly training, and the alerts."""

import json
import time
from collections.abc import Iterator

import dagster as dg

from arterial.city.settings import SETTINGS_FILE, City, load_city
from arterial.errors import ArterialError
from arterial.lake.catalogue import WAREHOUSE
from arterial.lake.store import Lake, digest
from arterial.sources.index import files_state, is_settled, present_files, whole_files
from arterial.sources.polling import polled_feeds
from assets.events import freshness_evaluation
from assets.lineage import city_lineage, city_sources
from pipelines.alerts import alert
from pipelines.polling import poll_due
from pipelines.refresh import is_refreshing, look, refresh, stopped_feeds

_LOOK_EVERY_S = 10
_RETRY_AFTER_S = 900
_ON, _OFF = dg.DefaultSensorStatus.RUNNING, dg.DefaultSensorStatus.STOPPED


class RefreshConfig(dg.Config):
    cutoff: float | None = None
    retrain: bool = False


def automation(city: City) -> dg.Definitions:
    """Settings are read anew each time, so that a change to them takes effect without a restart."""
    folder = city.folder

    @dg.op
    def bring_up_to_date(context: dg.OpExecutionContext, config: RefreshConfig) -> None:
        try:
            outcome = refresh(load_city(folder, cutoff=config.cutoff), retrain=config.retrain)
        except ArterialError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        for notice in outcome.notices:
            context.log.warning(notice)
        if outcome.problems:
            raise dg.Failure("\n".join(outcome.problems), allow_retries=False)

    @dg.job(name="refresh", executor_def=dg.in_process_executor)
    def refresh_job() -> None:
        """What `arterial run` does.

        Which days are stale is known only once files are read, so it starts further runs.
        """
        bring_up_to_date()

    @dg.sensor(
        job=refresh_job, minimum_interval_seconds=_LOOK_EVERY_S, default_status=_ON if city.schedule.watch else _OFF
    )
    def new_files(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Refreshes when files or settings change. A file is left until it has not changed for `settle_s`."""
        try:
            return _watch(load_city(folder, cutoff=time.time() - load_city(folder).schedule.settle_s), context.cursor)
        except ArterialError as error:
            alert(city, "run_failed", [str(error)])
            return dg.SensorResult(skip_reason=str(error))

    @dg.sensor(minimum_interval_seconds=300, default_status=_ON)
    def silent_feeds(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Fails the freshness check of a feed that has stopped, and tells the webhook."""
        now = load_city(folder)
        stopped = stopped_feeds(now)
        for notice in alert(now, "feed_stopped", stopped):
            context.log.warning(notice)
        changes = [
            freshness_evaluation(source, now) for source in city_sources(now) if digest(stopped) != context.cursor
        ]
        return dg.SensorResult(asset_events=[*changes], cursor=digest(stopped))

    @dg.sensor(minimum_interval_seconds=5, default_status=_ON)
    def live_feeds(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Fetches each feed that has a `url` into its folder, every `poll_s` seconds."""
        last = json.loads(context.cursor or "{}")
        failures = list(poll_due(load_city(folder), last))
        return dg.SensorResult(skip_reason=" ".join(failures) or "Fetched what was due.", cursor=json.dumps(last))

    @dg.run_failure_sensor(default_status=_ON)
    def failed_runs(context: dg.RunFailureSensorContext) -> None:
        """Tells the webhook of backfills that fail, and of runs that crash."""
        for notice in alert(load_city(folder), "run_failed", list(_causes(context))):
            context.log.warning(notice)

    hour, minute = map(int, city.schedule.nightly_at.split(":"))
    nightly = dg.ScheduleDefinition(
        "nightly",
        job=refresh_job,
        cron_schedule=f"{minute} {hour} * * *",
        execution_timezone=city.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Refreshes the city, taking every file as it is, even one that is still growing.",
    )
    is_off = city.schedule.retrain_on == "never"
    weekly = dg.ScheduleDefinition(
        "weekly_training",
        job=refresh_job,
        run_config=dg.RunConfig(ops={"bring_up_to_date": RefreshConfig(retrain=True)}),
        cron_schedule=f"{minute} {hour} * * {'sun' if is_off else city.schedule.retrain_on[:3]}",
        execution_timezone=city.timezone,
        default_status=dg.DefaultScheduleStatus.STOPPED if is_off else dg.DefaultScheduleStatus.RUNNING,
        description="Refreshes the city and trains its models again. A champion gives way only to a better model.",
    )
    return dg.Definitions(
        jobs=[refresh_job],
        schedules=[nightly, weekly],
        sensors=[new_files, silent_feeds, failed_runs, *[live_feeds] * bool(polled_feeds(city))],
    )


def _watch(city: City, cursor: str | None) -> dg.SensorResult:
    """The cursor is the last state of the files in which nothing was stale, so a run that dies is tried again."""
    lake, sources = Lake(city.folder), city_sources(city)
    whole = [path.stat() for path in (city.folder / SETTINGS_FILE, *whole_files(city))]
    found = [file for source in sources for file in present_files(city, source)]
    if not all(is_settled(city, stat) for stat in whole) or (found and not any(file.is_settled for file in found)):
        return dg.SensorResult(skip_reason="Files are still being written.")
    inputs = digest(
        [files_state(city, lake, source) for source in sources], [(stat.st_size, stat.st_mtime_ns) for stat in whole]
    )
    state = digest(inputs, (city.folder / WAREHOUSE).resolve())  # a backfill may leave the report behind
    if state == cursor:
        return dg.SensorResult(skip_reason="Nothing has changed.")
    if is_refreshing(lake):
        return dg.SensorResult(skip_reason="A run is under way.")
    if not any(found.status == "stale" for found in look(city, city_lineage(city).steps)):
        return dg.SensorResult(skip_reason="Nothing is stale.", cursor=state)
    config = dg.RunConfig(ops={"bring_up_to_date": RefreshConfig(cutoff=city.cutoff)})
    return dg.SensorResult([dg.RunRequest(f"{state}-{int(time.time() // _RETRY_AFTER_S)}", config)])


def _causes(context: dg.RunFailureSensorContext) -> Iterator[str]:
    failures = [event.step_failure_data for event in context.get_step_failure_events()]
    for failure in failures:
        if failure.user_failure_data and failure.user_failure_data.description:
            yield failure.user_failure_data.description
    if not any(failure.user_failure_data for failure in failures):
        yield f"A run of {context.dagster_run.job_name} crashed. The Dagster UI has its log."
