"""The joint network as a learner: batches of origins, the loss shared out among modes, and the choice of gamma."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from arterial.arrays import Array
from arterial.city.models import ON_GRID, Demand, Training
from arterial.demand.frames import WINDOW
from arterial.features.encoding import Scaler
from arterial.features.origins import drop_sources
from arterial.learning.examples import Examples, loss_of, usual_error
from arterial.learning.neural import LIMIT
from arterial.storable import storable

if TYPE_CHECKING:
    from torch import Tensor

    from arterial.demand.network import JointNetwork

_ORIGINS_A_BATCH, _ROWS_AN_ORIGIN, _MAX_EPOCHS, _MIN_STEPS = 32, 24, 8, 200
_FEW_STATIONS = 400
_ROWS_AT_ONCE, _CELLS_AT_ONCE, _CHECKED_ORIGINS, _CHECKED_ROWS, _SCALED_ON = 16_384, 100_000, 400, 30_000, 20_000


@storable
@dataclass(frozen=True)
class Joint:
    """`ids` are in order of `mode_names`, and `shape` holds the keyword arguments of `JointNetwork`."""

    parts: list[str]
    shape: dict[str, Any]
    names: list[str]
    scaler: Scaler
    ids: list[str]
    mode_names: list[str]
    taught: list[str]  # the modes that it has trained on
    weights: dict[str, Array]
    gamma: float = 1
    steps: int = 0
    needs_snapshots = False

    @classmethod
    def fit(cls, name: str, examples: Examples, validation: Examples, options: Training, *, stops: bool = True) -> Self:
        """Each batch takes one of the gammas, and validation then picks among them. Unless it `stops`, that is all."""
        assert examples.whole
        assert isinstance(options, Demand)
        parts = [ON_GRID, "features"] if name == ON_GRID else name.split("+")
        names = list(examples.names) if "features" in parts else ["step", "ahead"]
        features = _features(examples.rows(slice(None, None, -(-len(examples) // _SCALED_ON))).with_names(names), parts)
        shape = {
            "sizes": np.bincount(examples.whole.modes).tolist(),
            "feature_count": features.shape[1],
            "guess_count": examples.guess_count if "features" in parts else 1,
            "graph_names": list(examples.graphs),
            "width": options.width,
            "memory_shape": [options.memory_slots, options.memory_width],
            "dropout": options.dropout,
        }
        ids = [examples.ids[number] for number in np.argsort(examples.whole.modes, kind="stable")]
        model = cls(
            parts, shape, names, Scaler.fit(features, options.scaling), ids, [*examples.whole.mode_names], [], {}
        )
        gammas = options.gammas if parts[0] == "ka2m2" and len(model.mode_names) > 1 else [1.0]
        steps = max(_MAX_EPOCHS * len(examples) // (_ORIGINS_A_BATCH * _ROWS_AN_ORIGIN), _MIN_STEPS)
        checked = _thinned(validation)
        model = replace(model, gamma=float(np.median(gammas)))
        model = model._trained(examples, checked if stops else None, options, min(steps, options.max_steps), gammas)
        tried = [replace(model, gamma=gamma) for gamma in gammas]
        return min(tried, key=lambda one: loss_of(one.predict(checked), checked)) if len(tried) > 1 else model

    def predict(self, examples: Examples) -> Array:
        return _Feeder(self, examples).predict(self._network)

    def refitted(self, examples: Examples, options: Training) -> Self:
        """It goes on from where it is, for half as long again."""
        assert isinstance(options, Demand)
        gentler = options.model_copy(update={"learning_rate": options.learning_rate / 2, "schedule": "decay"})
        return replace(self._trained(examples, None, gentler, -(-self.steps // 2), [self.gamma]), steps=self.steps)

    @cached_property
    def _network(self) -> JointNetwork:
        return self._built().eval()

    def _built(self) -> JointNetwork:
        from arterial.demand.network import JointNetwork
        from arterial.learning.trainer import with_weights

        return with_weights(lambda: JointNetwork(self.parts, **self.shape), self.weights)

    def _trained(
        self, examples: Examples, checked: Examples | None, options: Demand, steps: int, gammas: list[float]
    ) -> Self:
        """The paper's rungs minimise its squared error, and with `features` they minimise what every learner does."""
        from arterial.learning.trainer import on_one_core, seeded, shared_loss, train, weights_of

        assert examples.whole
        random, modes = np.random.default_rng(options.seed), examples.whole.modes[examples.series]
        seen = [examples.whole.mode_names[mode] for mode in np.unique(modes)]
        model = replace(self, taught=sorted({*self.taught, *seen}))
        feeder, checker = _Feeder(model, examples), _Feeder(model, checked) if checked else None
        shares, has_features = _shares(modes, options.dense_share), "features" in self.parts
        stakes = (examples.stakes * (shares if has_features else np.sqrt(shares)) / usual_error(examples))[:, None]

        def batch_loss() -> Tensor:
            rows = feeder.drawn(random)
            estimate = feeder.run(network, rows, float(random.choice(gammas)), (options, random))
            target, own = feeder.tensor(examples.target[rows]), feeder.tensor(stakes[rows])
            return shared_loss(estimate, target, own) if has_features else ((estimate - target) * own).square().mean()

        def validation_loss(averaged: JointNetwork) -> float:
            assert checker
            return loss_of(checker.predict(averaged), checker.examples)

        with seeded(options.seed):
            network, doing = self._built(), f"Training {'+'.join(self.parts)}"
        with on_one_core(is_wanted=len(self.ids) < _FEW_STATIONS):
            steps = train(network, batch_loss, validation_loss if checker else None, options, steps, doing)
        return replace(model, weights=weights_of(network), steps=steps)


class _Feeder:
    """Rows go in by origin, so that the recurrence runs once for all the rows that share one."""

    def __init__(self, model: Joint, examples: Examples) -> None:
        from arterial.device import best_device

        assert examples.whole
        self.model, self.examples, self._whole, self._device = model, examples, examples.whole, best_device()
        self._named, self._order = examples.with_names(model.names), np.argsort(examples.instant, kind="stable")
        self._instants, self._first, self._count = np.unique(
            examples.instant[self._order], return_index=True, return_counts=True
        )
        self._codes = pd.Index(model.ids).get_indexer(examples.ids) + 1
        self._modes = pd.Index(model.mode_names).get_indexer(self._whole.mode_names)[self._whole.modes]
        self._is_taught = self.tensor(np.isin(model.mode_names, model.taught).astype(np.float32))
        edges = {}
        if "graph" in model.parts:
            from arterial.learning.in_space import edges_of

            edges = edges_of(examples.graphs, model.shape["graph_names"], self._device)
        self._fixed = self.tensor(pd.Index(examples.ids).get_indexer(model.ids)), self.tensor(self._whole.grid), edges

    def tensor(self, values: Array) -> Tensor:
        import torch

        return torch.from_numpy(values).to(self._device)

    def drawn(self, random: np.random.Generator) -> Array:
        """Every row is as likely as any other."""
        origins = np.searchsorted(self._first, random.integers(len(self._order), size=_ORIGINS_A_BATCH), "right") - 1
        within = random.integers(self._count[origins, None], size=(len(origins), _ROWS_AN_ORIGIN))
        return np.asarray(self._order[np.ravel(self._first[origins, None] + within)])

    def run(
        self,
        network: JointNetwork,
        rows: Array,
        gamma: float,
        training: tuple[Training, np.random.Generator] | None = None,
    ) -> Tensor:
        from arterial.demand.network import Batch

        some, whole, has_features = self._named.rows(rows), self._whole, "features" in self.model.parts
        instants, origin = np.unique(some.instant, return_inverse=True)
        frames = self.tensor(whole.frames[np.searchsorted(whole.instants, instants)[:, None] + np.arange(-WINDOW, 0)])
        features = self.model.scaler.scaled(_features(some, self.model.parts))
        if training:
            options, random = training
            drop_sources(features, some.names, options.modality_dropout, random, np.nan)
            is_up = random.random((len(instants), len(whole.mode_names))) >= options.modality_dropout
            frames = frames * self.tensor(is_up[:, None, whole.modes, None])
            if options.augmentation:
                features += options.augmentation * random.standard_normal(features.shape, np.float32)
        by_row = origin, some.series, self._codes[some.series], self._modes[some.series]
        guesses = some.guesses if has_features else np.ones((len(rows), 1, 1), np.float32)
        given = self.tensor(features).nan_to_num_().clamp_(-LIMIT, LIMIT), self.tensor(guesses)
        batch = Batch._make([frames.float(), *self._fixed, *map(self.tensor, by_row), *given])
        estimate: Tensor = network(batch, gamma, self._is_taught)
        # The level is seasonal, so a rung without features forecasts in units of the station's size.
        return estimate if has_features else estimate * self.tensor(self.examples.column("size_in_levels")[rows, None])

    def predict(self, network: JointNetwork) -> Array:
        import torch

        found = np.empty_like(self.examples.target)
        with torch.no_grad():
            for rows in self._batches():
                found[rows] = self.run(network, rows, self.model.gamma).cpu().numpy()
        return found

    def _batches(self) -> Iterator[Array]:
        origins = int(np.clip(_CELLS_AT_ONCE // len(self._codes), 1, 128))
        for rows in np.split(self._order, self._first[origins::origins]):
            yield from (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))


def _features(examples: Examples, parts: list[str]) -> Array:
    if "features" not in parts:
        return examples.table
    return np.hstack([examples.table, np.log(examples.guesses[:, 0] + 0.2)])


def _thinned(examples: Examples) -> Examples:
    random, origins = np.random.default_rng(0), np.unique(examples.instant)
    rows = np.flatnonzero(np.isin(examples.instant, random.permutation(origins)[:_CHECKED_ORIGINS]))
    return examples.rows(np.sort(random.permutation(rows)[:_CHECKED_ROWS]))


def _shares(modes: Array, dense_share: float) -> Array:
    """By row, with a mean of 1: the dense mode gets its share of the loss, and the others equal parts of the rest."""
    counts = np.bincount(modes)
    sparse_count = int(np.count_nonzero(counts[1:]))
    shares = np.r_[dense_share, np.full(len(counts) - 1, (1 - dense_share) / max(sparse_count, 1))]
    by_row = (shares / np.maximum(counts, 1))[modes]
    return np.asarray(by_row / by_row.mean(), np.float32)
