"""LightGBM's trees as plain arrays, and a faster way to apply them.

Each tree is filled out to a fixed depth, so that a row finds its leaf by arithmetic, with no branch to mispredict.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np

from arterial.arrays import Array
from arterial.compiled import kernel
from arterial.storable import storable

DEPTH = 8
GAP = np.float32(-1e6)  # stands for NaN, below every value, so that a split needs no third way
_ROWS_AT_ONCE = 64


@storable
@dataclass(frozen=True)
class Forest:
    """[tree, node], with the root at 1 and the children of n at 2n and 2n + 1; and [tree, leaf]."""

    feature: Array
    threshold: Array
    leaf: Array

    @classmethod
    def of(cls, trees: list[dict[str, Any]]) -> Self:
        """From the `tree_info` of a booster's dump."""
        shape = len(trees), 2**DEPTH
        forest = cls(np.zeros(shape, np.uint32), np.full(shape, np.inf, np.float32), np.zeros(shape, np.float32))
        for number, tree in enumerate(trees):
            waiting = [(1, tree["tree_structure"])]
            while waiting:
                at, node = waiting.pop()
                if "leaf_value" in node:  # below it, every row goes left
                    forest.leaf[number, (at << (DEPTH + 1 - at.bit_length())) - 2**DEPTH] = node["leaf_value"]
                    continue
                limit = np.float32(node["threshold"])
                is_rounded_up = float(limit) > node["threshold"]
                forest.threshold[number, at] = np.nextafter(limit, np.float32(-np.inf)) if is_rounded_up else limit
                forest.feature[number, at] = node["split_feature"]
                waiting += [(2 * at, node["left_child"]), (2 * at + 1, node["right_child"])]
        return forest

    def predict(self, rows: Array) -> Array:
        """`rows` are float32, with GAP for gaps."""
        sums = np.zeros(len(rows), np.float32)
        edges = np.linspace(0, len(rows), numba.config.NUMBA_NUM_THREADS + 1).astype(int)

        def work(start: int, end: int) -> None:
            nodes = np.empty(_ROWS_AT_ONCE, np.uint32)
            _add_leaves(self.feature, self.threshold, self.leaf, rows[start:end], nodes, sums[start:end])

        with ThreadPoolExecutor(len(edges) - 1) as pool:
            list(pool.map(work, edges[:-1], edges[1:]))
        return sums


@kernel
def _add_leaves(features: Array, thresholds: Array, leaves: Array, rows: Array, nodes: Array, sums: Array) -> None:
    """A block of rows goes down each tree together, a level at a time, so that no look-up waits for another."""
    for start in range(0, len(rows), len(nodes)):
        block, block_sums = rows[start : start + len(nodes)], sums[start : start + len(nodes)]
        for tree in range(len(leaves)):
            feature, threshold, leaf = features[tree], thresholds[tree], leaves[tree]
            nodes[:] = 1
            for _ in range(DEPTH):
                for row in range(len(block)):
                    node = nodes[row]
                    nodes[row] = 2 * node + (block[row, feature[node]] > threshold[node])
            for row in range(len(block)):
                block_sums[row] += leaf[np.uint32(nodes[row] - 2**DEPTH)]
