"""Training, validation and test periods, one after another."""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple

import numpy as np

from arterial.features.calendar import Calendar

_TEST_SHARE, _VALIDATION_SHARE, _MAX_DAYS = 0.2, 0.15, 14
_MAX_TEST_CELLS = 2_500_000  # every one of them gets a forecast for each step
MIN_DAYS = 4


class Split(NamedTuple):
    """Instants, in seconds. `is_fixed` means that no model may learn from the test period, even afterwards."""

    validation_from: int
    test_from: int
    is_fixed: bool


def split_of(days: Collection[date], calendar: Calendar, series_count: int, test_from: int | None = None) -> Split:
    """By whole days that have data. With too few of them, nothing is held out for validation."""
    instants, a_day, is_fixed = calendar.clock(sorted(days)).instants, calendar.slots_a_day, test_from is not None
    if test_from is None:
        count = min(round(len(days) * _TEST_SHARE), _MAX_DAYS, max(_MAX_TEST_CELLS // (series_count * a_day), 1))
        test_from = calendar.start_of(sorted(days)[-count]) if len(days) >= MIN_DAYS else instants[-1] + calendar.slot_s
    before = instants[instants < test_from]
    if round(len(before) / a_day) < MIN_DAYS - 1 or (len(days) < MIN_DAYS and not is_fixed):
        return Split(int(test_from), int(test_from), is_fixed)
    held_out = np.clip(round(len(before) / a_day * _VALIDATION_SHARE), 1, _MAX_DAYS) * a_day
    return Split(int(before[-held_out]), int(test_from), is_fixed)
