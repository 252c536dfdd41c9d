"""One day's readings, with some hours on either side, against their profile."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import cached_property

import numpy as np

from arterial.arrays import Array
from arterial.features.calendar import Clock
from arterial.features.panel import Panel, Readings
from arterial.features.profiles import Profile
from arterial.threads import stop_if_asked

Features = dict[str, Array]  # each broadcasts to [slot, series]


class Scene:
    """Values are in units of each series' level. A `surprise` is a value less the usual one, and 0 in a gap.

    It starts a day before `day`, and ends `after_minutes` past it. `today` are that day's rows.
    """

    def __init__(self, panel: Panel, profile: Profile, day: date, after_minutes: int) -> None:
        stop_if_asked()
        self.panel, self.level, self._minutes = panel, profile.level, panel.calendar.slot_minutes
        days = [day + timedelta(offset) for offset in (-1, 0, 1)]
        sizes = [len(panel.calendar.clock_of(one).instants) for one in days]
        self.today = np.arange(sizes[0], sizes[0] + sizes[1])
        end = self.today[-1] + 1 + after_minutes // self._minutes
        self.clock = Clock(*(part[:end] for part in panel.calendar.clock(days)))
        readings = Readings(*(part[:end] for part in panel.span(days)))
        self.values, self.trust = readings.values / profile.level, readings.trust
        self._profile = profile
        self.mean = self.usual("mean", np.arange(len(self.values)))
        self.surprise = np.nan_to_num(self.values - self.mean, copy=False)

    def usual(self, part: str, slots: Array) -> Array:
        """`of_weekday`, or one of the fields of `Usual`."""
        parts, calendar = [self.values[:0]], self.panel.calendar
        for run in np.split(slots, np.flatnonzero(np.diff(self.clock.kind[slots])) + 1) if len(slots) else ():
            kind, of_day = self.clock.kind[run[0]], self.clock.of_day[run]
            if part == "of_weekday":
                parts.append(self._profile.of_weekday(kind, calendar, of_day))
            else:
                parts.append(getattr(self._profile.usual(kind, calendar), part)[of_day])
        return np.concatenate(parts)

    def slots_in(self, minutes: float) -> int:
        return max(round(minutes / self._minutes), 1)

    @cached_property
    def last_seen(self) -> Array:
        """The latest row with a value, up to each row; or -1."""
        rows = np.arange(len(self.trust), dtype=np.int16)[:, None]
        return np.maximum.accumulate(np.where(self.trust > 0, rows, np.int16(-1)), axis=0)

    def fading(self, slots: Array, half_life_minutes: float, *, sides: Sequence[int] = (-1,)) -> Array:
        """Weights [slot, row] that halve with time, on the rows before each slot (side -1) or after it (side 1)."""
        apart = np.arange(len(self.values)) - slots[:, None]
        halvings = (np.abs(apart) - 1) * self._minutes / half_life_minutes
        counts = np.isin(np.sign(apart), sides) & (halvings < 12) & (np.abs(apart) * self._minutes <= 23 * 60)
        return np.where(counts, np.exp2(-np.minimum(halvings, 12)), 0).astype(np.float32)

    def pooled(self, weights: Array, *series: Array) -> list[Array]:
        """The summed trust under the weights, and then the trusted sum of each of `series`."""
        used = np.flatnonzero(weights.any(axis=0))
        rows = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        weights, trust = weights[:, rows], self.trust[rows]
        return [weights @ trust, *(weights @ (trust * one[rows]) for one in series)]

    def circumstances(self, slots: Array) -> Features:
        """The calendar at each slot, and each feed as it stood at the slot's start."""
        calendar, kind = self.panel.calendar, self.clock.kind[slots, None]
        turn = self.clock.of_day[slots, None] / calendar.slots_a_day
        return {
            "hour": turn * 24,
            **{f"hour_{f.__name__}_{n}": f(2 * np.pi * n * turn) for n in (1, 2) for f in (np.sin, np.cos)},
            "is_rest_day": calendar.rests[kind],
            **{name: feed.at(self.clock.instants[slots]) for name, feed in self.panel.feeds.items()},
        }

    def window(self, slots: Array, series: Array, offsets: Array) -> Array:
        """[cell, offset, channel]: the value or else the usual one, the surprise, and the trust."""
        cells = np.clip(slots[:, None] + offsets, 0, len(self.values) - 1) * len(self.level) + series[:, None]
        surprise = self.surprise.take(cells)
        return np.stack([self.mean.take(cells) + surprise, surprise, self.trust.take(cells)], axis=-1)


def at_rows(values: Array, rows: Array) -> Array:
    """Each series' value in its own row, and NaN where that lies outside."""
    found = np.take_along_axis(values, np.clip(rows, 0, len(values) - 1), 0)
    return np.where((rows >= 0) & (rows < len(values)), found, np.float32(np.nan))


def mean_of(total: Array, trust: Array) -> Array:
    """NaN where there is next to nothing behind it."""
    return np.asarray(total / np.where(trust > 1e-3, trust, np.float32(np.nan)))
