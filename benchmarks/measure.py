"""Clocks and scales."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float = 0
    output: str = ""

    def __str__(self):
        return f"{self.wall_s:.2f} s" + (f", {self.peak_mb:,.0f} MB" if self.peak_mb else "")


def timed(work, *arguments):
    cpu, wall = time.process_time(), time.perf_counter()
    work(*arguments)
    return Cost(time.perf_counter() - wall, time.process_time() - cpu)


def python(*arguments):
    """A whole process, start-up included."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)


def arterial(*arguments):
    return python("-m", "pipelines", *arguments)
