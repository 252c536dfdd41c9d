"""Local clock readings into instants, across the hour that a clock change skips or repeats."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arterial.arrays import Mask
from arterial.sources.reading.times import NO_TIME

Micros = NDArray[np.int64]

_QUARTER = 15 * 60 * 10**6  # clocks change on a quarter of an hour
_DAY = 96 * _QUARTER
_SETBACK = 10 * 60 * 10**6  # a step against the file's order longer than this is the clock's, not a late row's


class Readings(NamedTuple):
    """The two instants that each reading could be. They differ in a repeated hour."""

    first: Micros
    second: Micros
    is_skipped: Mask  # the clock never showed it; it is read as if the clock had not yet changed
    is_near_repeat: Mask


def read_clock(local: Micros, timezone: str) -> Readings:
    position, quarters = pd.factorize(local // _QUARTER)

    def offsets(shift: int, is_summer: bool) -> Micros:
        shown = pd.DatetimeIndex(((quarters + shift) * _QUARTER).astype("datetime64[us]"))
        instants = shown.tz_localize(timezone, ambiguous=np.full(len(shown), is_summer), nonexistent="NaT")
        return np.where(instants.isna(), NO_TIME, instants.asi8 - shown.asi8)

    pairs = [np.sort([offsets(shift, True), offsets(shift, False)], axis=0) for shift in (0, -1, 1)]
    is_skipped = pairs[0][0] == NO_TIME
    first, second = np.where(is_skipped, offsets(-12, False), pairs[0])
    is_near = np.any([one != other for one, other in pairs], axis=0)
    return Readings(local + first[position], local + second[position], is_skipped[position], is_near[position])


def which_pass(local: Micros, is_repeated: Mask, series: Micros) -> Micros:
    """For rows in and beside repeated hours, in the file's order: 1 or 2, or 0 where the order does not tell.

    The file as a whole may tell, if it is in order of time; if not, each vehicle's or station's own rows may.
    """
    passes = np.zeros(len(local), np.int64)
    night = (local + _DAY // 4) // _DAY  # some clocks change at midnight
    for groups, is_one_series in (([night], False), ([night, series], True)):
        for rows in pd.Series(local).groupby(groups).indices.values():
            if is_repeated[rows].any() and not passes[rows].any() and (is_one_series or _is_mixed(series[rows])):
                passes[rows] = _passes(local[rows], is_repeated[rows], is_one_series)
    return passes


def _is_mixed(series: Micros) -> bool:
    """Whether the series take turns, as in a log, and do not follow one another."""
    return int(np.count_nonzero(np.diff(series))) >= 2 * len(set(series))


def _passes(local: Micros, is_repeated: Mask, is_one_series: bool) -> Micros:
    steps = np.diff(local)
    direction = 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    setbacks = np.flatnonzero(direction * steps < -_SETBACK)
    if len(setbacks) == 1 and is_repeated[setbacks[0]] and is_repeated[setbacks[0] + 1]:
        is_later_row = np.arange(len(local)) > setbacks[0]
        return np.where(is_later_row == (direction > 0), 2, 1)
    inside = local[is_repeated]
    if is_one_series and len(inside) == 2 and inside[0] == inside[1]:  # a reading an hour
        return np.where((np.cumsum(is_repeated) == 2) == (direction > 0), 2, 1)
    before, after = (local < inside.min()).any(), (local > inside.max()).any()
    if is_one_series and not len(setbacks) and before != after:
        return np.full(len(local), 1 if before else 2)
    return np.zeros(len(local), np.int64)


def local_days(instants: Micros, timezone: str) -> NDArray[np.datetime64]:
    position, quarters = pd.factorize(instants // _QUARTER)
    shown = pd.to_datetime(quarters * _QUARTER, unit="us", utc=True).tz_convert(timezone).tz_localize(None)
    return np.asarray(shown.to_numpy().astype("datetime64[D]")[position])
