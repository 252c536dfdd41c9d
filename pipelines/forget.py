"""Removing data on purpose: from the raw rows, from all that follows from them, and from the disk."""

from datetime import timedelta

from arterial.city.settings import City
from arterial.errors import SettingsError
from arterial.lake.catalogue import publish
from arterial.lake.store import Lake
from arterial.lake.tidying import tidy
from arterial.sources.forgetting import Choice, forget_rows, rows_chosen
from arterial.sources.index import stored_raw_files
from assets.lineage import city_lineage, city_sources
from pipelines.refresh import look, one_at_a_time, refresh


def describe_choice(city: City, choice: Choice) -> str:
    files = [
        days for source in city_sources(city) for days in rows_chosen(source, city, Lake(city.folder), choice).values()
    ]
    if not files:
        raise SettingsError("No stored rows match. The tables `source_files` and `row_counts` list the files and days.")
    days, count = sorted({day for days in files for day in days}), sum(sum(days.values()) for days in files)
    return f"{count:,} rows of {len(files):,} file{'s' * (len(files) > 1)}, from {days[0]} to {days[-1]}"


def forget_for_good(city: City, choice: Choice) -> list[str]:
    """Returns what still fails."""
    lake, lineage = Lake(city.folder), city_lineage(city)
    with one_at_a_time(lake):
        touched = {
            day
            for source in city_sources(city)
            for days in rows_chosen(source, city, lake, choice).values()
            for day in days
        }
        for source in city_sources(city):
            forget_rows(source, city, lake, choice)
    refresh(city, first=min(touched) - timedelta(2), last=max(touched) + timedelta(2))
    with one_at_a_time(lake):
        # A day that cannot be redone would keep its last good version, and the forgotten rows in it.
        for state in look(city, lineage.steps):
            is_near = state.day and any(state.day + timedelta(offset) in touched for offset in range(-2, 3))
            if is_near and state.status != "fresh":
                lake.withdraw(state.step.name, state.day)
        publish(city, lake, lineage)
    problems = refresh(city, first=min(touched) - timedelta(2), last=max(touched) + timedelta(2)).problems
    with one_at_a_time(lake):
        tidy(city, lake, stored_raw_files(lake), at_once=True)
    return problems
