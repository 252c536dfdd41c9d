"""The network from stored tables, loaded once for all the days of a run."""

import threading
from functools import lru_cache

from arterial.lake.store import Stored
from arterial.network.model import Network

_LOADING = threading.Lock()


def stored_network(links: Stored, banned_turns: Stored) -> Network:
    with _LOADING:
        return _network(links, banned_turns)


@lru_cache(maxsize=1)
def _network(links: Stored, banned_turns: Stored) -> Network:
    return Network.from_tables(links.read(), banned_turns.read())
