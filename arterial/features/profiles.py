"""What each series usually does at each time of the week.

A profile keeps sums, so that any day can be taken out of it again. Where they are thin it leans on a wider view: the
weekday on its day type, a slot on the hour around it, and that on the series' other days and the city's shape.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property, reduce
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from arterial.arrays import Array
from arterial.features.calendar import Calendar
from arterial.features.panel import Panel, Readings
from arterial.storable import storable

_WIDE_MINUTES = 60
_SMOOTHINGS, _CAUTIONS = (0, 5, 10, 20, 40), (0.1, 1, 5)
_TRIED_SERIES, _TRIED_DAYS = 48, 7
_WEEKDAY_CAUTION_DAYS = 3


class Usual(NamedTuple):
    """[slot of the day, series], in units of each series' level."""

    mean: Array
    sharp: Array  # hardly smoothed
    broad: Array  # over the hours around
    spread: Array
    support: Array
    doubt: Array  # from 0, to 1 if the series was never seen within hours of this time of day


@storable
@dataclass(frozen=True)
class Profile:
    """`trust` and `sums` are by kind of day, and `squares` by day type. `days` has a checksum for each day in them."""

    level: Array
    trust: Array
    sums: Array
    squares: Array
    days: dict[str, float]
    smoothing_minutes: float = 10
    caution: float = 1  # the readings that the wider view counts as

    @classmethod
    def of(cls, panel: Panel) -> Self:
        shape = panel.calendar.slots_a_day, len(panel.ids)
        total = sum((np.nansum(day.values, axis=0, dtype=float) for day in panel.days.values()), np.zeros(shape[1]))
        count = sum(((~np.isnan(day.values)).sum(axis=0) for day in panel.days.values()), np.zeros(shape[1]))
        level = np.where(count > 0, total / np.maximum(count, 1), total.sum() / max(count.sum(), 1))
        level[level <= 0] = 1
        empty = [np.zeros((kinds, *shape), np.float32) for kinds in (7, 7, 2)]
        profile = cls(level.astype(np.float32), empty[0], empty[1], empty[2], {})
        for day, readings in panel.days.items():
            profile._add(day, readings, panel.calendar, 1)
            profile.days[str(day)] = _checksum(readings)
        return profile

    @classmethod
    def tuned(cls, panel: Panel) -> Self:
        """Smoothed as much as best predicts days that are left out."""
        chosen = np.unique(np.linspace(0, len(panel.ids) - 1, _TRIED_SERIES).astype(int))
        days = {day: Readings(one.values[:, chosen], one.counts[:, chosen]) for day, one in panel.days.items()}
        few = Panel([panel.ids[number] for number in chosen], panel.calendar, days)
        whole, errors = cls.of(few), dict.fromkeys(product(_SMOOTHINGS, _CAUTIONS), 0.0)
        for day in sorted(days)[-_TRIED_DAYS:] if len(days) > 1 else ():
            rest, clock = whole.without(few, [day]), panel.calendar.clock_of(day)
            for minutes, caution in errors:
                usual = replace(rest, smoothing_minutes=minutes, caution=caution).usual(clock.kind[0], panel.calendar)
                errors[minutes, caution] += np.nansum((usual.mean[clock.of_day] * whole.level - days[day].values) ** 2)
        minutes, caution = min(errors, key=errors.__getitem__) if len(days) > 1 else (20, 1)
        return replace(cls.of(panel), smoothing_minutes=minutes, caution=caution)

    def without(self, panel: Panel, days: Iterable[date]) -> Self:
        """As if it had not seen these days. One whose readings have changed since cannot be taken out."""
        seen = [day for day in days if str(day) in self.days and self.days[str(day)] == _checksum(panel.days[day])]
        if not seen:
            return self
        rest = replace(self, trust=self.trust.copy(), sums=self.sums.copy(), squares=self.squares.copy())
        for day in seen:
            rest._add(day, panel.days[day], panel.calendar, -1)
        return rest

    def usual(self, kind: int, calendar: Calendar) -> Usual:
        """On days of that kind's type."""
        is_rest = bool(calendar.rests[kind])
        if is_rest not in self._by_type:
            self._by_type[is_rest] = self._of_type(is_rest, calendar)
        return self._by_type[is_rest]

    def of_weekday(self, kind: int, calendar: Calendar, of_day: Array) -> Array:
        """The mean at those slots of the day, moved by how days of that kind differ from their type."""
        mean, wide = self.usual(kind, calendar).mean, _smoother(calendar.slots_a_day, _WIDE_MINUTES)[of_day]
        caution = self._any_day[1][of_day] * (_WEEKDAY_CAUTION_DAYS / max(len(self.days), 1)) + 1
        own = wide @ (self.sums[kind] - mean * self.trust[kind]) / (wide @ self.trust[kind] + caution)
        return np.asarray(np.maximum(mean[of_day] + own, 0))

    @cached_property
    def _by_type(self) -> dict[bool, Usual]:
        return {}

    @cached_property
    def _any_day(self) -> tuple[Array, Array]:
        """The sums and the trust of all days, over the hours around each slot."""
        wide = _smoother(self.sums.shape[1], _WIDE_MINUTES)
        return wide @ self.sums.sum(axis=0), wide @ self.trust.sum(axis=0)

    def _of_type(self, is_rest: bool, calendar: Calendar) -> Usual:
        narrow, wide = (_smoother(calendar.slots_a_day, m) for m in (self.smoothing_minutes, _WIDE_MINUTES))
        alike = np.flatnonzero(calendar.rests == is_rest)
        trust, sums = (reduce(np.add, (by_kind[one] for one in alike)) for by_kind in (self.trust, self.sums))
        wide_sums, wide_trust, narrow_trust = wide @ sums, wide @ trust, np.maximum(narrow @ trust, 0)
        city = _leaning(*(part.sum(axis=1, keepdims=True) for part in self._any_day), prior=1)
        city_today = _leaning(*(part.sum(axis=1, keepdims=True) for part in (wide_sums, wide_trust)), prior=city)
        any_day = _leaning(*self._any_day, prior=city)
        broad = _leaning(wide_sums, wide_trust, prior=any_day * ((city_today + 0.01) / (city + 0.01)))
        mean = _leaning(narrow @ sums, narrow_trust, prior=broad, caution=self.caution)
        squares = self.squares[int(is_rest)] + mean * (mean * trust - 2 * sums)
        spread = _leaning(narrow @ squares, narrow_trust, prior=squares.sum(axis=0) / (trust.sum(axis=0) + 1))
        sharp = _leaning(sums, trust, prior=mean)
        return Usual(
            mean,
            sharp,
            broad,
            np.sqrt(np.maximum(spread, 0)),
            np.log1p(narrow_trust),
            np.exp(-np.clip(self._any_day[1], 0, 20)),
        )

    def _add(self, day: date, readings: Readings, calendar: Calendar, sign: int) -> None:
        clock, trust = calendar.clock_of(day), sign * readings.trust
        kind, scaled = clock.kind[0], np.nan_to_num(readings.values / self.level)
        # Of an hour that the clocks repeat, one pass counts.
        rows = slice(None) if len(trust) == calendar.slots_a_day else clock.of_day
        self.trust[kind, rows] += trust
        self.sums[kind, rows] += trust * scaled
        self.squares[int(calendar.rests[kind]), rows] += trust * scaled**2


def _leaning(sums: Array, trust: Array, *, prior: Array | float, caution: float = 1) -> Array:
    found = sums + (prior if caution == 1 else caution * prior)
    found /= trust + caution
    return found


def _checksum(readings: Readings) -> float:
    return float(np.nansum(readings.values, dtype=float))


@cache
def _smoother(slots_a_day: int, minutes: float) -> Array:
    """A bell of height 1 around each slot of the day, going round midnight."""
    apart = np.abs(np.arange(slots_a_day) - np.arange(slots_a_day)[:, None])
    widths = np.minimum(apart, slots_a_day - apart) * 1440 / slots_a_day / max(minutes, 1e-3)
    return np.where(widths < 4, np.exp(-(np.minimum(widths, 4) ** 2) / 2), 0).astype(np.float32)
