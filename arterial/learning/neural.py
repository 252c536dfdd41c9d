"""Any network as a learner: its inputs scaled, its batches drawn, and its weights kept as plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from arterial.arrays import Array
from arterial.city.models import IN_SPACE, Training
from arterial.features.encoding import Labels, Scaler
from arterial.learning.examples import SQUARED_SHARE, Examples
from arterial.storable import storable

if TYPE_CHECKING:
    from torch import Tensor

    from arterial.learning.network import Network

_ROWS_A_BATCH, _ROWS_A_GRAPH_BATCH, _ROWS_AT_ONCE, _CHECKED_ROWS, _SCALED_ON = 512, 1024, 4096, 40_000, 20_000
_MAX_EPOCHS, _MIN_STEPS = 6, 200
_LIMIT = 6  # of a scaled input, so that one wild reading cannot throw the network


@storable
@dataclass(frozen=True)
class Neural:
    """`shape` holds the keyword arguments of `Network`."""

    layers: list[str]
    shape: dict[str, Any]
    names: list[str]
    series: Labels
    scalers: list[Scaler]  # of the window, and of the other features
    weights: dict[str, Array]
    steps: int = 0

    @classmethod
    def fit(cls, layers: list[str], examples: Examples, validation: Examples | None, options: Training) -> Self:
        some = examples.rows(slice(None, None, -(-len(examples) // _SCALED_ON) | 1))
        features = _features(some)
        shape = {
            "window": examples.window.shape[1:],
            "feature_count": features.shape[1],
            "outputs": examples.guesses.shape[1:],
            "series_count": len(examples.ids),
            "graph_names": list(examples.graphs),
            "width": options.width,
            "dropout": options.dropout,
        }
        scalers = [Scaler.fit(values, options.scaling) for values in (some.window, features)]
        untrained = cls(layers, shape, list(examples.names), Labels.fit(examples.ids), scalers, {})
        steps = min(options.max_steps, max(_MAX_EPOCHS * len(examples) // _ROWS_A_BATCH, _MIN_STEPS))
        return untrained._trained(examples, validation, options, steps)

    @property
    def needs_snapshots(self) -> bool:
        return any(layer in IN_SPACE for layer in self.layers)

    def predict(self, examples: Examples) -> Array:
        return _Feeder(self, examples).predict(self._network)

    def refitted(self, examples: Examples, options: Training) -> Self:
        """It goes on from where it is, for half as long again."""
        gentler = options.model_copy(update={"learning_rate": options.learning_rate / 2, "schedule": "decay"})
        return replace(self._trained(examples, None, gentler, -(-self.steps // 2)), steps=self.steps)

    @cached_property
    def _network(self) -> "Network":
        return self._built().eval()

    def _built(self) -> "Network":
        import torch

        from arterial.learning.network import Network
        from arterial.learning.trainer import best_device

        network = Network(self.layers, **self.shape)
        if self.weights:
            network.load_state_dict({name: torch.tensor(values) for name, values in self.weights.items()})
        return network.to(best_device())

    def _trained(self, examples: Examples, validation: Examples | None, options: Training, steps: int) -> Self:
        from arterial.learning.trainer import masked_mean, seeded, train

        random, feeder = np.random.default_rng(options.seed), _Feeder(self, examples)
        usual_error = np.nanmean(np.abs(examples.guesses[:, 0, 0] - examples.target[:, 0]) * examples.level)

        def batch_loss() -> "Tensor":
            rows = feeder.drawn(random)
            target, level = feeder.tensor(examples.target[rows]), feeder.tensor(examples.level[rows, None])
            error = (feeder.run(network, rows) - target.nan_to_num()) * level / float(usual_error + 1e-6)
            mean_size, mean_square = (masked_mean(size, ~target.isnan()) for size in (error.abs(), error**2))
            return mean_size + SQUARED_SHARE * (mean_square + 1e-9).sqrt()

        def validation_loss(averaged: "Network") -> float:
            assert checker
            error = (checker.predict(averaged) - checker.examples.target) * checker.examples.level[:, None]
            return float(np.nanmean(np.abs(error)) + SQUARED_SHARE * np.sqrt(np.nanmean(error**2)))

        checker = _Feeder(self, validation).thinned(_CHECKED_ROWS) if validation else None
        with seeded(options.seed):
            network = self._built()
            doing = f"Training {'+'.join(self.layers)}"
            steps = train(network, batch_loss, validation_loss if checker else None, options, steps, doing)
        return replace(self, weights={k: v.cpu().numpy() for k, v in network.state_dict().items()}, steps=steps)


class _Feeder:
    """Rows go in by units: whole instants if the network has a graph, and otherwise one by one."""

    def __init__(self, model: Neural, examples: Examples) -> None:
        from arterial.learning.trainer import best_device

        self.model, self.examples, self._device = model, examples.with_names(model.names), best_device()
        self._unit = len(examples.ids) if model.needs_snapshots else 1
        self._codes, self._edges = model.series.codes(examples.ids), {}
        if model.needs_snapshots:
            from arterial.learning.in_space import edges_of

            self._edges = edges_of(examples.graphs, model.shape["graph_names"], self._device)

    def tensor(self, values: Array) -> "Tensor":
        import torch

        return torch.from_numpy(values).to(self._device)

    def drawn(self, random: np.random.Generator) -> Array:
        count = _ROWS_A_BATCH if self._unit == 1 else max(_ROWS_A_GRAPH_BATCH // self._unit, 1)
        return self._rows(random.integers(len(self.examples) // self._unit, size=count))

    def thinned(self, row_count: int) -> "_Feeder":
        units = np.flatnonzero(
            ~np.isnan(self.examples.target).reshape(len(self.examples) // self._unit, -1).all(axis=1)
        )
        kept = units[:: -(-len(units) * self._unit // row_count)]
        return _Feeder(self.model, self.examples.rows(self._rows(kept)))

    def run(self, network: "Network", rows: Array | slice) -> "Tensor":
        some = self.examples.rows(rows)
        scaled = (
            scaler.scaled(x) for scaler, x in zip(self.model.scalers, (some.window, _features(some)), strict=True)
        )
        inputs = [self.tensor(values).nan_to_num_().clamp_(-_LIMIT, _LIMIT) for values in scaled]
        inputs += [self.tensor(self._codes[some.series]), self.tensor(some.guesses)]
        found: Tensor = network(*(values.reshape(-1, self._unit, *values.shape[1:]) for values in inputs), self._edges)
        return found.flatten(0, 1)

    def predict(self, network: "Network") -> Array:
        import torch

        size, found = max(_ROWS_AT_ONCE // self._unit, 1) * self._unit, np.empty_like(self.examples.target)
        with torch.no_grad():
            for start in range(0, len(found), size):
                found[start : start + size] = self.run(network, slice(start, start + size)).cpu().numpy()
        return found

    def _rows(self, units: Array) -> Array:
        return np.ravel(units[:, None] * self._unit + np.arange(self._unit))


def _features(examples: Examples) -> Array:
    """The table, with the features of the first step, the last, and two between."""
    chosen = np.unique(np.linspace(0, examples.steps.shape[1] - 1, 4).astype(int))
    return np.hstack([examples.table, examples.steps[:, chosen].reshape(len(examples), -1)])
