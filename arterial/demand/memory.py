"""KA2M2's recurrent part (Li, Bai, Liu, Yao and Waller, 2021), with the switches that give the rungs below it.

The equations are Arterial's reading of a description whose formulas were not to hand. Every mode has weights of its
own, stacked so that all run at once: a tensor is [mode, origin, ...], and mode 0 is the dense one.
"""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

_ATTENTION_WIDTH = 16


class Rung(NamedTuple):
    is_merged: bool = False  # one network reads every mode's stations
    shares_state: bool = True  # the head sees the other modes' states too
    has_memory: bool = False
    exchange: Literal["dense", "attention"] | None = None


RUNGS = {
    "lstm": Rung(shares_state=False),
    "c_lstm": Rung(is_merged=True),
    "mt_lstm": Rung(),
    "marn_s": Rung(has_memory=True),
    "marn_c": Rung(has_memory=True, exchange="dense"),
    "ka2m2": Rung(has_memory=True, exchange="attention"),
}


class Linears(nn.Module):
    """A linear layer for each mode."""

    def __init__(self, count: int, inputs: int, outputs: int, *, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(count, inputs, outputs).uniform_(-1, 1) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(count * outputs)) if bias else None

    def forward(self, values: Tensor) -> Tensor:
        """From [mode, ..., input]."""
        flat = values.flatten(1, -2)
        if self.bias is None:
            return (flat @ self.weight).view(*values.shape[:-1], -1)
        return torch.baddbmm(self.bias.view(len(flat), 1, -1), flat, self.weight).view(*values.shape[:-1], -1)


class Adaptation(nn.Module):
    """AKAM: attention over the slots says where to rewrite the dense mode's memory for each sparse mode."""

    def __init__(self, count: int, width: int, memory_width: int) -> None:
        super().__init__()
        self.of_dense = nn.Linear(memory_width, count * _ATTENTION_WIDTH, bias=False)
        self.of_sparse = Linears(count, memory_width, _ATTENTION_WIDTH)
        self.score = Linears(count, _ATTENTION_WIDTH, 1, bias=False)
        self.changes = nn.Linear(width, count * 2 * memory_width)

    def forward(self, dense: Tensor, sparse: Tensor, state: Tensor) -> Tensor:
        """`dense` and its `state` have no axis for the mode."""
        both = self.of_dense(dense).unflatten(-1, (len(sparse), -1)).movedim(2, 0) + self.of_sparse(sparse)
        attention = self.score(both.tanh())[..., 0].softmax(dim=-1)
        drop, boost = self.changes(state).unflatten(-1, (len(sparse), -1)).transpose(0, 1).chunk(2, dim=-1)
        return _written(dense, attention, drop.sigmoid(), boost.tanh())


class Recurrence(nn.Module):
    """An LSTM for each mode. With a memory it is a MARN, which reads by likeness to a key, and writes where it read."""

    def __init__(self, rung: Rung, count: int, width: int, memory_shape: tuple[int, int]) -> None:
        super().__init__()
        self.rung, self.width, size = rung, width, memory_shape[1]
        self.gates = Linears(count, width, 4 * width)
        if rung.has_memory:
            # Slots that started out equal would be read and written alike for ever.
            self.first_memory = nn.Parameter(0.3 * torch.randn(count, *memory_shape))
            self.of_read = Linears(count, size, 2 * width, bias=False)  # A and C
            self.of_cell = Linears(count, width, width)  # B
            self.heads = Linears(count, width, 3 * size)
        self.exchange = rung.exchange if count > 1 else None
        if self.exchange == "attention":
            self.adaptation = Adaptation(count - 1, width, size)
        elif self.exchange == "dense":
            self.merged = Linears(count - 1, 2 * size, size)

    def forward(self, inputs: Tensor, gamma: float) -> Tensor:
        """The last state, from [step, mode, origin, gate]: what each step's stations add to the four gates.

        `gamma` is the share of its own memory that a sparse mode keeps at each step.
        """
        state = cell = torch.zeros_like(inputs[0, ..., : self.width])
        if self.rung.has_memory:
            memory = self.first_memory[:, None].expand(-1, inputs.shape[2], -1, -1)
            key = self.heads(state).chunk(3, dim=-1)[0]
        for step, given in enumerate(inputs.unbind(), 1):
            gates, offered = (given + self.gates(state)).split([3 * self.width, self.width], dim=-1)
            taken, kept, shown = gates.sigmoid().chunk(3, dim=-1)
            cell = torch.addcmul(kept * cell, taken, offered.tanh())
            if not self.rung.has_memory:
                state = shown * cell.tanh()
                continue
            key = nn.functional.normalize(key.tanh(), dim=-1, eps=1e-2)
            cosine = (memory * key[:, :, None]).sum(dim=-1) * (memory.square().sum(dim=-1) + 1e-6).rsqrt()
            attention = cosine.softmax(dim=-1)
            opened, recalled = self.of_read((attention[..., None] * memory).sum(dim=2)).chunk(2, dim=-1)
            state = shown * torch.addcmul(cell, (opened + self.of_cell(cell)).sigmoid(), recalled).tanh()
            if step < len(inputs):
                key, erase, add = self.heads(state).chunk(3, dim=-1)
                memory = self._exchanged(_written(memory, attention, erase.sigmoid(), add.tanh()), state, gamma)
        return state

    def _exchanged(self, memory: Tensor, state: Tensor, gamma: float) -> Tensor:
        if not self.exchange:
            return memory
        dense, sparse = memory[:1], memory[1:]
        if self.exchange == "dense":
            return torch.cat([dense, self.merged(torch.cat([dense.expand_as(sparse), sparse], dim=-1))])
        return torch.cat([dense, self.adaptation(dense[0], sparse, state[0]).lerp(sparse, gamma)])


def _written(memory: Tensor, attention: Tensor, erase: Tensor, add: Tensor) -> Tensor:
    """M * (1 - attention x erase) + attention x add."""
    return torch.addcmul(memory, attention[..., None], torch.addcmul(add[:, :, None], memory, -erase[:, :, None]))
