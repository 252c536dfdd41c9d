"""A variational graph autoencoder (Kipf and Welling 2016) on the junctions, and the roads that it misses.

Each batch hides some roads and asks for them back, as a map with gaps would. An inner product cannot tell which of two
near junctions a street runs to, so the decoder is a small network that also sees the pair's distance and bearing.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import shapely
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch_geometric.nn import VGAE, SAGEConv

from arterial.arrays import Array, Mask
from arterial.device import best_device
from arterial.embeddings.encoding import link_rows
from arterial.embeddings.history import History
from arterial.embeddings.roads import Roads
from arterial.evaluation.board import Board
from arterial.evaluation.metrics import Score
from arterial.lake.steps import Made
from arterial.learning.trainer import seeded, train
from arterial.tables.embeddings import GRAPH_EMBEDDINGS, MISSING_CONNECTIONS

MIN_ROADS = 100
_WIDTH, _LATENT, _NEAR, _WAVES, _MAX_STEPS, _PAIRS_A_BATCH = 32, 16, 8, 4, 600, 8192
_HIDDEN_SHARE, _KL_WEIGHT = 0.1, 0.002


class _Encoder(nn.Module):
    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.first, self.second = SAGEConv(feature_count, _WIDTH), SAGEConv(_WIDTH, 2 * _LATENT)

    def forward(self, features: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = self.second(self.first(features, edges).relu(), edges).chunk(2, dim=1)
        return mean, spread - 3


class _Junctions(NamedTuple):
    """`pairs` are [end, pair]: every road, and then each junction with its nearest that no road joins it to."""

    places: Array
    pairs: Array
    road_count: int

    def bearings(self, pairs: Array) -> Array:
        return np.asarray(np.arctan2(*(self.places[pairs[1]] - self.places[pairs[0]]).T))

    def distances(self, pairs: Array) -> Array:
        return np.asarray(np.hypot(*(self.places[pairs[1]] - self.places[pairs[0]]).T))


class _Autoencoder(nn.Module):
    def __init__(self, junctions: _Junctions) -> None:
        super().__init__()
        self.junctions, given = junctions, 2 * (_LATENT + 2 * _WAVES + 1) + 1
        self.vgae = VGAE(_Encoder(6))
        layers = nn.Linear(given, 2 * _WIDTH), nn.SiLU(), nn.Linear(2 * _WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, 1)
        self.decoder = nn.Sequential(*layers)

    def forward(self, is_shown: Mask, pairs: Array) -> tuple[Tensor, Tensor]:
        """The junctions' vectors from the roads that are shown, and each pair's logit."""
        junctions, count = self.junctions, len(self.junctions.places)
        roads = junctions.pairs[:, : junctions.road_count][:, is_shown]
        edges, orders = np.hstack([roads, roads[::-1]]), np.arange(1, _WAVES + 1)[:, None]
        degree, lengths = (np.bincount(edges[0], one, count) for one in (None, np.log1p(junctions.distances(edges))))
        # The directions of a junction's roads as a Fourier series, which turning the map only shifts.
        angles = orders * junctions.bearings(edges)
        waves = np.array(
            [np.bincount(edges[0], np.cos(a), count) + 1j * np.bincount(edges[0], np.sin(a), count) for a in angles]
        )
        features = np.vstack([degree / 2, lengths / np.maximum(degree, 1) / 4, np.abs(waves) / 2])
        vectors = self.vgae.encode(_tensor(features.T), torch.from_numpy(edges).to(best_device()))
        logits = []
        for ends in (pairs, pairs[::-1]):
            seen = waves[:, ends] * np.exp(-1j * orders * junctions.bearings(ends))[:, None]
            rows = [seen.real, seen.imag, degree[None, ends] / 2]
            plain = np.vstack([*np.vstack(rows), np.log1p(junctions.distances(ends)) - 4])
            own = vectors[torch.from_numpy(ends.T.copy())].flatten(1)
            logits.append(self.decoder(torch.cat([own, _tensor(plain.T)], dim=1))[:, 0])
        return vectors, logits[0] + logits[1]


def autoencoder_rows(history: History, roads: Roads) -> Made:
    """A tenth of the roads are kept from it to score it. It is then shown the whole map."""
    from sklearn.metrics import average_precision_score

    (tail, head), options = roads.network.junction_numbers(), history.options
    junctions, random = _junctions(roads), np.random.default_rng(options.seed)
    (pairs, count), others = (
        (junctions.pairs, junctions.road_count),
        np.arange(*(junctions.road_count, junctions.pairs.shape[1])),
    )
    if count < MIN_ROADS or len(others) < MIN_ROADS:
        return
    is_tested = np.asarray(random.random(pairs.shape[1]) < _HIDDEN_SHARE)
    taught = others[~is_tested[count:]]

    def batch_loss() -> Tensor:
        is_hidden = (random.random(count) < _HIDDEN_SHARE) & ~is_tested[:count]
        real = random.permutation(np.flatnonzero(is_hidden))[: _PAIRS_A_BATCH // 4]
        asked = np.r_[real, random.choice(taught, 3 * len(real) + 1)]
        logits = network(~is_hidden & ~is_tested[:count], pairs[:, asked])[1]
        loss = nn.functional.binary_cross_entropy_with_logits(logits, _tensor(asked < count))
        return torch.add(loss, _KL_WEIGHT * network.vgae.kl_loss())

    with seeded(options.seed):
        network = _Autoencoder(junctions).to(best_device())
        train(network, batch_loss, None, options, min(options.max_steps, _MAX_STEPS), "Training the autoencoder")
    with torch.no_grad():
        asked = np.flatnonzero(is_tested)
        marks = {"autoencoder": network(~is_tested[:count], pairs[:, asked])[1].cpu().numpy()}
        vectors, logits = (one.cpu().numpy() for one in network(np.ones(count, bool), pairs[:, others]))
    marks["distance"] = -junctions.distances(pairs[:, asked])
    scores = {
        name: {"average_precision": Score(float(average_precision_score(asked < count, own)), len(asked))}
        for name, own in marks.items()
    }
    yield from Board("connections", "autoencoder", ["distance"]).rows("test", "all", scores)
    yield GRAPH_EMBEDDINGS, link_rows(history, np.hstack([vectors[tail], vectors[head]]))

    order = np.argsort(-logits)[: np.count_nonzero(logits > 0)]
    ends, names = pairs[:, others[order]], np.empty(len(vectors), object)
    names[tail], names[head] = roads.network.links["from_node"], roads.network.links["to_node"]
    lon, lat = roads.network.projection.to_degrees(*junctions.places[ends].mean(axis=0).T)
    measures = (1 / (1 + np.exp(-logits[order], dtype=float))).round(3), junctions.distances(ends).round(1)
    yield MISSING_CONNECTIONS, pa.table([*names[ends], *measures, lon, lat], MISSING_CONNECTIONS.schema.names)


def _junctions(roads: Roads) -> _Junctions:
    ends, lines = np.array(roads.network.junction_numbers()), roads.network.metric_lines
    places = np.zeros((ends.max() + 1, 2))
    for numbers, vertex in zip(ends, (0, -1), strict=True):
        places[numbers] = shapely.get_coordinates(shapely.get_point(lines, vertex))
    near = KDTree(places).query(places, [*range(1, min(_NEAR + 1, len(places)) + 1)])[1]
    joined, close = (
        np.unique((pairs.min(axis=0) * len(places) + pairs.max(axis=0))[pairs[0] != pairs[1]])
        for pairs in (ends, np.array([np.arange(len(places)).repeat(near.shape[1]), near.ravel()]))
    )
    return _Junctions(places, np.array(np.divmod(np.r_[joined, np.setdiff1d(close, joined)], len(places))), len(joined))


def _tensor(values: Array) -> Tensor:
    return torch.tensor(np.ascontiguousarray(values), dtype=torch.float32, device=best_device())
