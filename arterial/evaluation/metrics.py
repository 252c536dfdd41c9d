"""Each metric gives its value and the rows that it stands on. With no rows the value is None, never 0."""

from typing import NamedTuple

import numpy as np
from scipy.special import kl_div, rel_entr

from arterial.arrays import Array, Mask

MAPE_FLOOR = 1.0
_BINS, _SUREST = 20, 1e-6
_MIN_BLOCKS, _MIN_ROWS = 4, 100


class Score(NamedTuple):
    value: float | None
    row_count: int


def _mean(values: Array) -> Score:
    return Score(float(values.mean(dtype=float)) if values.size else None, values.size)


def mae(truth: Array, estimate: Array) -> Score:
    return _mean(np.abs(estimate - truth))


def rmse(truth: Array, estimate: Array) -> Score:
    value, count = _mean((estimate - truth) ** 2)
    return Score(value and value**0.5, count)


def mape(truth: Array, estimate: Array) -> Score:
    """A share. It leaves out true values under MAPE_FLOOR, where any error would be endless."""
    counts = np.abs(truth) >= MAPE_FLOOR
    return _mean(np.abs((estimate - truth)[counts] / truth[counts]))


def wape(truth: Array, estimate: Array) -> Score:
    total = np.abs(truth).sum(dtype=float)
    return Score(float(np.abs(estimate - truth).sum(dtype=float) / total) if total else None, truth.size)


def kl_divergence(truth: Array, estimate: Array) -> Score:
    """In nats, of the true values' histogram from the estimates'. It shows a model that never dares an extreme."""
    if not truth.size:
        return Score(None, 0)
    edges = np.histogram_bin_edges(truth.astype(float), _BINS)[1:-1]
    counts = (np.bincount(np.searchsorted(edges, values), minlength=_BINS) + 0.5 for values in (truth, estimate))
    return Score(float(rel_entr(*(one / one.sum() for one in counts)).sum()), truth.size)


def cross_entropy(happened: Mask, probability: Array) -> Score:
    """In nats."""
    return _mean(-np.log(np.maximum(np.where(happened, probability, 1 - probability), _SUREST)))


def precision(happened: Mask, warned: Mask) -> Score:
    return _mean(happened[warned])


def recall(happened: Mask, warned: Mask) -> Score:
    return _mean(warned[happened])


def average_precision(happened: Mask, probability: Array) -> Score:
    from sklearn.metrics import average_precision_score

    if not happened.any():
        return Score(None, 0)
    return Score(float(average_precision_score(happened, probability)), happened.size)


def of_warnings(happened: Mask, probability: Array, threshold: float) -> dict[str, Score]:
    warned = probability >= threshold
    return {
        "precision": precision(happened, warned),
        "recall": recall(happened, warned),
        "f1": _mean(np.r_[happened[warned], warned[happened]]),
        "average_precision": average_precision(happened, probability),
        "brier": _mean(np.square(probability - happened)),
    }


def poisson_deviance(counts: Array, expected: Array) -> Score:
    return _mean(2 * kl_div(counts, expected))


def micro_f1(truth: Array, guess: Array) -> Score:
    """With one label a row, it is the share that are right."""
    return _mean(truth == guess)


def macro_f1(truth: Array, guess: Array) -> Score:
    """The mean over the labels that are true of any row."""
    pairs = ((truth == label, guess == label) for label in np.unique(truth))
    scores = [2 * (real & said).sum() / (real.sum() + said.sum()) for real, said in pairs]
    return Score(_mean(np.array(scores)).value, truth.size)


def hit_rate(ranks: Array, within: int) -> Score:
    return _mean(ranks <= within)


def coverage(truth: Array, low: Array, high: Array) -> Score:
    return _mean((truth >= low) & (truth <= high))


def gain(errors: Array, rival_errors: Array, blocks: Array) -> tuple[float | None, ...]:
    """The share by which errors are smaller than a rival's, and its 95% interval.

    Errors that are close in time go together, so it is whole `blocks` that are resampled. A few give no interval.
    """
    block = np.unique(blocks, return_inverse=True)[1]
    own, rival = (np.bincount(block, np.abs(one)) + 1e-9 for one in (errors, rival_errors))
    if len(own) < _MIN_BLOCKS or len(errors) < _MIN_ROWS or not rival_errors.any():
        return float(1 - own.sum() / rival.sum()) if rival_errors.any() else None, None, None
    drawn = np.random.default_rng(0).integers(len(own), size=(1000, len(own)))
    low, high = np.quantile(1 - own[drawn].sum(axis=1) / rival[drawn].sum(axis=1), [0.025, 0.975])
    return float(1 - own.sum() / rival.sum()), float(low), float(high)
