"""Using the second core on one stream of work."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def one_ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """Make each item on another thread while the one before is used. Arrow, DuckDB and NumPy release the GIL."""
    own = ([item] for item in items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, own, list[Item]())
        while made := coming.result():
            coming = pool.submit(next, own, list[Item]())
            yield made.pop()
