"""Repair by spatio-temporal correlation: a network on time, a network on space, and a regression that joins them.

Time gives the two slots before and the historical speed, and space the five most correlated links, each only where
Pearson's correlation passes a t-test at 0.05. It departs from the paper in two ways. One pair of networks serves all
links, on speeds put in each link's own units. And the historical speed stands in for an input that is missing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from arterial.arrays import Array
from arterial.city.models import Training
from arterial.learning.examples import Examples
from arterial.repair.around import PEERS
from arterial.storable import storable

_HIDDEN, _STEPS, _BATCH = 16, 400, 512


@storable
@dataclass(frozen=True)
class TwoNetworks:
    """Each network is its hidden layer's weights and biases, and then its output's."""

    networks: list[list[Array]]
    regression: Array
    needs_snapshots = False

    @classmethod
    def fit(cls, examples: Examples, options: Training) -> Self:
        """The regression is fitted on rows that the networks did not learn from."""
        examples = examples.answered()
        learned, held_out = examples.rows(np.arange(len(examples)) % 5 > 0), examples.rows(slice(None, None, 5))
        networks = [_trained(inputs, learned.target - 1, options) for inputs in _inputs(learned)]
        return cls(networks, np.linalg.lstsq(_outputs(networks, held_out), held_out.target)[0])

    def predict(self, examples: Examples) -> Array:
        return np.asarray(_outputs(self.networks, examples) @ self.regression, np.float32)

    def refitted(self, examples: Examples, options: Training) -> Self:
        return self.fit(examples, options)


def _inputs(examples: Examples) -> list[Array]:
    historical = examples.steps[:, 0, examples.step_names.index("profile"), None]
    in_time = np.column_stack([examples.column("lag_1"), examples.column("lag_2"), historical])
    in_space = np.column_stack([examples.column(f"peer_{rank}") for rank in range(PEERS)])
    return [np.where(np.isnan(inputs), historical, inputs) - 1 for inputs in (in_time, in_space)]


def _outputs(networks: list[list[Array]], examples: Examples) -> Array:
    pairs = zip(networks, _inputs(examples), strict=True)
    found = [np.tanh(inputs @ first.T + bias) @ second.T + offset for (first, bias, second, offset), inputs in pairs]
    return np.column_stack([*found, np.ones(len(examples))])


def _trained(inputs: Array, wanted: Array, options: Training) -> list[Array]:
    import torch

    from arterial.learning.trainer import seeded, train

    given, target, random = torch.from_numpy(inputs), torch.from_numpy(wanted), np.random.default_rng(options.seed)

    def batch_loss() -> torch.Tensor:
        rows = random.integers(len(given), size=_BATCH)
        return torch.nn.functional.mse_loss(network(given[rows]), target[rows])

    with seeded(options.seed):
        layers = torch.nn.Linear(inputs.shape[1], _HIDDEN), torch.nn.Tanh(), torch.nn.Linear(_HIDDEN, 1)
    network, plain = torch.nn.Sequential(*layers), Training(learning_rate=0.03, l2=0)
    train(network, batch_loss, None, plain, min(_STEPS, options.max_steps), "Training two_networks")
    return [values.numpy() for values in network.state_dict().values()]
