"""How much of a through road each link is, from the map's shape alone."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from arterial.arrays import Array
from arterial.compiled import kernel

_SOURCES, _TURN_M, _DOUBLINGS, _STRAIGHT = 100, 150, 6, 0.6


def stroke_lengths(turns: csr_array, length_m: Array) -> Array:
    """How far one can drive straight on through each link, counting up to 64 links each way."""
    total = length_m.copy()
    for near in (turns, turns.T.tocsr()):
        goes_on = near.max(axis=1).toarray() > _STRAIGHT
        following = np.r_[np.where(goes_on, near.argmax(axis=1), -1), -1]  # the last stands for the end
        ahead = np.r_[length_m, 0][following]
        for _ in range(_DOUBLINGS):
            ahead, following = ahead + ahead[following], following[following]
        total += ahead[:-1]
    return total


def betweenness(turns: csr_array, length_m: Array) -> Array:
    """How many of the easiest routes from a sample of links to all the others pass each link."""
    graph, total = csr_array(turns, dtype=float), np.zeros(len(length_m))
    graph.data = length_m[graph.indices] + _TURN_M * (1 - graph.data) + 0.01
    for source in np.random.default_rng(0).permutation(len(total))[:_SOURCES]:
        (cost, before), beyond = dijkstra(graph, indices=source, return_predecessors=True), np.zeros(len(total))
        _count_beyond(np.argsort(-cost), before, beyond)
        total += np.sqrt(beyond)  # or the few links around each source would stand out
    return total


@kernel
def _count_beyond(farthest_first: Array, before: Array, beyond: Array) -> None:
    for link in farthest_first:
        if before[link] >= 0:
            beyond[before[link]] += beyond[link] + 1
