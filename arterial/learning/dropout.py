"""Hiding parts of a network's input or state while it trains."""

import numpy as np
import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """Unlike torch's, it has a generator of its own, so that two networks can train at once and both be repeatable."""

    def __init__(self, share: float, *, by_row: bool = False) -> None:
        super().__init__()
        self._share, self._by_row = share, by_row
        self._random = np.random.default_rng(int(torch.randint(2**31, ())))

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        return values * (self._kept(values[:, :1] if self._by_row else values) / (1 - self._share))

    def replaced(self, codes: Tensor, unknown: int) -> Tensor:
        return torch.where(self._kept(codes), codes, unknown) if self.training else codes

    def _kept(self, like: Tensor) -> Tensor:
        return torch.from_numpy(self._random.random(tuple(like.shape)) >= self._share).to(like.device)
