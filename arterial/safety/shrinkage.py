"""Empirical Bayes: a place's rate has a gamma prior, which its own crashes then move (Hauer, 1997)."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import betainc, betaln, gammaincinv

from arterial.arrays import Array
from arterial.learning.intervals import TAIL

_DRIFTS = (0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5)


class Belief(NamedTuple):
    """About each place's long-run mean."""

    mean: Array
    variance: Array

    @classmethod
    def shrunk(cls, counts: Array, prior: Array) -> Self:
        """The prior's scale and steepness, and how far to trust it at each size, are those that fit the counts best."""
        centre = np.average(np.log(prior), weights=prior)
        apart = np.log(prior) - centre

        def gamma_of(fit: Array) -> tuple[Array, Array]:
            return np.exp(centre + fit[0] + (1 + fit[1]) * apart), np.exp(fit[2] + fit[3] * apart)

        def loss(fit: Array) -> float:  # a weak pull toward 0 holds it together on a handful of crashes
            return float(-_log_chance(counts, *gamma_of(fit)).sum() + np.square(fit) @ [0.5, 5, 0.5, 5])

        mean, shape = gamma_of(minimize(loss, np.zeros(4), bounds=[(-4, 4), (-0.9, 0.5), (-4, 4), (-1, 1)]).x)
        rate = shape / mean + 1
        return cls((shape + counts) / rate, (shape + counts) / rate**2)

    def adding_to(self, total: float) -> Self:
        times = total / self.mean.sum()
        return type(self)(self.mean * times, self.variance * times**2)

    def shared(self, shares: csr_array) -> Self:
        """From sites to their links."""
        return type(self)(shares.T @ self.mean, shares.power(2).T @ self.variance)

    def drift(self, later: Array) -> float:
        """The variance, as a share of the mean's square, that later counts show beyond what is expected."""
        own = self.adding_to(later.sum())
        return max(_DRIFTS, key=lambda drift: _log_chance(later, own.mean, own.drifted(drift).shape).sum())

    def drifted(self, drift: float) -> Self:
        return type(self)(self.mean, self.variance + drift * self.mean**2)

    @property
    def shape(self) -> Array:
        return np.asarray(self.mean**2 / self.variance)

    def interval(self) -> list[Array]:
        """It is widened to hold the mean, which lies above nine tenths of a very uncertain rate."""
        low, high = (gammaincinv(self.shape, share) * self.variance / self.mean for share in (TAIL, 1 - TAIL))
        return [low, np.maximum(high, self.mean)]

    def held(self, counts: Array) -> Array:
        """How much of each count's step lies in the middle 80% of its distribution: 0.8 on average, if that is true."""
        odds = self.shape / (self.shape + self.mean)
        below, upto = (np.where(one > 0, betainc(self.shape, one.clip(1), odds), 0) for one in (counts, counts + 1))
        return np.asarray((upto.clip(TAIL, 1 - TAIL) - below.clip(TAIL, 1 - TAIL)) / (upto - below + 1e-12))


def _log_chance(counts: Array, mean: Array, shape: Array) -> Array:
    """Negative binomial."""
    ways = -betaln(shape, counts + 1) - np.log(shape + counts)
    return np.asarray(ways - shape * np.log1p(mean / shape) - counts * np.log1p(shape / mean))
