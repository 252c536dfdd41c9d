"""Training, validation and test periods, one after another."""

from typing import NamedTuple

import numpy as np

from arterial.features.panel import Panel
from arterial.features.periods import MAX_HELD_OUT_DAYS, MIN_DAYS, full_days, held_out_for_test

_VALIDATION_SHARE = 0.15
_MAX_TEST_CELLS = 2_500_000  # every one of them gets a forecast for each step


class Split(NamedTuple):
    """Instants, in seconds. `is_fixed` means that no model may learn from the test period, even afterwards."""

    validation_from: int
    test_from: int
    is_fixed: bool


def split_of(
    panel: Panel, test_from: int | None = None, most_days: int = MAX_HELD_OUT_DAYS, most_cells: int = _MAX_TEST_CELLS
) -> Split:
    """By full days. With too few of them, nothing is held out for validation."""
    calendar, a_day, is_fixed = panel.calendar, panel.calendar.slots_a_day, test_from is not None
    known = panel if test_from is None else panel.before(test_from)
    days = full_days({day: int(np.count_nonzero(readings.counts)) for day, readings in known.days.items()})
    if test_from is None:
        if not (count := min(held_out_for_test(len(days), most_days), max(most_cells // (len(panel.ids) * a_day), 1))):
            return Split(panel.end, panel.end, is_fixed)
        test_from = calendar.start_of(days[-count])
    before = [instant for day in days for instant in calendar.clock_of(day).instants if instant < test_from]
    if round(len(before) / a_day) < MIN_DAYS - 1:
        return Split(test_from, test_from, is_fixed)
    held_out = np.clip(round(len(before) / a_day * _VALIDATION_SHARE), 1, most_days) * a_day
    return Split(int(before[-held_out]), test_from, is_fixed)
