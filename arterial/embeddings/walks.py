"""Random walks over the turns."""

import numpy as np
from scipy.sparse import csr_array

from arterial.arrays import Array
from arterial.compiled import kernel


def walks_from(turns: csr_array, starts: Array, length: int, random: np.random.Generator) -> Array:
    """[walk, step]. Each turn is as likely as its weight. A walk that meets a trap goes on as -1."""
    found = np.full((len(starts), length), -1, np.int32)
    found[:, 0] = starts
    parts = turns.indptr.astype(np.int32, copy=False), turns.indices.astype(np.int32, copy=False), turns.data
    _walk(*parts, random.random(found.shape, np.float32), found)
    return found


@kernel
def _walk(first_turn: Array, to_link: Array, weight: Array, chances: Array, walks: Array) -> None:
    for number in range(len(walks)):
        for step in range(1, walks.shape[1]):
            link = walks[number, step - 1]
            turn, end = first_turn[link], first_turn[link + 1]
            if turn == end:
                break
            left = chances[number, step] * weight[turn:end].sum() - weight[turn]
            while left > 0 and turn + 1 < end:
                turn += 1
                left -= weight[turn]
            walks[number, step] = to_link[turn]
