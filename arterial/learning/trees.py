"""Boosted trees, by LightGBM. One forest serves every step, and corrects the best sum of the guesses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from arterial.arrays import Array
from arterial.city.models import Training
from arterial.features.origins import drop_sources
from arterial.learning.blend import best_weights, mixed
from arterial.learning.examples import SQUARED_SHARE, Examples
from arterial.learning.forest import DEPTH, GAP, Forest
from arterial.storable import storable
from arterial.threads import stop_if_asked

_PATIENCE, _CHECKED_ROWS, _ROWS_AT_ONCE = 40, 100_000, 50_000


class Regressor(Protocol):
    def predict(self, rows: Array) -> Array:
        """`rows` are as `tree_rows` makes them."""


@storable
@dataclass(frozen=True)
class Trees:
    names: list[str]
    start: Array  # the guesses' weights
    forest: Forest
    needs_snapshots = False

    @classmethod
    def fit(cls, examples: Examples, validation: Examples | None, options: Training, rounds: int | None = None) -> Self:
        random, start = np.random.default_rng(options.seed), best_weights(examples.guesses, examples)

        def lessons(given: Examples, count: int) -> tuple[Array, Array, Array]:
            base, (rows, steps) = mixed(given.guesses, start, given), some_targets(given, count, random)
            return tree_rows(given, base, rows, steps), (given.target - base)[rows, steps], given.stakes[rows]

        rows, wanted, level = lessons(examples, options.max_rows)
        drop_sources(rows, examples.names, options.modality_dropout, random, float(GAP))
        settings = {
            "objective": _objective(wanted, level),
            "num_leaves": 63,
            "learning_rate": 0.06,
            "seed": options.seed,
        }
        checked = lessons(validation.with_names(examples.names), _CHECKED_ROWS) if validation else None
        return cls(list(examples.names), start, boosted(rows, wanted, settings, rounds or options.max_trees, checked))

    def predict(self, examples: Examples) -> Array:
        base = mixed(examples.guesses, self.start, examples)
        return np.asarray(base + by_step(examples.with_names(self.names), base, [self.forest])[0])

    def refitted(self, examples: Examples, options: Training) -> Self:
        return self.fit(examples, None, options, len(self.forest.leaf))


def some_targets(examples: Examples, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Rows and steps."""
    known = np.flatnonzero(~np.isnan(examples.target))
    chosen = np.sort(random.choice(known, count, replace=False, shuffle=False)) if len(known) > count else known
    return chosen // examples.target.shape[1], chosen % examples.target.shape[1]


def tree_rows(examples: Examples, base: Array, rows: Array, steps: Array) -> Array:
    """A split cannot subtract, so each guess is given as its distance from the estimate."""
    width, own = examples.table.shape[1], examples.steps[rows, steps]
    found = np.empty((len(rows), width + own.shape[1] + 2), np.float32)
    own[:, : examples.guess_count] -= base[rows, steps, None]
    found[:, :width], found[:, width:-2] = examples.table[rows], own
    found[:, -2], found[:, -1] = base[rows, steps], examples.group[rows, steps]
    return np.fmax(found, GAP, out=found)


def by_step(examples: Examples, base: Array, forests: Sequence[Regressor]) -> Array:
    """[forest, row, step].

    Trees are asked at steps 1, 2, 4, 8, ... and the last; between those it is a straight line.
    """
    count = base.shape[1]
    asked = np.unique(np.minimum(2 ** np.arange(count.bit_length() + 1), count)) - 1
    rows, steps = np.arange(len(base)).repeat(len(asked)), np.tile(asked, len(base))
    found = np.empty((len(forests), len(rows)), np.float32)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        given = tree_rows(examples, base, rows[part], steps[part])
        found[:, part] = [forest.predict(given) for forest in forests]
    lines = np.array([np.interp(np.arange(count), asked, one) for one in np.eye(len(asked))], np.float32)
    return np.asarray(found.reshape(len(forests), len(base), len(asked)) @ lines)


def boosted(
    rows: Array,
    wanted: Array,
    settings: dict[str, Any],
    rounds: int,
    checked: tuple[Array, Array, Array] | None = None,
    weights: Array | None = None,
) -> Forest:
    """It stops when the loss on `checked` (rows, wanted values and levels) no longer falls."""
    import lightgbm

    def loss(estimate: Array, _: object) -> tuple[str, float, bool]:
        assert checked
        error = (estimate - checked[1]) * checked[2]
        return "loss", np.abs(error).mean() + SQUARED_SHARE * np.sqrt(np.mean(error**2)), False

    fixed = {
        "max_depth": DEPTH,
        "max_bin": 63,
        "min_data_in_leaf": int(np.clip(len(rows) // 200, 10, 100)),
        "feature_fraction": 0.3,
        "use_missing": False,
        "metric": "None",
        "deterministic": True,
        "force_col_wise": True,
        "bin_construct_sample_cnt": 50_000,
        "feature_pre_filter": False,
        "verbose": -1,
    }
    data = lightgbm.Dataset(rows, wanted, weight=weights, params=fixed)
    booster = lightgbm.train(
        fixed | settings,
        data,
        rounds,
        [data.create_valid(*checked[:2])] if checked else None,
        feval=loss if checked else None,
        callbacks=[
            lambda _: stop_if_asked(),
            *([lightgbm.early_stopping(_PATIENCE, verbose=False)] if checked else []),
        ],
    )
    return Forest.of(booster.dump_model()["tree_info"])


def _objective(wanted: Array, level: Array) -> Callable[[Array, object], tuple[Array, Array]]:
    """The shared loss as weighted least squares, which converges in far fewer trees than the error's bare sign."""
    size = np.abs(wanted * level) + 1e-9
    floor, squared = np.float32(0.3 * size.mean()), np.float32(SQUARED_SHARE / np.sqrt(np.mean(size**2)))
    unit = level**2 * floor / np.mean(level**2)

    def slopes(estimate: Array, _: object) -> tuple[Array, Array]:
        error = estimate.astype(np.float32) - wanted
        weight = unit * (1 / np.maximum(np.abs(error) * level, floor) + squared)
        return weight * error, weight

    return slopes
