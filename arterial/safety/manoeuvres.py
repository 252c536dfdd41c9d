"""Which stretches of a track are harsh, or too fast."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from arterial.arrays import Array, Mask
from arterial.city.options import Driving
from arterial.safety.motion import Motion

MAX_SPEEDING_STEP_S = 120
_RELEASE = 0.6  # of the threshold, down to which an event lasts
_LEAST_CHANGE_MS, _LEAST_TURN, _LEAST_CORNERING_MS = 4.0, np.radians(25), 4.0
_POSITION_ERROR_M, _AGREES = 15, 0.7


class Spans(NamedTuple):
    """Numbers of fixes, and the value at each peak."""

    first: Array
    peak: Array
    last: Array
    value: Array

    def only(self, kept: Mask) -> "Spans":
        return Spans(*(part[kept] for part in self))


def spans_of(holds: Mask, values: Array) -> Spans:
    """The stretches in which it holds."""
    at = np.flatnonzero(holds)
    is_first = np.diff(at, prepend=-2) > 1
    peak = at[np.lexsort((-values[at], np.cumsum(is_first)))][is_first]
    return Spans(at[is_first], peak, at[np.roll(is_first, -1)], values[peak])


def harsh_spans(motion: Motion, limits: Driving) -> Iterator[tuple[str, Spans]]:
    """Each must leave the vehicle slower, faster or turned by its positions, as a stray fix or speed does not."""
    has_turned = (motion.turned * np.sign(motion.across) >= _LEAST_TURN) & (motion.speed >= _LEAST_CORNERING_MS)
    for kind, values, threshold, lasts in (
        ("braking", -motion.along, limits.braking_ms2, motion.gained <= -_LEAST_CHANGE_MS),
        ("acceleration", motion.along, limits.acceleration_ms2, motion.gained >= _LEAST_CHANGE_MS),
        ("cornering", np.abs(motion.across), limits.cornering_ms2, has_turned),
    ):
        found = spans_of(values.round(3) >= _RELEASE * threshold, values.round(3))
        yield kind, found.only((found.value >= threshold) & lasts[found.peak])


def step_speeds(seconds: Array, places: Array, is_first: Mask, reported: Array, fitted: Array) -> Array:
    """From each fix to the next: a speed that the vehicle surely had, or NaN.

    Between sparse fixes it is the straight line's, less the positions' error. It must also hold over two steps, both
    ways, because a stray fix makes a step look fast.
    """
    series, lines = np.cumsum(is_first), []
    for back, on in ((0, 1), (1, 1), (0, 2)):
        took = np.roll(seconds, -on) - np.roll(seconds, back)
        is_near = (np.roll(series, -on) == np.roll(series, back)) & (took > 0)
        is_near &= took <= MAX_SPEEDING_STEP_S * (back + on)
        metres = np.linalg.norm(np.roll(places, -on, 0) - np.roll(places, back, 0), axis=1)
        lines.append(np.maximum(metres - _POSITION_ERROR_M, 0) / np.where(is_near, took, np.nan))
    line = np.minimum(lines[0], np.fmin(lines[1], lines[2]))
    told = np.minimum(reported, np.roll(reported, -1))
    sparse = np.where(line >= _AGREES * told, told, line)
    close = (fitted + np.roll(fitted, -1)) / 2
    return np.where(np.isnan(close), sparse, close)
