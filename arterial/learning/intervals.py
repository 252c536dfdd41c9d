"""80% intervals for any learner.

Small forests learn how far the truth falls below and above an estimate. Each side is then stretched, for each
scenario, until a tenth of the validation rows lie beyond it: conformalised quantile regression (Romano et al. 2019).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from arterial.arrays import Array
from arterial.learning.blend import best_weights, mixed
from arterial.learning.examples import Examples, Learner
from arterial.learning.forest import Forest
from arterial.learning.trees import boosted, by_step, some_targets, tree_rows
from arterial.storable import storable

TAIL = 0.1
_ROWS, _ROUNDS, _MIN_ROWS = 150_000, 50, 100
_NARROWEST, UNTESTED = 0.002, 0.3  # in units of the level
_FLOOR, _TRUSTED_DAYS = 0.3, 12
_SIDES = np.array([-1, 1], np.float32)


@storable
@dataclass(frozen=True)
class Intervals:
    """`stretch` is [side, scenario]. With no forests, it is the whole of the width.

    Counts have a third forest, for how far their mean lies above the estimate, which is near their median. They also
    have a `floor` under the forests' reach, and a `margin` that is added to the width, by scenario.
    """

    names: list[str]
    forests: list[Forest]
    stretch: Array
    skew: Forest | None = None
    floor: float = _NARROWEST
    margin: Array | None = None

    @classmethod
    def fit(cls, learner: Learner, lessons: Examples | None, validation: Examples, estimate: Array, seed: int) -> Self:
        """`estimate` is the learner's on `validation`."""
        forests, skew, floor = [], None, _NARROWEST
        if lessons:
            random = np.random.default_rng(seed)
            some = lessons.sample(_ROWS, random, whole_instants=learner.needs_snapshots)
            base, (rows, steps) = learner.predict(some), some_targets(some, _ROWS, random)
            given, errors = tree_rows(some, base, rows, steps), (some.target - base)[rows, steps]
            settings = {"objective": "quantile", "num_leaves": 31, "learning_rate": 0.15, "seed": seed}
            forests = [boosted(given, errors, settings | {"alpha": alpha}, _ROUNDS) for alpha in (TAIL, 1 - TAIL)]
            if some.counting:
                skew = boosted(given, errors, settings | {"objective": "l2"}, _ROUNDS, weights=some.stakes[rows])
                floor = max(_FLOOR * float(np.abs(errors).mean()), floor)
        plain = cls(list((lessons or validation).names), forests, np.ones((2, 1), np.float32), skew, floor)
        known, errors = ~np.isnan(validation.target), validation.target - estimate
        if validation.counting:  # nothing can fall below a forecast of 0, and the rest must not make up for that
            rounded = validation.in_units(estimate)
            known &= rounded > 0
            errors[np.isclose(rounded, validation.target * validation.level[:, None])] = 0
        ratios = (_SIDES[:, None, None] * errors / plain.widths(validation, estimate))[:, known]
        if known.sum() < _MIN_ROWS:
            return cls.untested()
        own = [ratios[:, validation.group[known] == number] for number in range(validation.group.max() + 1)]
        stretch = [np.quantile(rows if rows.shape[1] >= _MIN_ROWS else ratios, 1 - TAIL, axis=1) for rows in own]
        fitted = replace(plain, stretch=np.maximum(np.transpose(stretch), _NARROWEST).astype(np.float32))
        return fitted._hedged(lessons, validation) if lessons and lessons.counting else fitted

    def _hedged(self, lessons: Examples, validation: Examples) -> Self:
        """A day's counts rise and fall together, so a few days of validation are a few values.

        Then the width leans on the errors of the guesses over all the training days, which no model has overfitted.
        """
        doubt = 1 - (np.ptp(validation.instant) / (_TRUSTED_DAYS * 86_400)) ** 2
        if doubt <= 0:
            return self
        errors = np.abs(lessons.target - mixed(lessons.guesses, best_weights(lessons.guesses, lessons), lessons))
        own = pd.Series(errors.ravel()).groupby(lessons.group.ravel()).quantile(1 - 2 * TAIL)
        margin = own.reindex(range(self.stretch.shape[1]), fill_value=own.max()).to_numpy(np.float32)
        return replace(self, stretch=self.stretch * np.float32(1 - doubt), margin=margin * np.float32(doubt))

    @classmethod
    def untested(cls) -> Self:
        return cls([], [], np.full((2, 1), UNTESTED, np.float32))

    def widths(self, examples: Examples, estimate: Array) -> Array:
        """[side, row, step]: how far the interval reaches below the estimate, and above it."""
        group = np.minimum(examples.group, self.stretch.shape[1] - 1)
        if not self.forests:
            return self.stretch[:, group]
        reach = by_step(examples.with_names(self.names), estimate, self.forests) * _SIDES[:, None, None]
        margin = 0 if self.margin is None else self.margin[group]
        return np.asarray(self.stretch[:, group] * np.maximum(reach, self.floor) + margin)

    def mean(self, examples: Examples, estimate: Array, high: Array) -> Array:
        """[row, step], in real units like `high`. Unlike medians, means add up.

        Counts lean upward, by under half their interval. Any more is the learner's error before its refit.
        """
        level, middle = examples.level[:, None], np.maximum(estimate, 0) * examples.level[:, None]
        above = by_step(examples.with_names(self.names), estimate, [self.skew])[0] * level if self.skew else 0
        return np.asarray(middle + np.clip(above, -0.5, np.maximum(high - middle, 1) / 2).clip(-middle))
