"""The one loop that trains every network."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from arterial.arrays import Array
from arterial.city.models import Optimising
from arterial.device import best_device
from arterial.learning.examples import SQUARED_SHARE
from arterial.progress import with_progress
from arterial.threads import stop_if_asked

_CHECKS, _CYCLES, _WARM_UP = 12, 4, 0.05
_DRAWING = threading.RLock()
_THREADS = torch.get_num_threads()  # asked later, a new thread might be told of another's one core


def weights_of(network: nn.Module) -> dict[str, Array]:
    return {name: values.cpu().numpy() for name, values in network.state_dict().items()}


def with_weights[Module: nn.Module](make: Callable[[], Module], weights: Mapping[str, Array]) -> Module:
    """With none, it keeps those that it was made with."""
    with _DRAWING:
        network = make()
    if weights:
        network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network.to(best_device())


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The caller's own random numbers are left as they were.

    torch has one generator, so threads take turns here. A network is made inside, and if it can, trains outside.
    """
    with _DRAWING, torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


@contextmanager
def on_one_core(*, is_wanted: bool) -> Iterator[None]:
    """For networks of many small operations, where waking a second thread for each takes longer than the work."""
    torch.set_num_threads(1 if is_wanted else _THREADS)
    try:
        yield
    finally:
        torch.set_num_threads(_THREADS)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """What lies outside the mask gives no gradient. With nothing inside it, a batch teaches nothing."""
    return torch.where(mask, values, 0).sum() / mask.sum().clamp(min=1)


def shared_loss(estimate: Tensor, target: Tensor, stakes: Tensor) -> Tensor:
    error = (estimate - target.nan_to_num()) * stakes
    size, square = (masked_mean(one, ~target.isnan().expand_as(one)) for one in (error.abs(), error**2))
    return size + SQUARED_SHARE * (square + 1e-9).sqrt()


def rate_share(progress: float, schedule: str) -> float:
    """Of the full learning rate, as the budget is used up from 0 to 1."""
    if schedule == "cyclic":  # Smith's triangles, each half as high as the one before
        cycle, phase = divmod(progress * _CYCLES, 1)
        return float((1 - abs(2 * phase - 1)) / 2**cycle)
    return min(progress / _WARM_UP, 1 if schedule == "constant" else (1 + math.cos(math.pi * progress)) / 2)


def train(
    network: nn.Module,
    batch_loss: Callable[[], Tensor],
    validation_loss: Callable[[Any], float] | None,
    options: Optimising,
    steps: int,
    doing: str = "Training",
) -> int:
    """Leaves the network as it was when it validated best, and returns that step. `batch_loss` draws its own batch.

    It is a moving average of the weights that is validated and kept, which takes out the noise of the last batches.
    """
    matrices = [one for one in network.parameters() if one.dim() > 1]
    others = [one for one in network.parameters() if one.dim() <= 1]
    groups = [{"params": matrices, "weight_decay": options.l2}, {"params": others, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, options.learning_rate, (0.9, 0.98), fused=True)
    rates = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: rate_share((step + 0.5) / steps, options.schedule)
    )
    best, best_step, best_loss, between = None, steps, math.inf, math.ceil(steps / _CHECKS)
    fading = get_ema_multi_avg_fn(max(1 - 2 / between, 0))  # type: ignore[no-untyped-call]
    averaged = AveragedModel(network, multi_avg_fn=fading).eval()
    network.train()
    for step in with_progress(range(1, steps + 1), doing, steps):
        stop_if_asked()
        loss = batch_loss()
        if options.l1:
            loss = loss + options.l1 * sum(matrix.abs().sum() for matrix in matrices)
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step()
        rates.step()
        averaged.update_parameters(network)
        if validation_loss and (step % between == 0 or step == steps):
            with torch.no_grad():
                found = validation_loss(averaged.module)
            if found < best_loss:
                best, best_step, best_loss = deepcopy(averaged.module.state_dict()), step, found
            elif step - best_step >= options.patience * between:
                break
    network.load_state_dict(best or averaged.module.state_dict())
    network.eval()
    return best_step
