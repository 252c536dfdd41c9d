"""A usual speed for the links that were never observed.

Two kinds of link are scored. Hidden ones have their speeds kept from the models, as in the papers, but lie on the
encoder's routes. Those first seen after the training period are the real case, with noisier answers.
"""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from arterial.arrays import Array, Mask, unit
from arterial.embeddings.history import History
from arterial.embeddings.uses import Uses
from arterial.evaluation import metrics
from arterial.evaluation.board import Board
from arterial.features.weekly import votes
from arterial.lake.steps import Made
from arterial.learning.forest import GAP
from arterial.learning.intervals import TAIL
from arterial.learning.trees import boosted
from arterial.tables.declaration import with_columns
from arterial.tables.embeddings import INFERRED_SPEEDS

BASELINES = ("mean_by_class", "nearest_of_class", "map", "node2vec")
MIN_LINKS = 300
_BLEND, _LONELY_SHARE = "toast_and_nearest", 0.2
_KERNEL_LINKS, _LINKS_AT_ONCE = 5000, 1000
_SCORED_COUNT, _HIDDEN_SHARE, _MIN_NEW = 5, 0.1, 100


class _Levels(NamedTuple):
    """By link: the mean logarithm of its speeds, and how many there were."""

    level: Array
    counts: Array

    @classmethod
    def of(cls, history: History, days: Sequence[date]) -> Self:
        counts, total, _ = history.weekly.sums(days).sum(axis=2, dtype=float)
        return cls(total / np.maximum(counts, 1), counts)


def unseen_speed_rows(uses: Uses) -> Made:
    history, roads = uses.history, uses.roads
    seen, *later = (_Levels.of(history, days) for days in history.periods)
    if np.count_nonzero(is_scored := seen.counts >= _SCORED_COUNT) < MIN_LINKS:
        return
    # A road's two directions are hidden together, as they would go unobserved together.
    lot = np.random.default_rng(history.options.seed).random(roads.count)[roads.network.road_numbers] // _HIDDEN_SHARE
    asked = {
        "validation": {
            "hidden": is_scored & (lot == 0),
            "first seen later": (seen.counts == 0) & (later[0].counts > 0),
        },
        "test": {
            "hidden": is_scored & np.isin(lot, (1, 2)),
            "first seen later": (seen.counts + later[0].counts == 0) & (later[1].counts > 0),
        },
    }
    truth = np.select([one.counts > 0 for one in (seen, *later)], [one.level for one in (seen, *later)])
    checked = np.logical_or(*asked["validation"].values())
    wanted = checked | np.logical_or(*asked["test"].values())
    learner = _Learner(uses, _Levels(seen.level, seen.counts * (lot > 2)), wanted)
    fits = {name: learner.estimate(name, truth, checked) for name in (*BASELINES[:2], *learner.inputs, _BLEND)}

    def scores(rows: Mask) -> dict[str, dict[str, metrics.Score]]:
        kinds = metrics.mae, metrics.rmse, metrics.mape
        return {
            name: {f.__name__: f(*np.exp([truth[rows], fit[0][rows]])) for f in kinds} for name, fit in fits.items()
        }

    # Hidden links have observed neighbours, and unseen ones seldom do. So they flatter a model that uses those.
    deciding, names = asked["validation"]["first seen later"], list(fits)
    if np.count_nonzero(deciding) < _MIN_NEW:
        deciding, names = checked, [name for name in names if not name.endswith("map")]
    found = scores(deciding)
    champion = min(names, key=lambda name: found[name]["mae"].value or 0)
    estimate, rounds = fits[champion]
    low, high = np.quantile(np.r_[(truth - estimate)[deciding], 0], [TAIL, 1 - TAIL])
    for split, kinds in asked.items():
        for scenario, rows in {"all": np.logical_or(*kinds.values()), **kinds}.items():
            found = scores(rows)
            found[champion]["coverage"] = metrics.coverage((truth - estimate)[rows], low, high)
            yield from Board("unseen_speed", champion, BASELINES).rows(split, scenario, found)

    known = _Levels.of(history, history.live_days)
    if len(unseen := np.flatnonzero(known.counts == 0)):
        level = _Learner(uses, known, known.counts == 0).estimate(champion, truth, None, rounds)[0][unseen]
        sides = {"speed_kmh": 0, "low_kmh": min(low, 0), "high_kmh": max(high, 0)}
        speeds = {name: np.exp(np.maximum(level + side, 0)).round(1) for name, side in sides.items()}
        yield INFERRED_SPEEDS, with_columns(pa.table({"link_id": history.ids.take(unseen), **speeds}), model=champion)


class _Learner:
    """Boosted trees on each set of `inputs`. What is said of a link comes from the speeds of other roads only."""

    def __init__(self, uses: Uses, known: _Levels, wanted: Mask) -> None:
        history, roads, vectors = uses.history, uses.roads, uses.vectors
        self._vectors, self._wanted, self._fits = vectors, np.flatnonzero(wanted), dict[str, tuple[Array, int]]()
        self._options, self._level, self._vote = history.options, known.level, votes(known.counts)
        # Where speeds come from GPS, a link that is on no sound route was seen by a lost trip, and is no guide.
        is_seen, is_driven = self._vote > 0, roads.traffic > 0
        self._is_taught = is_seen & is_driven if is_driven[is_seen].mean() > 0.5 else is_seen
        classes, overall = history.weekly.classes, np.average(known.level, weights=self._vote)
        by_class = (np.bincount(classes, self._vote * known.level) + overall) / (np.bincount(classes, self._vote) + 1)
        self._plain = {
            "mean_by_class": by_class[classes],
            "nearest_of_class": history.weekly.priors(known.level, self._vote),
        }
        around = [
            one for values in (known.level, known.level - by_class[classes]) for one in roads.along(values, self._vote)
        ]
        # Some train as if no link near them had been observed, as is usual for those that are to be inferred.
        is_lonely = self._is_taught & (
            np.random.default_rng([history.options.seed, 1]).random(roads.count) < _LONELY_SHARE
        )
        table = np.column_stack(
            [roads.table, roads.places, *self._plain.values(), *np.where(is_lonely, np.nan, around)]
        )
        self.inputs = {"map": table, **vectors, "toast_and_map": np.hstack([vectors["toast"], table])}

    def estimate(self, name: str, truth: Array, checked: Mask | None, rounds: int = 0) -> tuple[Array, int]:
        """By link, its level if it is wanted; and the number of trees that it took."""
        if name in self._plain:
            return self._plain[name], 0
        if name == _BLEND:
            level, rounds = self._fits.get("toast") or self.estimate("toast", truth, checked, rounds)
            return (level + self._plain["nearest_of_class"]) / 2, rounds
        rows, taught = np.fmax(self.inputs[name].astype(np.float32), GAP), self._is_taught
        start = np.average(self._level, weights=self._vote)
        settings = {
            "objective": "huber",
            "alpha": 0.3,
            "num_leaves": 63,
            "learning_rate": 0.08,
            "seed": self._options.seed,
        }
        checks = None if checked is None else (rows[checked], truth[checked] - start, np.exp(truth[checked]))
        rounds = rounds or self._options.max_trees
        forest = boosted(rows[taught], self._level[taught] - start, settings, rounds, checks, self._vote[taught])
        level = forest.predict(np.ascontiguousarray(rows[self._wanted]))
        if name in self._vectors:
            level = (level + self._by_likeness(unit(self._vectors[name]), start)) / 2
        found = np.full(len(rows), np.nan)
        found[self._wanted] = start + level
        self._fits[name] = found, len(forest.leaf)
        return self._fits[name]

    def _by_likeness(self, vectors: Array, start: float) -> Array:
        """Kernel ridge regression on the best observed links. Trees split on one axis, and miss who is near whom."""
        from sklearn.kernel_ridge import KernelRidge

        taught = np.flatnonzero(self._is_taught)
        taught = taught[np.argsort(-self._vote[taught], kind="stable")[:_KERNEL_LINKS]]
        fitted = KernelRidge(alpha=0.1, kernel="rbf", gamma=2)
        fitted.fit(vectors[taught], self._level[taught] - start, self._vote[taught])
        parts = np.array_split(self._wanted, -(-len(self._wanted) // _LINKS_AT_ONCE))
        return np.concatenate([fitted.predict(vectors[part]) for part in parts])
