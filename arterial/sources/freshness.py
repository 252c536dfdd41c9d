"""Whether each of a source's feeds is still delivering."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from arterial.city.days import day_span
from arterial.city.settings import City
from arterial.lake.store import Lake
from arterial.sources.declaration import Source
from arterial.sources.index import RawFile, load_index


class Feed(NamedTuple):
    has_stopped: bool
    message: str


def feeds(source: Source, city: City, lake: Lake) -> list[Feed]:
    """By the time of the latest reading and not of the latest file, so that a feed resending old rows has stopped."""
    now, found = datetime.now(UTC), []
    for options in source.entries(city):
        if options.max_silence_hours:
            files = [file for file in load_index(lake, source).files if file.pattern == options.path]
            latest = max((time for file in files for time in _latest(file, city.timezone, now)), default=None)
            has_stopped = latest is not None and now - latest > timedelta(hours=options.max_silence_hours)
            state = f"has stopped (the limit is {options.max_silence_hours:g} hours)" if has_stopped else "is live"
            reading = (
                f"{state}: its latest reading is from {latest.astimezone(city.zone):%Y-%m-%d %H:%M}"
                if latest
                else "has no reading yet"
            )
            found.append(Feed(has_stopped, f"The {source.name} feed {options.path} {reading}."))
    return found


def _latest(file: RawFile, timezone: str, now: datetime) -> list[datetime]:
    """A wild date in the future is no sign of life.

    A file that has one counts by the last of its days to have begun.
    """
    times = [member.last_time for member in file.members.values() if member.last_time]
    if all(time < now + timedelta(days=1) for time in times):
        return times
    return [start for day in file.days if (start := day_span(day, timezone)[0]) < now]
