"""Stopping work on other threads."""

import time
from contextlib import suppress
from threading import Event

import pytest

from arterial.threads import stop_if_asked, workers


def test_ctrl_c_reaches_a_worker_after_another_has_closed_its_own_pool():
    has_started, has_closed = Event(), Event()

    def with_a_pool():
        with suppress(KeyboardInterrupt), workers(1):
            while True:
                stop_if_asked()
                time.sleep(0.001)
        has_closed.set()

    def beside_it():
        has_started.set()
        has_closed.wait()
        stop_if_asked()

    with suppress(KeyboardInterrupt), workers(2) as pool:
        pool.submit(with_a_pool)
        other = pool.submit(beside_it)
        has_started.wait()
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        other.result()
    stop_if_asked()
