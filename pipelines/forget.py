"""Removing data on purpose: from the raw rows, from all that follows from them, and from the disk."""

from datetime import date

from arterial.city.settings import City
from arterial.errors import SettingsError
from arterial.lake.store import Lake
from arterial.sources.declaration import Source
from arterial.sources.forgetting import Choice, forget_rows, rows_chosen
from assets.lineage import city_sources
from pipelines.purging import note_purge
from pipelines.refresh import one_at_a_time, refresh


def describe_choice(city: City, choice: Choice) -> str:
    files = _chosen(city, choice)
    if not files:
        raise SettingsError("No stored rows match. The tables `source_files` and `row_counts` list the files and days.")
    days, count = sorted({day for days in files for day in days}), sum(sum(days.values()) for days in files)
    names = ", ".join(s.name for s in _sources(city, choice) if rows_chosen(s, city, Lake(city.folder), choice))
    return f"{count:,} rows of {len(files):,} file{'s' * (len(files) > 1)} ({names}), from {days[0]} to {days[-1]}"


def forget_for_good(city: City, choice: Choice) -> list[str]:
    """Returns what still fails. If it is stopped half way, the next run finishes it."""
    lake = Lake(city.folder)
    with one_at_a_time(lake):
        note_purge(lake, {day for days in _chosen(city, choice) for day in days})
        for source in _sources(city, choice):
            forget_rows(source, city, lake, choice)
    try:
        refresh(city)
        return refresh(city).problems  # the report, without any day that had to be withdrawn
    except SettingsError as error:
        return [str(error)]


def _sources(city: City, choice: Choice) -> list[Source]:
    return [source for source in city_sources(city) if choice.source in (None, source.name)]


def _chosen(city: City, choice: Choice) -> list[dict[date, int]]:
    return [days for source in _sources(city, choice) for days in rows_chosen(source, city, Lake(city.folder), choice)]
