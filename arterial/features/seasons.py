"""Counts laid out by day and time of day, beside what is usual at each.

Everything here looks back over a fixed span and is fitted on nothing, so a station that no model has seen has the same
features as any other. A position counts slots on the local clock: it is day times slots a day, plus slot of the day.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from arterial.arrays import Array, Mask
from arterial.features.calendar import Calendar
from arterial.features.panel import Panel

MEMORY_DAYS, RECENT_DAYS, SIZE_DAYS = 56, 10, 28
_KIND_HALF_LIFE, _TYPE_HALF_LIFE = 21, 7  # days
_TELLING = 30  # the passengers at which a weekday's own mean counts as much as that of its type of day
_CLOSED_SHARE, _CLOSED_DAYS, _FEW = 1 / 3, 14, 4


class Usual(NamedTuple):
    """[position, series], from the days up to the day before yesterday. So all of it is known a day ahead."""

    best: Array
    of_kind: Array  # the plain mean at that time of the week
    of_type: Array  # on recent working days, or on recent rest days
    support: Array  # the days of that kind behind it


def days_needed(first: date, last: date) -> list[date]:
    """For origins between those two days."""
    back = MEMORY_DAYS + RECENT_DAYS + _CLOSED_DAYS
    return [first + timedelta(offset) for offset in range(-back, (last - first).days + 3)]


class Seasons:
    """For origins between two days. `modes` numbers each series' mode."""

    def __init__(self, panel: Panel, modes: Array, first: date, last: date) -> None:
        self.calendar, self.modes, self.a_day = panel.calendar, modes, panel.calendar.slots_a_day
        days = days_needed(first, last)
        self.days, self.clock = days[_CLOSED_DAYS:], panel.calendar.clock(days[_CLOSED_DAYS:])
        self.kinds = np.array([self.calendar.clock_of(day).kind[0] for day in self.days])
        sizes = [len(self.calendar.clock_of(day).instants) for day in self.days]
        self.positions = np.arange(len(self.days)).repeat(sizes) * self.a_day + self.clock.of_day
        self.start = MEMORY_DAYS * self.a_day  # nothing is usual before this position

        reported = by_day(panel.span(days).values, days, self.calendar)
        is_closed = _closed(reported, modes)[_CLOSED_DAYS:]
        self.is_reported = ~np.isnan(reported[_CLOSED_DAYS:].reshape(-1, len(modes)))
        self.values = np.where(is_closed, np.float32(0), reported[_CLOSED_DAYS:]).reshape(-1, len(modes))
        self.usual, self.size = self.usual_of(self.values), _sizes(self.values.reshape(len(self.days), self.a_day, -1))

    def position_of(self, instants: Array) -> Array:
        return np.asarray(self.positions[np.searchsorted(self.clock.instants, instants)])

    def usual_of(self, values: Array) -> Usual:
        """Where there are few passengers, a weekday leans on the others of its type."""
        flat, rests = values.reshape(len(self.days), -1), self.calendar.rests[self.kinds]
        age = np.arange(MEMORY_DAYS, len(self.days))[:, None] - np.arange(len(self.days))
        counts = (age >= 2) & (age <= MEMORY_DAYS)
        same_kind, same_type = (counts & (one[MEMORY_DAYS:, None] == one) for one in (self.kinds, rests))
        known, filled = (~np.isnan(flat)).astype(np.float32), np.nan_to_num(flat)

        def mean(weights: Array) -> tuple[Array, Array]:
            total, weight = (weights.astype(np.float32) @ one for one in (filled, known))
            return total / np.where(weight > 0, weight, np.float32(np.nan)), weight

        of_type = mean((same_type + 1e-4 * counts) * 0.5 ** (age / _TYPE_HALF_LIFE))[0]
        (of_kind, support), lately = mean(same_kind), mean(same_kind * 0.5 ** (age / _KIND_HALF_LIFE))[0]
        passengers = support * of_type
        share = support / (support + 0.3) * (passengers + 1) / (passengers + _TELLING)
        best = of_type + share * np.nan_to_num(lately - of_type)
        before = np.full((self.start, values.shape[1]), np.nan, np.float32)
        return Usual(
            *(np.vstack([before, one.reshape(-1, values.shape[1])]) for one in (best, of_kind, of_type, support))
        )

    def earlier_days(self, alike: Array, count: int) -> Array:
        """[day, rank]: how many days back the latest lie that are the same in `alike`; or further than is known."""
        found = np.full((len(self.days), count), len(self.days))
        for day in range(MEMORY_DAYS, len(self.days)):
            back = 1 + np.flatnonzero(alike[day - MEMORY_DAYS : day][::-1] == alike[day])[:count]
            found[day, : len(back)] = back
        return found


class Tally:
    """Running sums of what was observed and what was usual, over the cells that have both.

    They are given as [position from `start`, column].
    """

    def __init__(self, observed: Array, usual: Array, start: int) -> None:
        self._start, both = start, ~np.isnan(observed + usual)
        self._sums = np.zeros((len(both) + 1, both.shape[1], 3))
        for number, values in enumerate((observed, usual, both)):
            np.cumsum(np.where(both, values, 0), axis=0, dtype=float, out=self._sums[1:, :, number])

    def over(self, ends: Array, slots: int | Array, columns: Array) -> tuple[Array, Array]:
        """The two sums over so many slots before each end, and NaN where those have no value."""
        width, flat = self._sums.shape[1], self._sums.reshape(-1, 3)
        late, early = (flat.take(np.maximum(at - self._start, 0) * width + columns, 0) for at in (ends, ends - slots))
        observed, usual, count = np.moveaxis((late - early).astype(np.float32), -1, 0)
        return np.where(count > 0.5, observed, np.float32(np.nan)), usual


def by_day(values: Array, days: Sequence[date], calendar: Calendar) -> Array:
    """From whole days end to end, to [day, slot of the day, series]. Of a repeated hour, the first pass counts."""
    sizes = [len(calendar.clock_of(day).instants) for day in days]
    positions = np.arange(len(days)).repeat(sizes) * calendar.slots_a_day + calendar.clock(days).of_day
    taken, first = np.unique(positions, return_index=True)
    found = np.full((len(days) * calendar.slots_a_day, values.shape[1]), np.nan, np.float32)
    found[taken] = values[first]
    return found.reshape(len(days), calendar.slots_a_day, -1)


def _closed(values: Array, modes: Array) -> Mask:
    """Where a mode's silence means that its working stations have nobody. Any other is a gap in its feed.

    It is closed if it is often silent at that time of day, or was in both of the last weeks. And where it has only a
    few passengers, a slot with none is no surprise.
    """
    days = np.arange(len(values))
    lately = ((days[:, None] > days) & (days[:, None] - days <= _CLOSED_DAYS)).astype(np.float32)
    is_seen, members = ~np.isnan(values), np.eye(modes.max() + 1, dtype=np.float32)[modes]
    is_silent = is_seen @ members == 0
    works = ~is_silent.all(axis=1, keepdims=True)
    silent, working = (np.tensordot(lately, one, 1) for one in (is_silent & works, works))
    is_closed = is_silent & (silent > 0) & (silent >= _CLOSED_SHARE * working)
    week, fortnight = (days[:, None] - days == back for back in (7, 14))
    had_begun = (lately * (days[:, None] - days > 7)) @ works[:, 0] > 0
    is_closed |= is_silent & had_begun[:, None] & (np.tensordot(week | fortnight, ~is_silent * 1.0, 1) == 0)
    is_quiet = np.tensordot(lately, np.nan_to_num(values) @ members, 1) < _FEW * working
    is_closed |= is_silent & is_quiet & np.roll(works, 1, axis=0)
    return np.asarray(is_closed[..., modes] & (lately @ is_seen.any(axis=1) > 0)[:, None])


def _sizes(values: Array) -> Array:
    """[day, series]: the mean of a slot in the days before."""
    days = np.arange(len(values))
    lately = ((days[:, None] > days) & (days[:, None] - days <= SIZE_DAYS)).astype(np.float32)
    total, count = lately @ np.nansum(values, axis=1), lately @ (~np.isnan(values)).sum(axis=1, dtype=np.float32)
    return np.asarray(total / np.where(count > 0, count, np.float32(np.nan)))
