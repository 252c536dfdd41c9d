"""Toast's first stage: skip-gram on walks, which also predicts each link's traffic context.

    p = sigmoid(P e),  z = [e ; p],  loss = negative sampling(z, the links near it in the walk) + weight * entropy(p)

A link's neighbours in a walk share one set of negatives, each counted once for every neighbour. That has the usual
loss's expectation at a quarter of its cost, so one thread will do, and a seed gives the same vectors every time.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from arterial.arrays import Array
from arterial.compiled import kernel, vectorised
from arterial.embeddings.walks import walks_from
from arterial.progress import with_progress
from arterial.threads import stop_if_asked

WINDOW, NEGATIVES, WALK_LENGTH = 5, 10, 24
_RATE, _CONTEXT_WEIGHT, _HEAD_RATE = 0.025, 0.2, 0.05
_WALKS_AT_ONCE, _FRESH = 20_000, 2
_ONE = np.float32(1)


class _Weights(NamedTuple):
    links: Array  # e: [link, width]
    heads: Array  # P: [question, width]
    outputs: Array  # [link, width + question]
    biases: Array
    z: Array  # the present link's
    slope: Array  # of the loss in z, negated


def walks_of(turns: csr_array, count: int, random: np.random.Generator) -> Array:
    """`count` from each link."""
    starts = np.concatenate([random.permutation(turns.shape[0]) for _ in range(count)])
    return walks_from(turns, starts, WALK_LENGTH, random)


def skip_gram(walks: Array, context: Array, width: int, random: np.random.Generator) -> Array:
    """[link, width]. With a context of no questions it is node2vec, p = q = 1."""
    (count, questions), whole = context.shape, width + context.shape[1]
    links = (random.random((count, width), np.float32) - 0.5) / width
    zeros = ((questions, width), (count, whole), questions, whole, whole)
    weights = _Weights(links, *(np.zeros(shape, np.float32) for shape in zeros))
    often = np.bincount(walks.ravel() + 1, minlength=count + 1)[1:] ** 0.75
    noise = random.permutation(np.arange(count, dtype=np.int32).repeat(np.ceil(16 * often / often.mean()).astype(int)))
    noise = np.resize(noise, len(noise) + (last := NEGATIVES + _FRESH * walks.shape[1]))
    for first in with_progress(range(0, len(walks), part := min(_WALKS_AT_ONCE, -(-len(walks) // 20))), "Skip-gram"):
        stop_if_asked()
        own = walks[first : first + part]
        reach, drawn = random.integers(1, WINDOW + 1, own.shape), random.integers(len(noise) - last, size=len(own))
        _learn(weights, own, reach, noise, drawn, context, np.float32(_RATE * (1 - first / len(walks))))
    return weights.links


def whitened(vectors: Array, weights: Array) -> Array:
    """On their principal axes, each with a variance of 1. Otherwise a few axes would decide what is alike."""
    centred = vectors - np.average(vectors, axis=0, weights=weights)
    variances, axes = np.linalg.eigh((centred.T * weights) @ centred / weights.sum())
    return np.asarray(centred @ (axes / np.sqrt(variances + 1e-4 * variances.mean() + 1e-12))[:, ::-1], np.float32)


@kernel
def _learn(
    weights: _Weights, walks: Array, reach: Array, noise: Array, drawn: Array, context: Array, rate: np.float32
) -> None:
    """A step's negatives are a run of `noise`. It slides on from `drawn`, so that most are still in the cache."""
    for number in range(len(walks)):
        walk = walks[number]
        for step in range(len(walk)):
            link = walk[step]
            if link < 0:
                break
            _predict_context(weights, link)
            neighbours = np.float32(0)
            for other in range(max(step - reach[number, step], 0), min(step + reach[number, step] + 1, len(walk))):
                if other != step and walk[other] >= 0:
                    _pull(weights, walk[other], _ONE, rate)
                    neighbours += _ONE
            for negative in range(NEGATIVES):
                _pull(weights, noise[drawn[number] + _FRESH * step + negative], np.float32(0), rate * neighbours)
            _update(weights, link, context[link], rate)


@vectorised
def _predict_context(weights: _Weights, link: int) -> None:
    own, z = weights.links[link], weights.z
    for axis in range(len(own)):
        z[axis] = own[axis]
    for question in range(len(weights.heads)):
        z[len(own) + question] = _sigmoid(_dot(weights.heads[question], own) + weights.biases[question])
    weights.slope[:] = 0


@vectorised
def _pull(weights: _Weights, other: int, wanted: np.float32, rate: np.float32) -> None:
    output, z, slope = weights.outputs[other], weights.z, weights.slope
    step = (wanted - _sigmoid(_dot(output, z))) * rate
    for axis in range(len(z)):
        slope[axis] += step * output[axis]
        output[axis] += step * z[axis]


@vectorised
def _update(weights: _Weights, link: int, answers: Array, rate: np.float32) -> None:
    own, slope = weights.links[link], weights.slope
    for question in range(len(answers)):
        chance, head = weights.z[len(own) + question], weights.heads[question]
        step = slope[len(own) + question] * chance * (_ONE - chance)
        if answers[question] >= 0:
            step += rate * np.float32(_CONTEXT_WEIGHT) * (np.float32(answers[question]) - chance)
        shared = step * np.float32(_HEAD_RATE)  # every link moves the heads, so they must move slowly
        for axis in range(len(own)):
            slope[axis] += step * head[axis]
            head[axis] += shared * own[axis]
        weights.biases[question] += shared
    for axis in range(len(own)):
        own[axis] += slope[axis]


@vectorised
def _dot(one: Array, other: Array) -> np.float32:
    total = np.float32(0)
    for axis in range(len(one)):
        total += one[axis] * other[axis]
    return total


@vectorised
def _sigmoid(value: np.float32) -> np.float32:
    """By a Padé form of tanh, which is within 0.012 of it and needs no call."""
    half = min(max(value * np.float32(0.5), np.float32(-3)), np.float32(3))
    square = half * half
    return np.float32(0.5) + np.float32(0.5) * half * (np.float32(27) + square) / (
        np.float32(27) + np.float32(9) * square
    )
