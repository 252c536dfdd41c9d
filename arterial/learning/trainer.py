"""The one loop that trains every network."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from arterial.city.models import Training
from arterial.progress import with_progress

_CHECKS, _CYCLES, _WARM_UP = 12, 4, 0.05


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The caller's own random numbers are left as they were."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """What lies outside the mask gives no gradient. With nothing inside it, a batch teaches nothing."""
    return torch.where(mask, values, 0).sum() / mask.sum().clamp(min=1)


def rate_share(progress: float, schedule: str) -> float:
    """Of the full learning rate, as the budget is used up from 0 to 1."""
    if schedule == "cyclic":  # Smith's triangles, each half as high as the one before
        cycle, phase = divmod(progress * _CYCLES, 1)
        return float((1 - abs(2 * phase - 1)) / 2**cycle)
    return min(progress / _WARM_UP, 1 if schedule == "constant" else (1 + math.cos(math.pi * progress)) / 2)


def train(
    network: nn.Module,
    batch_loss: Callable[[], Tensor],
    validation_loss: Callable[[], float] | None,
    options: Training,
    steps: int,
    doing: str = "Training",
) -> int:
    """Leaves the network as it was when it validated best, and returns that step. `batch_loss` draws its own batch."""
    matrices = [one for one in network.parameters() if one.dim() > 1]
    others = [one for one in network.parameters() if one.dim() <= 1]
    groups = [{"params": matrices, "weight_decay": options.l2}, {"params": others, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, options.learning_rate, (0.9, 0.98), fused=True)
    rates = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: rate_share((step + 0.5) / steps, options.schedule)
    )
    best, best_step, best_loss, between = None, steps, math.inf, math.ceil(steps / _CHECKS)
    for step in with_progress(range(1, steps + 1), doing, steps):
        network.train()
        loss = batch_loss()
        if options.l1:
            loss = loss + options.l1 * sum(matrix.abs().sum() for matrix in matrices)
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step()
        rates.step()
        if validation_loss and (step % between == 0 or step == steps):
            network.eval()
            with torch.no_grad():
                found = validation_loss()
            if found < best_loss:
                best, best_step, best_loss = {k: v.clone() for k, v in network.state_dict().items()}, step, found
            elif step - best_step >= options.patience * between:
                break
    if best:
        network.load_state_dict(best)
    network.eval()
    return best_step
