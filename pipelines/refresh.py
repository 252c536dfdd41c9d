"""Bringing a city up to date: find what is stale, and have Dagster run just that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from arterial.city.settings import City
from arterial.errors import SettingsError
from arterial.lake.builder import Builder, State
from arterial.lake.catalogue import publish
from arterial.lake.steps import Step
from assets.lineage import city_lineage
from pipelines.home import dagster_home

_WORTH_A_RUN = timedelta(days=15)  # of fresh days between stale ones: reporting fewer is cheaper than a second run


@dataclass(frozen=True)
class Outcome:
    states: list[State]
    stale_count: int

    @property
    def problems(self) -> list[str]:
        return [state.problem for state in self.states if state.problem]


def refresh(city: City, *, first: date = date.min, last: date = date.max, until: str | None = None) -> Outcome:
    """A failed day stops neither the other days nor the phase after them."""
    lineage = city_lineage(city)
    wanted = lineage.needed_for(until) if until else lineage.steps

    def look(steps: Sequence[Step]) -> list[State]:
        builder = Builder(city, lineage)
        return [
            builder.state(step, day)
            for step in steps
            if step in wanted
            for day in (sorted(d for d in builder.days(step) if first <= d <= last) if step.is_daily else [None])
        ]

    states, stale_count = [], 0
    for steps in lineage.phases():
        found = look(steps)
        if stale := [state for state in found if state.status == "stale"]:
            _run(city, stale)
            found, stale_count = look(steps), stale_count + len(stale)
        for state in found:
            if state.status == "failed" and state.record.failure and state.record.failure.is_in_settings:
                raise SettingsError(state.reason)
        states += found
    publish(city, Builder(city, lineage).lake, lineage)
    return Outcome(states, stale_count)


def _run(city: City, stale: list[State]) -> None:
    import dagster as dg  # a city that is fresh does not wait for it

    from pipelines.jobs import asset_definitions

    keys = [dg.AssetKey(name) for step in dict.fromkeys(state.step for state in stale) for name in step.assets]
    definitions = asset_definitions(city)
    job = definitions.resolve_job_def(f"build_{definitions.resolve_assets_def(keys[0]).op.name}")
    with dg.DagsterInstance.from_config(str(dagster_home(city))) as instance:
        for tags in _ranges(sorted({state.day for state in stale if state.day})) if stale[0].day else [{}]:
            quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
            try:
                job.execute_in_process(quiet, instance, asset_selection=keys, tags=tags)
            except dg.Failure:  # what failed is in the lake's records
                continue


def _ranges(days: list[date]) -> Iterator[dict[str, str]]:
    start = days[0]
    for day, following in zip(days, [*days[1:], date.max], strict=True):
        if following - day > _WORTH_A_RUN:
            yield {"dagster/asset_partition_range_start": str(start), "dagster/asset_partition_range_end": str(day)}
            start = following
