"""Fetching each live feed when it is due."""

import sys
import time
from collections.abc import Iterator

from arterial.city.settings import City
from arterial.errors import SettingsError
from arterial.lake.store import digest
from arterial.sources.polling import poll, polled_feeds


def poll_due(city: City, last: dict[str, float]) -> Iterator[str]:
    """Yields what failed. `last` is when each feed was last tried, and is brought up to date."""
    for entry in polled_feeds(city):
        feed = digest(entry.path, entry.url)
        if time.time() >= last.get(feed, 0) + entry.poll_s:
            last[feed] = time.time()
            yield from poll(city, entry)


def keep_polling(city: City, *, once: bool) -> int:
    """Returns the exit status. A feed that fails is tried again at its next turn."""
    if not (feeds := polled_feeds(city)):
        raise SettingsError("No [[gtfs_realtime]] or [[gbfs]] entry has a `url` to fetch.")
    print(
        f"Fetching into "
        f"{', '.join(str(city.locate(entry.path)) for entry in feeds)}{'' if once else ', until Ctrl-C'}.",
        flush=True,
    )
    last: dict[str, float] = {}
    while True:
        failures = list(poll_due(city, last))
        for failure in failures:
            print(failure, file=sys.stderr, flush=True)
        if once:
            return int(bool(failures))
        time.sleep(1)
