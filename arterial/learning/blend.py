"""Simple estimates as they are, and weighted sums of estimates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import nnls

from arterial.arrays import Array
from arterial.city.models import Training
from arterial.learning.examples import SQUARED_SHARE, Examples, Learner
from arterial.storable import storable

_MIN_ROWS, _MAX_ROWS, _REWEIGHTINGS = 200, 30_000, 6


@storable
@dataclass(frozen=True)
class Guess:
    """One of the examples' own guesses."""

    name: str
    needs_snapshots = False

    def predict(self, examples: Examples) -> Array:
        return examples.steps[..., examples.step_names.index(self.name)]

    def refitted(self, examples: Examples, options: Training) -> Self:
        return self


@storable
@dataclass(frozen=True)
class Blend:
    """`weights` are [scenario, member]."""

    members: dict[str, Learner]
    weights: Array

    @property
    def needs_snapshots(self) -> bool:
        return any(member.needs_snapshots for member in self.members.values())

    def predict(self, examples: Examples) -> Array:
        estimates = np.stack([member.predict(examples) for member in self.members.values()], axis=-1)
        return mixed(estimates, self.weights, examples)

    def refitted(self, examples: Examples, options: Training) -> Self:
        return replace(self, members={name: one.refitted(examples, options) for name, one in self.members.items()})


def mixed(estimates: Array, weights: Array, examples: Examples) -> Array:
    return np.asarray(np.einsum("rsk,rsk->rs", estimates, weights[np.minimum(examples.group, len(weights) - 1)]))


def best_weights(estimates: Array, examples: Examples, evenness: float = 0) -> Array:
    """For each scenario, the shares of [row, step, member] with the least loss. A thin scenario takes everyone's.

    `evenness` of the whole is dealt out equally, because weights that are best on a few days seldom stay so.
    """
    known = ~np.isnan(examples.target)
    errors = ((estimates - examples.target[..., None]) * examples.stakes[:, None, None])[known]
    group, overall = examples.group[known], _shares(errors)
    own = [errors[group == number] for number in range(examples.group.max() + 1)]
    shares = np.array([_shares(rows) if len(rows) >= _MIN_ROWS else overall for rows in own], np.float32)
    return np.asarray(shares * (1 - evenness) + evenness / shares.shape[1])


def _shares(errors: Array) -> Array:
    """Least squares, weighted anew until it minimises the loss."""
    errors = errors[:: -(-len(errors) // _MAX_ROWS)].astype(float)
    shares = np.full(errors.shape[1], 1 / errors.shape[1])
    for _ in range(_REWEIGHTINGS):
        size = np.abs(errors @ shares) + 1e-9
        weight = 1 / np.maximum(size, 0.1 * size.mean()) + SQUARED_SHARE / np.sqrt(np.mean(size**2))
        scaled = errors * np.sqrt(weight / (weight @ size**2))[:, None]
        shares = nnls(np.vstack([scaled, np.full(len(shares), 100)]), np.r_[np.zeros(len(errors)), 100])[0]
        shares /= shares.sum()
    return shares
