"""The candidates for icing warnings. Each gives a score, from which validation makes a probability and a threshold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.special import expit, logit

from arterial.arrays import Array
from arterial.city.models import Icing
from arterial.learning.forest import Forest
from arterial.learning.trees import boosted
from arterial.safety.cases import Cases
from arterial.safety.svm import Svm, Tuned
from arterial.storable import storable
from arterial.tables.icing import HOURS_AHEAD

WARM_C = 10  # models learn from wintry days, and know nothing of roads as warm as this
_STAYS = 0.85  # the rule's chance that what a sensor shows is still there an hour later
_THRESHOLDS = np.r_[0.001, 0.002, 0.005, np.arange(1, 100) / 100]


class Scorer(Protocol):
    def score(self, cases: Cases) -> Array:
        """Higher where the hazard is likelier."""


@storable
@dataclass(frozen=True)
class Physics:
    """The physical rule, in log odds. Where a sensor shows the hazard, that counts too."""

    hazard: str

    def score(self, cases: Cases) -> Array:
        shown = cases.column(f"surface_{self.hazard}") * _STAYS**cases.ahead
        return np.asarray(logit(np.fmax(cases.column(f"rule_{self.hazard}"), shown).clip(1e-5, 0.99)))


@storable
@dataclass(frozen=True)
class LastState:
    hazard: str

    def score(self, cases: Cases) -> Array:
        return np.nan_to_num(cases.column(f"surface_{self.hazard}"))


@storable
@dataclass(frozen=True)
class Odds:
    """Boosted trees."""

    names: list[str]
    forest: Forest

    @classmethod
    def fit(cls, cases: Cases, hazard: str, options: Icing) -> Self:
        """A winter has few storms, and all of a storm's rows are alike. So the trees are small and held back."""
        settings = {"objective": "binary", "num_leaves": 31, "learning_rate": 0.06, "lambda_l2": 100}
        names = [name for name, values in cases.columns.items() if np.isfinite(values).any()]
        settings |= {"seed": options.seed, "extra_trees": True}
        return cls(names, boosted(cases.for_trees(names), cases.truth[hazard], settings, options.max_trees))

    def score(self, cases: Cases) -> Array:
        return self.forest.predict(cases.for_trees(self.names))


@storable
@dataclass(frozen=True)
class Warner:
    """`lines` are [hours ahead, term]: the log odds are a sum of the score, the sensor's last state and 1.

    That is Platt's scaling. The last state is in it because an hour ahead, trees make too little of that.
    """

    name: str
    hazard: str
    scorer: Scorer
    lines: Array
    threshold: float

    @classmethod
    def by_rule(cls, hazard: str, miss_cost: float) -> Self:
        lines = np.tile([1.0, 0.0, 0.0], (HOURS_AHEAD + 1, 1))
        return cls("rule", hazard, Physics(hazard), lines, round(1 / (1 + miss_cost), 3))

    @classmethod
    def calibrated(cls, name: str, hazard: str, scorer: Scorer, scores: Array, cases: Cases, miss_cost: float) -> Self:
        """`scores` are from models that did not learn those cases. The threshold would have cost least on them."""
        from sklearn.linear_model import LogisticRegression

        lines, truth, terms = [], cases.truth[hazard], np.column_stack([scores, LastState(hazard).score(cases)])
        for hours in range(HOURS_AHEAD + 1):
            own = cases.ahead == hours
            own |= len(np.unique(truth[own])) < 2
            fitted = LogisticRegression().fit(terms[own].astype(float), truth[own])
            lines.append([*fitted.coef_[0], fitted.intercept_[0]])
        chance = (warner := cls(name, hazard, scorer, np.array(lines), 0)).probability(cases, scores)
        costs = [np.where(chance >= one, 1 - truth, miss_cost * truth).sum(dtype=float) for one in _THRESHOLDS]
        best = _THRESHOLDS[np.isclose(costs, min(costs))]
        return replace(warner, threshold=float(best[np.argmin(np.abs(best - 1 / (1 + miss_cost)))]))

    def probability(self, cases: Cases, scores: Array | None = None) -> Array:
        of_score, of_state, base = self.lines[cases.ahead].T
        scores = self.scorer.score(cases) if scores is None else scores
        shown = LastState(self.hazard).score(cases)
        is_warm = (np.fmin(cases.column("temp_c"), cases.column("likely_temp_c")) > WARM_C) & (shown == 0)
        return np.where(is_warm, 0, expit(of_score * scores + of_state * shown + base).round(4))


def candidates(
    hazard: str, tuned: Tuned | None, options: Icing, *, has_sensor: bool
) -> dict[str, Callable[[Cases], Scorer]]:
    """How each is fitted."""
    found: dict[str, Callable[[Cases], Scorer]] = {"calibrated_rule": lambda _: Physics(hazard)}
    if has_sensor:
        found["calibrated_persistence"] = lambda _: LastState(hazard)
    if "lightgbm" in options.candidates:
        found["lightgbm"] = lambda cases: Odds.fit(cases, hazard, options)
    if tuned:
        found["svm"] = lambda cases: Svm.fit(cases, hazard, tuned, options.seed)
    return found
