"""The last part of forgetting, which any run finishes: no result and no old file may still hold the rows."""

from collections.abc import Iterable
from datetime import date, timedelta

from arterial.city.settings import City
from arterial.lake.builder import Builder
from arterial.lake.catalogue import publish
from arterial.lake.store import Lake
from arterial.lake.tidying import tidy
from arterial.sources.index import stored_raw_files
from assets.lineage import city_lineage

_REACH = range(-2, 3)  # days whose results may hold something of a day's rows


def note_purge(lake: Lake, days: Iterable[date]) -> None:
    lake.set_days_to_purge({*lake.days_to_purge(), *(day + timedelta(offset) for day in days for offset in _REACH)})
    lake.request_training()


def finish_purge(city: City) -> None:
    """A day that could not be redone would keep its last good version, and the rows in it. So it is withdrawn."""
    builder = Builder(city, city_lineage(city))
    lake, steps = builder.lake, builder.lineage.steps
    if days := lake.days_to_purge():
        for state in [builder.state(s, day) for s in steps if s.period for day in set(map(s.start_of, days))]:
            if state.status != "fresh":
                lake.withdraw(state.step.name, state.day)
        for step in (step for step in steps if step.learns_from and builder.state(step).status != "fresh"):
            lake.withdraw(step.name, None)
        for step in steps:
            if step.writes and Builder(city, builder.lineage).state(step).status != "fresh":
                (city.folder / step.writes).unlink(missing_ok=True)
        publish(city, lake, builder.lineage)
        tidy(city, lake, stored_raw_files(lake), at_once=True)
        lake.set_days_to_purge([])
