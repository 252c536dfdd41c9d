"""How well a route is found again from a version of it that takes a detour."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from arterial.arrays import Array
from arterial.embeddings.paths import Paths
from arterial.embeddings.roads import Roads
from arterial.embeddings.toast import Toast
from arterial.embeddings.uses import Uses
from arterial.evaluation import metrics
from arterial.evaluation.board import Board
from arterial.lake.steps import Made

AMONG, QUERIES, MIN_QUERIES = 50_000, 1000, 20
_SPAN, _MIN_LINKS, _LONGEST, _AT_ONCE = 0.2, 10, 3, 100


def search_rows(uses: Uses) -> Made:
    """Queries come from a held-out period. They are sought among its distinct routes, and then the latest before it."""
    history, roads = uses.history, uses.roads
    training, validation, test = history.periods
    split, held_out, before = ("test", test, training + validation) if test else ("validation", validation, training)
    if not held_out or not (paths := history.paths(before + held_out)):
        return
    random = np.random.default_rng(history.options.seed)
    order = np.argsort(-paths.trips["start_s"].to_numpy(), kind="stable")
    marks = random.integers(2**40, size=roads.count)[paths.links]
    is_new = ~pd.Series(np.add.reduceat(marks, paths.starts)[order]).duplicated().to_numpy()
    among = paths.only(order[is_new][:AMONG])
    asked = np.flatnonzero((among.trips["day"] >= held_out[0]).to_numpy() & (among.sizes >= _MIN_LINKS))
    found = dict(zip(range(QUERIES), detours(roads, among, random.permutation(asked), random), strict=False))
    if len(found) >= MIN_QUERIES:
        originals, routes = zip(*found.values(), strict=True)
        ranks = _ranks(
            Paths.of(routes, roads.length_m), among, np.array(originals), uses.toast, uses.vectors["node2vec"]
        )
        scores = {
            name: {f"hit_rate_{within}": metrics.hit_rate(own, within) for within in (1, 10)}
            | {"routes_searched": metrics.Score(len(among), len(own))}
            for name, own in ranks.items()
        }
        yield from Board("route_search", "toast", ("jaccard", "node2vec")).rows(split, "all", scores)


def detours(roads: Roads, paths: Paths, numbers: Array, random: np.random.Generator) -> Iterator[tuple[int, Array]]:
    """Each route with a fifth of its links, in one run, replaced by the shortest legal way round them, if any."""
    graph = csr_array(roads.turns, dtype=float)
    graph.data = roads.length_m[graph.indices] + 1e-3
    into = csr_array((np.arange(1, graph.nnz + 1), graph.indices, graph.indptr), graph.shape).T.tocsr()
    for number in numbers:
        route = paths[number]
        span = round(len(route) * _SPAN)
        start = int(random.integers(1, len(route) - span))
        avoided, ends = route[start : start + span], (route[start - 1], route[start + span])
        blocked = into[avoided].data - 1
        graph.data[blocked] = np.inf
        limit = _LONGEST * roads.length_m[avoided].sum() + 1000 + roads.length_m[ends[1]]
        before = dijkstra(graph, indices=ends[0], return_predecessors=True, limit=limit)[1]
        graph.data[blocked] = roads.length_m[graph.indices[blocked]] + 1e-3
        way = [before[ends[1]]]
        while way[-1] >= 0 and way[-1] != ends[0]:
            way.append(before[way[-1]])
        if way[-1] >= 0:
            yield number, np.r_[route[: start - 1], way[::-1], route[start + span :]]


def _ranks(queries: Paths, among: Paths, originals: Array, toast: Toast, node2vec: Array) -> Mapping[str, Array]:
    """From 1. A tie counts against the original."""
    vectors = {
        "toast": [toast.embed(paths) for paths in (queries, among)],
        "node2vec": [paths.mean_of(node2vec) for paths in (queries, among)],
    }
    own, others = (paths.matrix(len(node2vec)) for paths in (queries, among))
    ranks: dict[str, list[Array]] = {"toast": [], "node2vec": [], "jaccard": []}
    for start in range(0, len(queries), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        shared = (own[part] @ others.T).toarray()
        likeness = {name: one[part] @ other.T for name, (one, other) in vectors.items()}
        likeness["jaccard"] = shared / (own[part].sum(axis=1)[:, None] + others.sum(axis=1) - shared)
        for name, values in likeness.items():
            ranks[name].append((values >= np.take_along_axis(values, originals[part, None], 1)).sum(axis=1))
    return {name: np.concatenate(parts) for name, parts in ranks.items()}
