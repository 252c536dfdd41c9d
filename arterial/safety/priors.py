"""What a site's surroundings say of its crashes, before its own are looked at.

A model that had learned a site's own count would have that count believed twice. So each site's prior comes from a
model of the other sites. Counts are taken as negative binomial, or a few black spots would decide everything.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from arterial.arrays import Array
from arterial.city.models import Crashes
from arterial.features.encoding import Scaler
from arterial.learning.forest import GAP
from arterial.learning.neural import LIMIT
from arterial.learning.trees import boosted
from arterial.safety.site_features import Features

_FOLDS, _SHUFFLES, _BATCH = 4, 3, 512
Predict = Callable[[Array], Array]


class Lessons(NamedTuple):
    """`offset` is the logarithm of the count that a site's size alone suggests."""

    table: Array
    columns: Mapping[str, list[int]]
    counts: Array
    offset: Array


class Prior:
    """`log_mean` is by site, in the unit of `counts`."""

    def __init__(self, name: str, features: Features, counts: Array, size: Array, options: Crashes) -> None:
        named = [("size", np.log(size)), *((source, one) for source, own in features.items() for one in own.values())]
        self._table = np.column_stack([values for _, values in named]).astype(np.float32)
        self._columns = {source: [n for n, (own, _) in enumerate(named) if own == source] for source in features}
        self._random, offset = np.random.default_rng(options.seed), np.log(size * counts.sum() / size.sum())
        self._fold, self._offset, self._models = self._random.permutation(len(size)) % _FOLDS, offset, []
        for own in (self._fold != fold for fold in range(_FOLDS)):
            self._models.append(FITS[name](Lessons(self._table[own], self._columns, counts[own], offset[own]), options))
        self.log_mean = self._predicted(self._table)

    def factors(self, is_junction: Array) -> dict[str, Array]:
        """The logarithm by which each source raises a site, against that site with the values of others of its kind."""
        found = {}
        for source, columns in self._columns.items():
            table, others = self._table.copy(), []
            for _ in range(_SHUFFLES):
                for own in (np.flatnonzero(is_junction), np.flatnonzero(~is_junction)):
                    table[own[:, None], columns] = self._table[self._random.permutation(own)[:, None], columns]
                others.append(self._predicted(table))
            found[source] = self.log_mean - np.mean(others, axis=0)
        return found

    def _predicted(self, table: Array) -> Array:
        found = self._offset.copy()
        for fold, model in enumerate(self._models):
            found[self._fold == fold] += model(table[self._fold == fold])
        return np.asarray(found)


def _trees(lessons: Lessons, options: Crashes) -> Predict:
    def slopes(estimate: Array, _: object) -> tuple[Array, Array]:
        mean = np.exp(estimate + lessons.offset)
        return (mean - lessons.counts) / (1 + mean), mean * (1 + lessons.counts) / (1 + mean) ** 2

    settings = {"objective": slopes, "num_leaves": 15, "learning_rate": 0.05, "lambda_l2": 30, "seed": options.seed}
    forest = boosted(np.fmax(lessons.table, GAP), lessons.counts, settings, options.max_trees)
    return lambda table: forest.predict(np.fmax(table, GAP))


def _fused(lessons: Lessons, options: Crashes) -> Predict:
    """An encoder for each source, and a fusion network over them."""
    import torch
    from torch import nn

    from arterial.device import best_device
    from arterial.learning.dropout import Dropout
    from arterial.learning.sources import Sources
    from arterial.learning.trainer import on_one_core, seeded, train

    scaler, device, random = Scaler.fit(lessons.table, "z_score"), best_device(), np.random.default_rng(options.seed)

    def run(table: Array) -> torch.Tensor:
        features = torch.as_tensor(scaler.scaled(table).clip(-LIMIT, LIMIT), device=device)
        state = own(features[:, :1])
        return head(state + sources(sources.encode(state, features)))[:, 0]  # type: ignore[no-any-return]

    def batch_loss() -> torch.Tensor:
        rows = random.integers(len(lessons.counts), size=_BATCH)
        counts, offset = (torch.as_tensor(one[rows], device=device).float() for one in (lessons.counts, lessons.offset))
        estimate = run(lessons.table[rows]) + offset
        return ((1 + counts) * nn.functional.softplus(estimate) - counts * estimate).mean()

    with seeded(options.seed):
        own, sources = nn.Linear(1, options.width), Sources("fusion_network", lessons.columns, options.width, 1)
        head = nn.Sequential(nn.SiLU(), Dropout(options.dropout), nn.Linear(options.width, 1))
        network = nn.ModuleList([own, sources, head]).to(device)
    with on_one_core(is_wanted=True):
        train(network, batch_loss, None, options, options.max_steps, "Training crash risk")
    network.requires_grad_(False)
    return lambda table: run(table).cpu().numpy()


FITS = {"lightgbm": _trees, "fused": _fused}
