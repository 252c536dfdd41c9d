"""Choosing among the icing candidates.

A winter has few storms, so every one of them must validate: the days are cut in three blocks, and each is held out in
turn. Those held-out scores set the calibration and the threshold, and the lowest Brier score wins.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from arterial.arrays import Array, Mask
from arterial.city.models import Icing
from arterial.features.road_weather import HOUR_S
from arterial.safety.cases import Cases
from arterial.safety.svm import Tuned, tune
from arterial.safety.warners import Warner, candidates
from arterial.tables.icing import HOURS_AHEAD

MIN_HOURS, MIN_DAYS = 50, 4  # with the hazard, at any station
_FOLDS = 3


class Guessed(NamedTuple):
    probability: Array
    threshold: float


class Contest:
    """For one hazard, at stations with a surface sensor or without. With too few cases, the rule wins unopposed."""

    def __init__(self, lessons: Cases, hazard: str, tuned: Tuned | None, options: Icing, *, has_sensor: bool) -> None:
        own = lessons.seen_by(has_sensor=has_sensor)
        self.hazard, self.has_sensor, self.ahead, self.truth = hazard, has_sensor, own.ahead, own.truth[hazard]
        self.base_rate, self.champion = float(self.truth.sum() / max(len(own), 1)), "rule"
        self.warners, self.validated = {"rule": Warner.by_rule(hazard, options.miss_cost)}, dict[str, Guessed]()
        self._fits = candidates(hazard, tuned, options, has_sensor=has_sensor)
        if not (folds := _folds(own, hazard)):
            return
        scores = {name: np.empty(len(own)) for name in self._fits}
        for is_taught, is_held in folds:
            taught, held = own.rows(is_taught), own.rows(is_held)
            for name, fit in self._fits.items():
                scores[name][is_held] = fit(taught).score(held)
        for name, fit in self._fits.items():
            warner = Warner.calibrated(name, hazard, fit(own), scores[name], own, options.miss_cost)
            self.warners[name] = warner
            self.validated[name] = Guessed(warner.probability(own, scores[name]), warner.threshold)
        self.champion = min(self.validated, key=lambda name: np.square(self.validated[name][0] - self.truth).mean())

    def refitted(self, lessons: Cases) -> Warner:
        warner = self.warners[self.champion]
        if not self.validated:
            return warner
        return replace(warner, scorer=self._fits[self.champion](lessons.seen_by(has_sensor=self.has_sensor)))


def contests_for(lessons: Cases, hazard: str, options: Icing) -> Iterator[Contest]:
    """The support vector machine is tuned once, as in the paper: on the weather and surface of the same hour."""
    now = lessons.rows(lessons.ahead == 0)
    tuned = tune(now, hazard, options) if "svm" in options.candidates and _folds(now, hazard) else None
    return (Contest(lessons, hazard, tuned, options, has_sensor=has_sensor) for has_sensor in (True, False))


def _folds(cases: Cases, hazard: str) -> list[tuple[Mask, Mask]]:
    """The rows that teach and those that are held out. Each block has a third of the days with the hazard."""
    slots, truth = cases.issued_at + (cases.ahead - 1) * HOUR_S, cases.truth[hazard] > 0
    days, apart = np.unique(slots[truth] // 86_400), HOURS_AHEAD * HOUR_S
    if len(days) < MIN_DAYS or len(np.unique((slots * 2**20 + cases.station)[truth])) < MIN_HOURS:
        return []
    edges = [-np.inf, *(days[np.arange(1, _FOLDS) * len(days) // _FOLDS] * 86_400), np.inf]
    folds = [
        ((slots < start - apart) | (slots >= end + apart), (slots >= start) & (slots < end))
        for start, end in pairwise(edges)
    ]
    return folds if all(len(np.unique(truth[is_taught])) == 2 for is_taught, _ in folds) else []
