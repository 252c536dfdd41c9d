"""Using the second core on one stream of work, and stopping work on other threads."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

_STOPPING = Event()


@contextmanager
def workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """Only the main thread hears Ctrl-C. Long work on these hears of it by calling `stop_if_asked`."""
    pool, is_asking = ThreadPoolExecutor(count), False
    try:
        yield pool
    except BaseException as error:
        if is_asking := not isinstance(error, Exception | GeneratorExit) and not _STOPPING.is_set():
            _STOPPING.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        if is_asking:  # a pool within a pool must leave the request for the other workers
            _STOPPING.clear()


def stop_if_asked() -> None:
    if _STOPPING.is_set():
        raise KeyboardInterrupt


def one_ahead[Item](items: Iterable[Item]) -> Generator[Item]:
    """Make each item on another thread while the one before is used. Arrow, DuckDB and NumPy release the GIL."""
    own = ([item] for item in items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, own, list[Item]())
        while made := coming.result():
            coming = pool.submit(next, own, list[Item]())
            yield made.pop()
