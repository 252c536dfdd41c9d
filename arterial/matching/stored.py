"""The matcher from stored tables, loaded once for all the days of a run."""

import threading
from functools import lru_cache
from pathlib import Path

from arterial.city.settings import City
from arterial.lake.store import Lake, Stored
from arterial.matching.matcher import Matcher
from arterial.network.stored import stored_network

_LOADING = threading.Lock()


def stored_matcher(city: City, links: Stored, banned_turns: Stored) -> Matcher:
    with _LOADING:
        return _matcher(links, banned_turns, city.matching.gps_error_m, Lake(city.folder).root / "cache")


@lru_cache(maxsize=1)
def _matcher(links: Stored, banned_turns: Stored, gps_error_m: float, cache_dir: Path) -> Matcher:
    return Matcher(stored_network(links, banned_turns), gps_error_m=gps_error_m, cache_dir=cache_dir)
