"""Any network as a learner: its inputs scaled, its batches drawn, and its weights kept as plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from arterial.arrays import Array
from arterial.city.models import IN_SPACE, Training
from arterial.features.encoding import Labels, Scaler
from arterial.features.origins import drop_sources, source_columns
from arterial.learning.examples import Examples, loss_of, usual_error
from arterial.storable import storable

if TYPE_CHECKING:
    from torch import Tensor

    from arterial.learning.network import Network, Output

_ROWS_A_BATCH, _ROWS_A_GRAPH_BATCH, _ROWS_AT_ONCE, _CHECKED_ROWS, _SCALED_ON = 512, 1024, 4096, 40_000, 20_000
_MAX_EPOCHS, _MIN_STEPS, _NARROW = 6, 200, 256
LIMIT = 6  # of a scaled input, so that one wild reading cannot throw the network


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
            "sources": source_columns(examples.names),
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

    def represent(self, examples: Examples) -> Array:
        """[row, axis]: what its last layer is given."""
        return _Feeder(self, examples).predict(self._network, "state")

    def refitted(self, examples: Examples, options: Training) -> Self:
        """It goes on from where it is, for half as long again."""
        gentler = options.model_copy(
            update={"learning_rate": options.learning_rate / 2, "schedule": "decay", "pretraining": 0}
        )
        return replace(self._trained(examples, None, gentler, -(-self.steps // 2)), steps=self.steps)

    @cached_property
    def _network(self) -> Network:
        return self._built().eval()

    def _built(self) -> Network:
        from arterial.learning.network import Network
        from arterial.learning.trainer import with_weights

        return with_weights(lambda: Network(self.layers, **self.shape), self.weights)

    def _trained(self, examples: Examples, validation: Examples | None, options: Training, steps: int) -> Self:
        """Fused encoders are first trained apart: the history's on the target, the others on what that misses."""
        from arterial.learning.trainer import on_one_core, seeded, shared_loss, train, weights_of

        random, feeder = np.random.default_rng(options.seed), _Feeder(self, examples)
        stakes = examples.stakes[:, None] / np.float32(usual_error(examples))

        def batch_loss(*, fuses: bool = True) -> Tensor:
            rows = feeder.drawn(random)
            cost = partial(shared_loss, target=feeder.tensor(examples.target[rows]), stakes=feeder.tensor(stakes[rows]))
            estimate, _, encoded = feeder.run(network, rows, (options, random), fuses=fuses)
            loss, sources = cost(estimate), network.sources
            if sources and encoded:
                if weight := options.balance if fuses else 1:
                    # In fine-tuning each starts from the first guess, and so cannot lean on the history.
                    start = feeder.tensor(examples.guesses[rows, :, 0]) if fuses else estimate.detach()
                    loss = loss + weight * cost(start + sources.alone(encoded))
                loss = loss + options.contrast * sources.contrast(encoded) if options.contrast else loss
                loss = loss + sources.fusion.penalty(*encoded)
            return loss

        def validation_loss(averaged: Network) -> float:
            assert checker
            return loss_of(checker.predict(averaged), checker.examples)

        checker = _Feeder(self, validation).thinned(_CHECKED_ROWS) if validation else None
        with seeded(options.seed):
            network, doing = self._built(), f"Training {'+'.join(self.layers)}"
        with on_one_core(is_wanted=not self.needs_snapshots and options.width <= _NARROW):
            if early := round(steps * options.pretraining) if network.sources else 0:
                train(network, partial(batch_loss, fuses=False), None, options, early, f"Pre-{doing.lower()}")
            steps = train(
                network, batch_loss, validation_loss if checker else None, options, max(steps - early, 1), doing
            )
        return replace(self, weights=weights_of(network), steps=steps)


class _Feeder:
    """Rows go in by units: whole instants if the network has a graph, and otherwise one by one."""

    def __init__(self, model: Neural, examples: Examples) -> None:
        from arterial.device import best_device

        self.model, self.examples, self._device = model, examples.with_names(model.names), best_device()
        self._unit = len(examples.ids) if model.needs_snapshots else 1
        self._codes, self._edges = model.series.codes(examples.ids), {}
        if model.needs_snapshots:
            from arterial.learning.in_space import edges_of

            self._edges = edges_of(examples.graphs, model.shape["graph_names"], self._device)

    def tensor(self, values: Array) -> Tensor:
        import torch

        return torch.from_numpy(values).to(self._device)

    def drawn(self, random: np.random.Generator) -> Array:
        count = _ROWS_A_BATCH if self._unit == 1 else max(_ROWS_A_GRAPH_BATCH // self._unit, 1)
        return self._rows(random.integers(len(self.examples) // self._unit, size=count))

    def thinned(self, row_count: int) -> _Feeder:
        units = np.flatnonzero(
            ~np.isnan(self.examples.target).reshape(len(self.examples) // self._unit, -1).all(axis=1)
        )
        kept = units[:: -(-len(units) * self._unit // row_count)]
        return _Feeder(self.model, self.examples.rows(self._rows(kept)))

    def run(
        self,
        network: Network,
        rows: Array | slice,
        training: tuple[Training, np.random.Generator] | None = None,
        *,
        fuses: bool = True,
    ) -> Output:
        some = self.examples.rows(rows)
        window, features = (
            scaler.scaled(x) for scaler, x in zip(self.model.scalers, (some.window, _features(some)), strict=True)
        )
        if training:
            options, random = training
            drop_sources(features, some.names, options.modality_dropout, random, np.nan)
            for values in (window, features) if options.augmentation else ():
                values += options.augmentation * random.standard_normal(values.shape, np.float32)
        inputs = [one.clamp_(-LIMIT, LIMIT) for one in (self.tensor(window).nan_to_num_(), self.tensor(features))]
        inputs += [self.tensor(self._codes[some.series]), self.tensor(some.guesses)]
        shaped = (values.reshape(-1, self._unit, *values.shape[1:]) for values in inputs)
        found: Output = network(*shaped, self._edges, fuses)
        return found

    def predict(self, network: Network, part: str = "estimate") -> Array:
        import torch

        size = max(_ROWS_AT_ONCE // self._unit, 1) * self._unit
        with torch.no_grad():
            outputs = (self.run(network, slice(start, start + size)) for start in range(0, len(self.examples), size))
            found = [getattr(output, part).cpu().numpy() for output in outputs]
        return np.concatenate(found) if found else np.empty_like(self.examples.target)

    def _rows(self, units: Array) -> Array:
        return np.ravel(units[:, None] * self._unit + np.arange(self._unit))


def _features(examples: Examples) -> Array:
    """The table, with the features of the first step, the last, and two between."""
    chosen = np.unique(np.linspace(0, examples.steps.shape[1] - 1, 4).astype(int))
    return np.hstack([examples.table, examples.steps[:, chosen].reshape(len(examples), -1)])
