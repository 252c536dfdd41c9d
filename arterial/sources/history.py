"""Which rows of files that are gone, or have rolled on, are history to keep."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date
from functools import cache

from arterial.city.days import period_of
from arterial.city.entries import Files
from arterial.city.settings import City
from arterial.lake.store import Lake
from arterial.sources.declaration import Source
from arterial.sources.index import RawFile, find_files, place_of, require_matches
from arterial.sources.raw_rows import RawRows
from arterial.tables.accounts import ROW_COUNTS


def worth_keeping(absent: list[RawFile], present: Collection[RawFile], city: City, rows: RawRows) -> list[RawFile]:
    """Not a file that has only been renamed, nor one that is still there and that the settings now pass by."""
    lake, entries = rows.lake, rows.source.entries(city)
    passed_by = {
        place_of(found.name, lake)
        for pattern in {file.pattern for file in absent}
        for found in find_files(city, Files(path=pattern), rows.source.takes)
    }
    starting_alike = defaultdict(list)
    for file in present:
        starting_alike[file.first_time].append(file)
    blamed = cache(lambda day: _blamed(lake, rows.source, day))

    kept = []
    for file in sorted(absent, key=lambda file: file.label):
        if not file.data or any(rows.is_within(file, other) for other in starting_alike[file.first_time]):
            continue
        if file.place in passed_by:
            require_matches(city, rows.source)  # or a slip of the keyboard would empty the warehouse
            continue
        # Deleting a file that holds a day back is the remedy, not a rotation.
        file = rows.without_days(file, [day for day in file.days if file.members.keys() & blamed(day)])
        own = [options for options in entries if options.path == file.pattern] or entries
        if file.keeps_ids and not any(options.keep_ids for options in own):
            file = rows.with_ids_hashed(file)
        kept += [file.model_copy(update={"error": None})] if file.data else []
    return kept


def _blamed(lake: Lake, source: Source, day: date) -> set[str]:
    """The files that hold a day back, of those whose rows for it were never published."""
    start = period_of(day, source.period)[0]
    record = lake.record(source.clean_name, start)
    if not (record and (breach := record.breaches(start).get(day))):
        return set()
    counts = record.files.get(ROW_COUNTS.name)
    published = [row["file"] for row in lake.stored(ROW_COUNTS, counts).read().to_pylist() if row["day"] == day]
    return {name for name in breach.files if not name.startswith(tuple(published))}
