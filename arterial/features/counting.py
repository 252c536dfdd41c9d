"""How series of counts are published: in whole numbers or rounded further, and with small ones hidden."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from arterial.arrays import Array
from arterial.storable import storable

_GRAINS = (100, 50, 10, 5)
_MIN_KINDS, _FITTING = 4, 0.99  # of the counts that must show a grain


@storable
@dataclass(frozen=True)
class Counting:
    """By series. Counts are multiples of `grain`, or else `least`, which stands for a hidden one.

    `weight` makes errors comparable between a large mode and a small one.
    """

    grain: Array
    least: Array
    weight: Array

    @classmethod
    def fit(cls, values: Array, modes: Array) -> Self:
        """From [slot, series]. A mode with no values is taken to have plain counts, and the size of the others."""
        found = np.array([_of_mode(values[:, modes == mode]) for mode in range(modes.max() + 1)], np.float32)
        size = np.nan_to_num(found[:, 2], nan=float(np.nanmean(values)) if np.isfinite(values).any() else 1)
        return cls(found[modes, 0], found[modes, 1], 1 / (size[modes] + 1))

    def nearest(self, values: Array, series: Array) -> Array:
        """[row, step]. The rounded median is the median of the rounded."""
        below, above = self.around(values, series)
        return np.where(values - below < above - values, below, above)

    def around(self, values: Array, series: Array) -> tuple[Array, Array]:
        """The counts that could be published just below each value and just above it, or equal to it."""
        grain, least = self.grain[series, None], self.least[series, None]
        limit = np.where(least > 0, np.maximum(2 * least, grain), 0)
        below = np.where(values < limit, least * (values >= least), np.floor(values / grain) * grain)
        above = np.where(values < limit, np.where(values > least, limit, least), np.ceil(values / grain) * grain)
        return below, np.where(values > 0, above, 0)


def _of_mode(values: Array) -> tuple[float, float, float]:
    seen = values[~np.isnan(values)]
    kinds, counts = np.unique(seen[seen > 0], return_counts=True)
    size = seen.mean() if seen.size else np.nan
    if len(kinds) < _MIN_KINDS:
        return 1, 0, size
    for grain in _GRAINS:
        is_large = kinds >= grain
        fits = is_large.sum() >= _MIN_KINDS and counts[kinds % grain == 0].sum() >= _FITTING * counts[is_large].sum()
        if fits and (~is_large).sum() <= 2:  # the limit of what is hidden may have changed
            return grain, 0 if is_large.all() else kinds[np.argmax(counts * ~is_large)], size
    is_hidden = kinds[0] > 1 and kinds[1] >= 2 * kinds[0] and counts[0] > counts[1]
    return 1, kinds[0] * is_hidden, size
