"""Removing raw rows on purpose.

The user's file is left alone, so the index remembers not to take them from it again.
"""

from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

import duckdb

from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.store import Lake
from arterial.sources.declaration import Source
from arterial.sources.index import Forgotten, RawFile, load_index, place_of, save_index
from arterial.sources.raw_rows import RawRows


@dataclass(frozen=True)
class Choice:
    """Rows of these files, or with none named of all, on these days."""

    names: tuple[str, ...] = ()
    first: date = date.min
    last: date = date.max
    source: str | None = None

    def days_of(self, file: RawFile, city: City, lake: Lake) -> list[date]:
        if self.names and not any(_is_named(file, name, city, lake) for name in self.names):
            return []
        return [day for day in file.days if self.first <= day <= self.last]


def rows_chosen(source: Source, city: City, lake: Lake, choice: Choice) -> list[dict[date, int]]:
    """For each file, its count by day."""
    days = ((file, choice.days_of(file, city, lake)) for file in load_index(lake, source).files)
    return [{day: file.days[day].count for day in chosen} for file, chosen in days if chosen]


def forget_rows(source: Source, city: City, lake: Lake, choice: Choice) -> None:
    with lake.lock(source.raw.name), duckdb.connect() as db:
        index = load_index(lake, source).model_copy(deep=True)
        rows = RawRows(source, index.timezone, lake, Sql(db, lake))
        chosen = [(file, choice.days_of(file, city, lake)) for file in index.files]
        spared = {part.values for file, days in chosen for day, part in file.days.items() if day not in days}
        for file, days in chosen:
            for day in days:
                place = (file.place or "nowhere") if file.days[day].values in spared else None
                index.forgotten.append(Forgotten(day=day, rows=file.days[day], content=file.content, place=place))
        index.files = [rows.without_days(file, days) for file, days in chosen]
        save_index(lake, source, index)


def _is_named(file: RawFile, name: str, city: City, lake: Lake) -> bool:
    """As `source_files` shows it, by a pattern, or by its path from here or from the city's folder."""
    paths = [Path(name).absolute(), city.folder / name]
    names = {str(path.relative_to(city.folder) if path.is_relative_to(city.folder) else path) for path in paths}
    labels = (file.label, file.label.partition(" (until ")[0])  # a file's name stands for its earlier periods too
    is_labelled = any(label == other or fnmatchcase(label, other) for other in names for label in labels)
    return is_labelled or file.place in {place_of(other, lake) for other in names}
