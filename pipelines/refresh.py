"""Bringing a city up to date: find what is stale, and have Dagster run just that."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from filelock import Timeout

from arterial.city.settings import City
from arterial.errors import SettingsError
from arterial.lake.builder import Builder, State
from arterial.lake.catalogue import publish
from arterial.lake.steps import Step
from arterial.lake.store import Lake
from arterial.lake.tidying import tidy
from arterial.progress import CONSOLE
from arterial.sources.freshness import feeds
from arterial.sources.index import stored_raw_files
from assets.lineage import city_lineage, city_sources
from pipelines.alerts import alert
from pipelines.icing_alerts import alert_icing
from pipelines.purging import finish_purge


@dataclass(frozen=True)
class Outcome:
    states: list[State]
    stale_count: int
    problems: list[str]
    notices: list[str]


def refresh(
    city: City, *, first: date = date.min, last: date = date.max, until: str | None = None, retrain: bool = False
) -> Outcome:
    """A failed day stops neither the other days nor the phase after them."""
    lineage, lake = city_lineage(city), Lake(city.folder)
    states, stale_count, phases = [], 0, lineage.plan(until)
    with one_at_a_time(lake):
        if retrain:
            lake.request_training()
        for steps in phases:
            found = look(city, steps, first, last)
            if stale := [state for state in found if state.is_due]:
                from pipelines.runs import run_stale  # a city that is fresh does not wait for Dagster

                run_stale(city, stale)
                found, stale_count = look(city, steps, first, last), stale_count + len(stale)
            for state in found:
                if state.status == "failed" and state.record.failure and state.record.failure.is_in_settings:
                    finish_purge(city)
                    alert(city, "run_failed", [state.reason])
                    raise SettingsError(state.reason)
            states += found
        finish_purge(city)
        publish(city, lake, lineage)
        notices = alert_icing(city) + tidy(city, lake, stored_raw_files(lake))
    problems, stopped = [state.problem for state in states if state.problem], stopped_feeds(city)
    notices += stopped + alert(city, "run_failed", problems) + alert(city, "feed_stopped", stopped)
    return Outcome(states, stale_count, problems, notices)


def look(city: City, steps: Sequence[Step], first: date = date.min, last: date = date.max) -> list[State]:
    builder = Builder(city, city_lineage(city))
    return [
        builder.state(step, day)
        for step in steps
        for day in (
            sorted(d for d in builder.days(step) if step.start_of(first) <= d <= last) if step.period else [None]
        )
    ]


def stopped_feeds(city: City) -> list[str]:
    found = (feed for source in city_sources(city) for feed in feeds(source, city, Lake(city.folder)))
    return [feed.message for feed in found if feed.has_stopped]


@contextmanager
def one_at_a_time(lake: Lake) -> Iterator[None]:
    """Runs may overlap safely, as backfills do, but a second refresh would only repeat the first one's work."""
    lake.create()
    if is_refreshing(lake):
        CONSOLE.print("Waiting for another run on this city to end.")
    with lake.lock("refresh"):
        yield


def is_refreshing(lake: Lake) -> bool:
    try:
        with lake.lock("refresh").acquire(blocking=False):
            return False
    except Timeout:
        return True
