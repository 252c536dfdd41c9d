"""The Dagster runs that a refresh executes, in its own process."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta

import dagster as dg

from arterial.city.days import Period
from arterial.city.settings import City
from arterial.lake.builder import Builder, State
from arterial.progress import CONSOLE
from assets.events import materializations
from assets.lineage import city_lineage
from pipelines.home import open_history
from pipelines.jobs import asset_definitions

_WORTH_A_RUN = timedelta(
    days=15
)  # of fresh days, or as many months, between stale ones: reporting fewer is cheaper than a second run
_FIRST, _LAST = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
_OURS = {"arterial/refresh": "true"}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_stale(city: City, stale: list[State]) -> None:
    """`stale` are of one phase. The caller holds the city's refresh lock."""
    keys = [dg.AssetKey(name) for step in dict.fromkeys(state.step for state in stale) for name in step.assets]
    if not CONSOLE.is_terminal:  # which has progress bars
        print(f"Building {', '.join(dict.fromkeys(state.step.name for state in stale))}", flush=True)
    definitions = asset_definitions(city)
    job = definitions.resolve_job_def(f"build_{definitions.resolve_assets_def(keys[0]).op.name}")
    with open_history(city) as instance:
        _close_killed_runs(city, instance)
        for tags in (
            _ranges(sorted({state.day for state in stale if state.day}), stale[0].step.period) if stale[0].day else [{}]
        ):
            try:
                with suppress(dg.Failure):  # what failed is in the lake's records
                    job.execute_in_process(_QUIET, instance, asset_selection=keys, tags=tags | _OURS)
            except dg.DagsterExecutionInterruptedError:
                raise KeyboardInterrupt from None


def _ranges(days: list[date], period: Period | None) -> Iterator[dict[str, str]]:
    start = days[0]
    for day, following in zip(days, [*days[1:], date.max], strict=True):
        if following - day > _WORTH_A_RUN * (31 if period == "month" else 1):
            yield {_FIRST: str(start), _LAST: str(day)}
            start = following


def _close_killed_runs(city: City, instance: dg.DagsterInstance) -> None:
    """They would show as running for ever. What they stored and did not live to report is reported now."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    builder = Builder(city, city_lineage(city))
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished, tags=_OURS)):
        instance.report_run_failed(run, "Its process was killed. A later run has taken over.")
        for step in builder.lineage.steps:
            if dg.AssetKey(step.assets[0]) in (run.asset_selection or ()):
                days = [
                    day for day in builder.days(step) if run.tags.get(_FIRST, "") <= str(day) <= run.tags.get(_LAST, "")
                ]
                for state in [builder.state(step, day) for day in days] if step.period else [builder.state(step)]:
                    for event in materializations(state, builder, instance) if state.status == "fresh" else ():
                        instance.report_runless_asset_event(event)
