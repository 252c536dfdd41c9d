"""What was known of a station at an origin, and of the slot that it is asked about.

Most features are the logarithm of a ratio to the usual, so that they mean the same at every station of every mode.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from arterial.arrays import Array
from arterial.features.calendar import Calendar
from arterial.features.graphs import Neighbours
from arterial.features.panel import Panel
from arterial.features.scene import Features
from arterial.features.seasons import Seasons, Tally, by_day
from arterial.threads import stop_if_asked

STALE_DAYS = 7  # a station that has been silent for longer is given only what is usual
LIVE_DAYS = 28  # and after this, nothing
_CELLS_AT_ONCE, _MOST_DAYS = 1_500_000, 120
_SPANS = {"3h": 3, "8h": 8, "day": 24, "2days": 48}  # hours
_ALIKE_DAYS, _YEAR_DAYS = 5, 364


class Now(NamedTuple):
    """For cells, each a series at an origin. Its own counts are read before `cut`, and other modes' before `origin`."""

    series: Array
    origin: Array
    cut: Array
    size: Array
    features: Features


class Ahead(NamedTuple):
    """For rows, each a cell and a later slot. `guesses` are in boardings, and have no gaps."""

    guesses: Features
    level: Array
    features: Features


def in_blocks(days: Sequence[date], cells_a_day: int, most_days: int = _MOST_DAYS) -> Iterator[list[date]]:
    """Runs of days that are short enough for one outlook."""
    most, block = np.clip(_CELLS_AT_ONCE // max(cells_a_day, 1), 7, most_days), list[date]()
    for day in days:
        if block and (day - block[0]).days >= most:
            yield block
            block = []
        block.append(day)
    if block:
        yield block


def days_a_year_ago(day: date, calendar: Calendar) -> list[date]:
    """The day that was most like it: the same holiday or its eve, or else the same weekday. Then three plain ones."""
    plain = day - timedelta(_YEAR_DAYS)
    for shift in (0, 1):
        if name := calendar.holiday(day + timedelta(shift)):
            near = (plain + timedelta(offset) for offset in sorted(range(-40, 41), key=abs))
            like = next((one for one in near if calendar.holiday(one + timedelta(shift)) == name), plain)
            break
    else:
        like = plain
    return [like, *(plain - timedelta(7 * weeks) for weeks in (1, 2, 3))]


class Outlook(Seasons):
    """`graphs` are `correlation` and `distance` within a mode, and `other_modes`. Any may be absent."""

    def __init__(self, panel: Panel, modes: Array, graphs: Mapping[str, Neighbours], first: date, last: date) -> None:
        stop_if_asked()
        super().__init__(panel, modes, first, last)
        self._panel, start = panel, self.start
        both = ~np.isnan(self.values + self.usual.best)[start:]
        pair = [np.where(both, one[start:], 0) for one in (self.values, self.usual.best)]
        members = np.eye(modes.max() + 1, dtype=np.float32)[modes]
        # Neighbours weigh by the root of their size: a large one is less noisy, but must not drown the rest.
        scale = np.sqrt(np.nan_to_num(self.size[start // self.a_day :]) + 1).repeat(self.a_day, axis=0)
        self._own, self._pooled = Tally(self.values[start:], self.usual.best[start:], start), {}
        pools = {"mode": members} | ({"other_modes": 1 - members} if members.shape[1] > 1 else {})
        for name, matrix in pools.items():
            self._pooled[name] = self._tally([one @ matrix for one in (*pair, both)]), modes
        for name, graph in graphs.items():
            sums = [graph.total(one / scale) for one in (*pair, both)]
            self._pooled["other_modes_near" if name == "other_modes" else name] = (
                self._tally(sums),
                np.arange(len(modes)),
            )
        self._alightings = None
        if feed := panel.feeds.get("alightings"):
            left = by_day(feed.at(self.clock.instants + self.calendar.slot_s), self.days, self.calendar)
            left = left.reshape(self.values.shape)
            self._alightings = Tally(left[start:], self.usual_of(left).best[start:], start)

    def is_live(self, instants: Array, series: Array) -> Array:
        """Whether each had reported before the origin, and lately."""
        origin = self.position_of(instants)
        return np.asarray(origin - self._last_seen[origin - 1, series] <= LIVE_DAYS * self.a_day)

    def now(self, instants: Array, series: Array, delay: Array | int = 0) -> Now:
        """`delay` hides that many of the latest slots of each cell's own mode, as when its feed runs late."""
        origin = self.position_of(instants)
        cut = np.maximum(
            self._last_seen[np.subtract(origin - 1, delay, dtype=int), series] + 1, origin - STALE_DAYS * self.a_day
        )
        last, size = self.at(cut - 1, series), self.size[origin // self.a_day, series]
        size = np.nan_to_num(np.where(np.isnan(size), last, size))
        caution, hour = _caution(size), self.a_day // 24
        spans = {"slot": 1, **{name: hours * hour for name, hours in _SPANS.items()}}
        features = {
            "size": np.log1p(size),
            "age": np.log1p(origin - cut),
            "last": np.log((last + caution) / (size + caution)),
        }
        for name, slots in spans.items():
            observed, usual = self._own.over(cut, slots, series)
            features[f"own_{name}"] = _log_ratio(observed, usual, caution)
            if name in ("slot", "3h"):
                features[f"own_{name}_usual"] = np.log((usual + caution) / (size + caution))
        features |= {f"own_lag_{n}": _log_ratio(*self._own.over(cut - n + 1, 1, series), caution) for n in (2, 3)}
        for name, (tally, columns) in self._pooled.items():
            end = origin if name.startswith("other_modes") else cut
            for span in ("slot", "3h", "day"):
                features[f"{name}_{span}"] = _log_ratio(*tally.over(end, spans[span], columns[series]), 1)
        if self._alightings:
            for span in ("slot", "3h", "8h"):
                observed, usual = self._alightings.over(cut, spans[span], series)
                features[f"alightings_{span}"] = _log_ratio(observed, usual, caution)
                features[f"alightings_{span}_surplus"] = np.arcsinh((observed - usual) / (size + 1))
        distinct, which = np.unique(instants, return_inverse=True)
        for name, feed in self._panel.feeds.items():
            features |= {name: feed.at(distinct)[which, 0]} if name != "alightings" else {}
        return Now(series, origin, cut, size, features)

    def ahead(self, now: Now, cells: Array, instants: Array) -> Ahead:
        """`instants` are the slots', and each lies within a day of its cell's origin."""
        series, cut, size, a_day = now.series[cells], now.cut[cells], now.size[cells], self.a_day
        slot, known = self.position_of(instants), {name: values[cells] for name, values in now.features.items()}
        day, caution = slot // a_day, _caution(size)

        def earlier(days_back: Array | int, of: Array = slot) -> Array:
            position = of - days_back * a_day
            return np.where(position < cut, self.at(position, series), np.float32(np.nan))

        yesterday, alike = earlier(1), np.array([earlier(back) for back in self.alike[day].T])
        usual = _first(self.at(slot, series, self.usual.best), yesterday)
        if (is_new := np.isnan(usual)).any():
            usual[is_new] = self._borrowed(slot[is_new], cut[is_new], series[is_new])
        level = usual + 2 * caution

        def moved(log_ratio: Array) -> Array:
            return np.asarray(np.maximum((usual + caution) * np.exp(np.nan_to_num(log_ratio)) - caution, 0))

        def carried(days_back: Array) -> Array:
            """That day's count, changed as the latest one has changed since that day."""
            change = (self.at(cut - 1, series) + caution) / (earlier(days_back, cut - 1) + caution)
            return _first(np.maximum((earlier(days_back) + caution) * np.clip(change, 0.1, 10) - caution, 0), usual)

        then = np.minimum(slot - a_day + 2, cut)
        mode, modes = self._pooled["mode"]
        features = {
            "yesterday": _log_ratio(yesterday, self.at(slot - a_day, series, self.usual.best), caution),
            "yesterday_around": _log_ratio(*self._own.over(then, 3, series), caution),
            "mode_yesterday": _log_ratio(*mode.over(then, 3, modes[series]), 1),
            "last_week_around": _log_ratio(*self._own.over(slot - 7 * a_day + 2, 3, series), caution)
            * np.where(slot - 7 * a_day + 2 <= cut, 1, np.nan),
        }
        around = [_first(self.at(slot + shift, series, self.usual.of_type), usual) for shift in (0, -1)]
        like_type, ranked, count = self._alike_type[day, 0], np.sort(alike, axis=0), (~np.isnan(alike)).sum(axis=0)
        median = sum(np.take_along_axis(ranked, np.maximum(at, 0)[None], 0)[0] for at in ((count - 1) // 2, count // 2))
        guesses = {
            "usual": usual,
            "seasonal_mean": _first(self.at(slot, series, self.usual.of_kind), usual),
            "last_week": _first(alike[0], usual),
            "median": _first(np.asarray(median) / 2, usual),
            "of_type": around[0],
            "last_of_type": _first(earlier(like_type), usual),
            "last_value": _first(self.at(cut - 1, series), usual),
            **{f"usual_and_{name}": moved(known[name]) for name in ("own_slot", "own_3h", "own_day", "mode_slot")},
            "usual_and_yesterday": moved(features["yesterday_around"]),
            "last_week_and_now": carried(self.alike[day, 0]),
            "last_of_type_and_now": carried(like_type),
        }
        highest = np.take_along_axis(ranked, np.maximum(count - 1, 0)[None], 0)[0]
        features |= {
            "ahead": np.log1p(np.maximum(slot - cut, 0)),
            "level": np.log(level),
            "shape": np.log(level / (size + 2 * caution)),
            "slope": _log_ratio(around[0], around[1], caution),
            "support": self.at(slot, series, self.usual.support),
            "lowest": ranked[0] / level,
            "highest": highest / level,
            "two_weeks_ago": alike[1] / level,
            "last_year": self._last_year(slot, series, caution),
            **{name: values[slot] for name, values in self._calendar.items()},
        }
        return Ahead(guesses, level, known | features)

    def at(self, positions: Array, series: Array, values: Array | None = None) -> Array:
        """From the counts, unless other `values` are given."""
        cells = np.maximum(positions, 0) * len(self.modes) + series
        return np.where(positions >= 0, (self.values if values is None else values).take(cells), np.float32(np.nan))

    def _tally(self, sums: Sequence[Array]) -> Tally:
        observed, usual, count = sums
        return Tally(np.where(count > 0, observed, np.float32(np.nan)), usual, self.start)

    def _borrowed(self, slot: Array, cut: Array, series: Array) -> Array:
        """For a station with no past at that time of day: the rhythm of its mode or city, at its own scale so far."""
        back = cut[:, None] - 1 - np.arange(self.a_day)
        own, mode = self.at(back, series[:, None]), self.modes[series]
        theirs = np.where(np.isnan(own), 0, self._rhythms[back, mode[:, None]]).sum(axis=1)
        return np.asarray(self._rhythms[slot, mode] * np.nansum(own, axis=1) / np.maximum(theirs, 0.1))

    @cached_property
    def _rhythms(self) -> Array:
        """[position, mode], around 1. They use the stations' sizes of two days before, like all that is usual."""
        size = np.roll(self.size, 1, axis=0).repeat(self.a_day, axis=0)
        both, members = ~np.isnan(self.usual.best + size), np.eye(self.modes.max() + 1, dtype=np.float32)[self.modes]
        usual, size = (np.where(both, one, 0) @ members for one in (self.usual.best, size))
        city = (usual.sum(axis=1, keepdims=True) + 1e-3) / (size.sum(axis=1, keepdims=True) + 1e-3)
        return np.asarray((usual + 1e-3 * city) / (size + 1e-3))

    @cached_property
    def _last_seen(self) -> Array:
        positions = np.arange(len(self.values), dtype=np.int32)[:, None]
        return np.maximum.accumulate(np.where(self.is_reported, positions, np.int32(-(2**20))), axis=0)

    @cached_property
    def alike(self) -> Array:
        """[day, rank]: how far back the days of its kind lie."""
        return self.earlier_days(self.kinds, _ALIKE_DAYS)

    @cached_property
    def _alike_type(self) -> Array:
        return self.earlier_days(self.calendar.rests[self.kinds], 1)

    def _last_year(self, slot: Array, series: Array, caution: Array) -> Array:
        like, plain = self._a_year_ago
        return _log_ratio(self.at(slot - self.start, series, like), self.at(slot - self.start, series, plain), caution)

    @cached_property
    def _a_year_ago(self) -> tuple[Array, Array]:
        """[position from `start`, series]: the like day, and the middle one of the plain days."""
        columns = zip(
            *(days_a_year_ago(day, self.calendar) for day in self.days[self.start // self.a_day :]), strict=True
        )
        like, a, b, c = (
            by_day(self._panel.span(days).values, days, self.calendar).reshape(-1, len(self.modes)) for days in columns
        )
        return like, np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))

    @cached_property
    def _calendar(self) -> Features:
        """By position."""
        calendar, turn = self.calendar, np.arange(len(self.values)) % self.a_day / self.a_day
        span = [self.days[0] + timedelta(offset) for offset in range(-7, len(self.days) + 7)]
        is_holiday = np.array([bool(calendar.holiday(day)) for day in span])
        rests = calendar.rests[[calendar.kind(day) for day in span]]
        weeks = np.lib.stride_tricks.sliding_window_view(is_holiday, 15)
        daily = {
            "kind": self.kinds,
            **{f"kind_{kind}": self.kinds == kind for kind in (0, 4, 5)},
            "is_rest_day": rests[7:-7],
            "is_holiday": is_holiday[7:-7],
            "rest_tomorrow": rests[8:-6],
            "rest_yesterday": rests[6:-8],
            "holiday_tomorrow": is_holiday[8:-6],
            "holiday_yesterday": is_holiday[6:-8],
            "holidays_before": weeks[:, :7].sum(axis=1),
            "holidays_after": weeks[:, 8:].sum(axis=1),
        }
        return {
            "hour": turn * 24,
            **{f"hour_{f.__name__}_{n}": f(2 * np.pi * n * turn) for n in (1, 2, 3) for f in (np.sin, np.cos)},
            **{name: values.repeat(self.a_day) for name, values in daily.items()},
        }


def _caution(size: Array) -> Array:
    """The boardings added to both sides of a ratio, so that two passengers at night are no surge."""
    return np.asarray(0.05 * size + 0.5, np.float32)


def _log_ratio(observed: Array, usual: Array, caution: Array | float) -> Array:
    return np.asarray(np.clip(np.log((np.maximum(observed, 0) + caution) / (np.maximum(usual, 0) + caution)), -3, 3))


def _first(values: Array, otherwise: Array) -> Array:
    return np.where(np.isnan(values), otherwise, values)
