"""Toast's second stage: a Transformer over matched routes.

It recovers a hidden span of each route, tells routes from random walks, and brings a route's vector near its links'.
A softmax over a city's links would be most of the work, so each batch's own links stand for them, corrected for how
often each turns up (Yi et al. 2019). The routes of a batch are equally long, so nothing is padded.
"""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from arterial.arrays import Array, unit
from arterial.city.models import Embeddings
from arterial.device import best_device
from arterial.embeddings.paths import Paths
from arterial.embeddings.walks import walks_from
from arterial.learning.trainer import seeded, train
from arterial.threads import stop_if_asked

MAX_LINKS, CLOCK_WIDTH = 96, 9
_LAYERS, _HEADS, _SPAN, _FAKE_SHARE = 2, 4, 0.25, 0.25
_LINKS_A_BATCH, _LINKS_AT_ONCE, _CHECKED_BATCHES = 1536, 8192, 12
_MAX_EPOCHS, _TEMPERATURE = 10, 0.1


class RouteNetwork(nn.Module):
    """It takes links' vectors, so that the table of them can be large, and lie outside it."""

    def __init__(self, width: int, dropout: float = 0) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(width, _HEADS, 2 * width, dropout, batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, _LAYERS, nn.LayerNorm(width), enable_nested_tensor=False)
        self.positions = nn.Parameter(_waves(MAX_LINKS, width))
        self.hidden = nn.Parameter(torch.zeros(width))
        self.clock = nn.Linear(CLOCK_WIDTH, width, bias=False)
        self.recovery, self.reality = nn.Linear(width, width), nn.Linear(width, 1)
        nn.init.zeros_(self.clock.weight)

    def forward(self, links: Tensor, clock: Tensor | None = None) -> Tensor:
        """[route, link, width], from the same."""
        links = links + self.positions[: links.shape[1]]
        states: Tensor = self.layers(links if clock is None else links + self.clock(clock)[:, None])
        return states

    @torch.no_grad()
    def embed(self, paths: Paths, vectors: Array) -> Array:
        """[route, width], of length 1: the mean of its links' states. A long route goes through in equal pieces."""
        pieces = -(-paths.sizes // MAX_LINKS)
        route = np.arange(len(paths)).repeat(pieces)
        sizes, rank = -(-paths.sizes // pieces)[route], np.arange(len(route)) - (np.cumsum(pieces) - pieces)[route]
        starts = paths.starts[route] + np.minimum(rank * sizes, paths.sizes[route] - sizes)
        found = np.zeros((len(paths), vectors.shape[1]), np.float32)
        for size in np.unique(sizes):
            stop_if_asked()
            own = np.flatnonzero(sizes == size)
            for part in np.array_split(own, -(-len(own) * size // _LINKS_AT_ONCE)):
                given = torch.from_numpy(vectors[paths.links[starts[part, None] + np.arange(size)]].astype(np.float32))
                np.add.at(found, route[part], self(given.to(self.hidden.device)).mean(dim=1).cpu().numpy())
        return unit(found)


class _Batch(NamedTuple):
    """Real routes come first, and then walks. `links` number through `candidates`."""

    links: Tensor
    is_hidden: Tensor
    clock: Tensor
    real_count: int
    candidates: Tensor
    log_chance: Tensor  # of each candidate being in a batch


class _Batches:
    def __init__(self, paths: Paths, clocks: Array, turns: csr_array, shares: Array) -> None:
        self._paths, self._clocks, self._turns, self._shares = paths, clocks, turns, shares
        self._order = np.argsort(paths.sizes, kind="stable")
        self._sizes = np.minimum(paths.sizes[self._order], MAX_LINKS)

    def drawn(self, random: np.random.Generator) -> _Batch:
        """Of a real route's length. Slightly longer ones are cut to it, and the walks start where they do."""
        size = random.choice(self._sizes)
        count, first = _LINKS_A_BATCH // max(size, 8), np.searchsorted(self._sizes, size)
        end = min(max(np.searchsorted(self._sizes, size * 1.2, "right"), first + 4 * count), len(self._order))
        routes = self._order[first + random.choice(end - first, min(count, end - first), replace=False)]
        starts = self._paths.starts[routes] + random.integers(self._paths.sizes[routes] - size + 1)
        real = self._paths.links[starts[:, None] + np.arange(size)]
        walks = walks_from(self._turns, real[: int(len(real) * _FAKE_SHARE) + 1, 0], size, random)
        is_whole = walks[:, -1] >= 0
        candidates, links = np.unique(np.vstack([real, walks[is_whole]]), return_inverse=True)
        span = max(round(size * _SPAN), 1)
        offset = np.arange(size) - random.integers(size - span + 1, size=(len(links), 1))
        clocks = self._clocks[np.r_[routes, routes[: len(walks)][is_whole]]]
        log_chance = np.log(-np.expm1(-links.size * self._shares[candidates])).astype(np.float32)
        parts = links, (offset >= 0) & (offset < span), clocks, candidates, log_chance
        links_, is_hidden, clock, *rest = (torch.from_numpy(one).to(best_device()) for one in parts)
        return _Batch(links_, is_hidden, clock, len(real), *rest)


class _Lessons(nn.Module):
    """Only the links that routes drove have weights to learn. The others keep the first stage's vectors."""

    def __init__(self, start: Array, driven: Array, options: Embeddings) -> None:
        super().__init__()
        self.network, self.options = RouteNetwork(start.shape[1], options.dropout), options
        self.changes = nn.Embedding(len(driven) + 1, start.shape[1], padding_idx=0)
        nn.init.zeros_(self.changes.weight)
        self.start = torch.tensor(start, device=best_device())
        self.row = torch.zeros(len(start), dtype=torch.long, device=best_device())
        self.row[driven] = torch.arange(1, len(driven) + 1, device=best_device())

    def vectors(self, links: Tensor | slice) -> Tensor:
        return torch.add(self.start[links], self.changes(self.row[links]))

    def forward(self, batch: _Batch) -> dict[str, Tensor]:
        """Each task's loss, and how often its answer is right."""
        vectors, real, network = self.vectors(batch.candidates), slice(batch.real_count), self.network
        given = torch.where(batch.is_hidden[..., None], network.hidden, functional.embedding(batch.links, vectors))
        states = network(given, batch.clock if self.options.time_of_day else None)
        routes, hidden = states.mean(dim=1), batch.is_hidden[real]

        guesses = network.recovery(states[real][hidden]) @ vectors.T / vectors.shape[1] ** 0.5 - batch.log_chance
        reality, wanted = network.reality(routes)[:, 0], batch.links[real][hidden]
        is_real = torch.arange(len(routes), device=routes.device) < batch.real_count
        likeness = functional.normalize(routes[real]) @ functional.normalize(vectors).T / _TEMPERATURE
        return {
            "recovery_loss": functional.cross_entropy(guesses, wanted),
            "reality_loss": functional.binary_cross_entropy_with_logits(reality, is_real.float()),
            "contrast_loss": -likeness.log_softmax(dim=1).gather(1, batch.links[real]).mean(),
            "recovered": (guesses.argmax(dim=1) == wanted).float().mean(),
            "told_apart": ((reality > 0) == is_real).float().mean(),
        }

    def loss(self, batch: _Batch) -> Tensor:
        found: dict[str, Tensor] = self(batch)
        return found["recovery_loss"] + found["reality_loss"] + self.options.contrast * found["contrast_loss"]


def learn_routes(
    start: Array, turns: csr_array, lessons: tuple[Paths, Array], checks: tuple[Paths, Array], options: Embeddings
) -> tuple[Array, RouteNetwork, dict[str, float]]:
    """The links' new vectors, the network, and its scores on `checks`, if any. Routes come with their clocks."""
    counts, random = np.bincount(lessons[0].links, minlength=len(start)), np.random.default_rng(options.seed)
    shares = (counts + 0.5) / counts.sum()
    batches = _Batches(*lessons, turns, shares)
    checked = [_Batches(*checks, turns, shares).drawn(random) for _ in range(_CHECKED_BATCHES) if checks[0]]
    steps = min(options.max_steps, -(-_MAX_EPOCHS * int(counts.sum()) // _LINKS_A_BATCH))

    def checked_loss(averaged: _Lessons) -> float:
        return float(sum(map(averaged.loss, checked)))

    with seeded(options.seed):
        whole = _Lessons(start, np.flatnonzero(counts), options).to(best_device())
    with seeded(options.seed) if options.dropout else nullcontext():  # its layers draw from torch's generator
        check = checked_loss if checked else None
        train(whole, lambda: whole.loss(batches.drawn(random)), check, options, steps, "Training on routes")
    with torch.no_grad():
        marks = [whole(batch) for batch in checked]
        scores = {name: float(np.mean([one[name].item() for one in marks])) for name in (marks[0] if marks else ())}
        return whole.vectors(slice(None)).cpu().numpy(), whole.network, scores


def _waves(count: int, width: int) -> Tensor:
    """Learned positions start as Vaswani's, so that from the first step a link can find those beside it."""
    angles = torch.arange(count)[:, None] / 100 ** torch.linspace(0, 1, width // 2)
    return torch.cat([angles.sin(), angles.cos()], dim=1)
