"""The network for all modes at once: encoders of whole frames, and one head that answers for a station and a slot.

The paper's head has outputs of its own for each station, and forecasts one step. This one is shared, and is told the
station and the step, so that it also serves a station or a mode that it has never seen.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from arterial.city.models import ON_GRID
from arterial.demand.frames import WINDOW
from arterial.demand.memory import RUNGS, Linears, Recurrence
from arterial.learning.dropout import Dropout
from arterial.learning.network import Head

_STATION_WIDTH, _GRAPH_WIDTH, _GRID_WIDTH = 16, 16, 12
_CLOSE_SLOTS, _RESIDUAL_UNITS = 4, 2
_UNKNOWN_SHARE = 0.1  # of stations and modes that train as if new


class Batch(NamedTuple):
    """`frames` are [origin, slot, series, channel], and `stations` say which series each known station is, or -1."""

    frames: Tensor
    stations: Tensor
    grid: Tensor
    edges: Mapping[str, Any]
    origin: Tensor  # this and the rest are by row
    series: Tensor
    code: Tensor  # of the station from 1, and 0 if it is new
    mode: Tensor  # among the known ones, and -1 if it is new
    features: Tensor
    guesses: Tensor


class Modes(nn.Module):
    """Gives each row its own mode's state beside its partner's: the dense mode's, or for that, the mean of the rest."""

    def __init__(
        self, rung: str, sizes: Sequence[int], channels: int, width: int, memory_shape: tuple[int, int]
    ) -> None:
        super().__init__()
        self.rung, self.channels, self.count = RUNGS[rung], channels, len(sizes)
        self.sizes = [sum(sizes)] if self.rung.is_merged else list(sizes)
        # From zero, so that a station that has not reported in training does nothing when it starts to.
        self.inputs = nn.Parameter(torch.zeros(sum(sizes), channels, 2 * width))
        self.recurrence = Recurrence(self.rung, len(self.sizes), width // 2, memory_shape)
        self.joined, self.as_new = Linears(self.count + 1, width, width, bias=False), Dropout(_UNKNOWN_SHARE)

    def forward(self, batch: Batch, gamma: float, is_taught: Tensor) -> Tensor:
        """`is_taught` says which modes have been trained on."""
        known = batch.frames[..., : self.channels][:, :, batch.stations] * (batch.stations >= 0)[:, None]
        parts = zip(
            torch.split(known.transpose(0, 1), self.sizes, 2), torch.split(self.inputs, self.sizes), strict=True
        )
        inputs = [own.flatten(2) @ weight.flatten(0, 1) * min(1, 4 / len(weight) ** 0.5) for own, weight in parts]
        states = (
            self.recurrence(torch.stack(inputs, dim=1), gamma).expand(self.count, -1, -1) * is_taught[:, None, None]
        )
        sparse = states[1:].sum(dim=0, keepdim=True) / is_taught[1:].sum().clamp(min=1)
        partners = torch.cat([sparse, states[:1].expand(self.count, -1, -1)]) * self.rung.shares_state
        own = torch.cat([states, torch.zeros_like(states[:1])])
        found = self.joined(torch.cat([own, partners], dim=-1))
        mode = torch.where((batch.mode >= 0) & (is_taught[batch.mode] > 0), batch.mode, self.count)
        mode = self.as_new.replaced(mode, self.count)
        return found.flatten(0, 1).index_select(0, mode * found.shape[1] + batch.origin)  # type: ignore[no-any-return]


class Stations(nn.Module):
    """Each station's window, mixed with its neighbours' in each graph."""

    def __init__(self, graph_names: Sequence[str], channels: int, width: int) -> None:
        from arterial.learning.in_space import Convolution  # slow to import

        super().__init__()
        self.channels, self.window = channels, nn.Linear(WINDOW * channels, _GRAPH_WIDTH)
        self.convolution, self.widened = (
            Convolution(["each"], graph_names, _GRAPH_WIDTH, 0),
            nn.Linear(_GRAPH_WIDTH, width),
        )

    def forward(self, batch: Batch) -> Tensor:
        own = self.window(batch.frames[..., : self.channels].transpose(1, 2).flatten(2))[:, :, None]
        mixed = self.convolution(own, batch.edges, None).flatten(0, 2)
        return self.widened(mixed.index_select(0, batch.origin * own.shape[1] + batch.series))  # type: ignore[no-any-return]


class Grid(nn.Module):
    """After ST-ResNet (Zhang, Zheng and Qi, 2017): residual convolutions of the last slots, yesterday and last week.

    The three branches are groups of one convolution. They are fused by the head, and not by weights for each cell.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        wide = 3 * _GRID_WIDTH
        self.first = nn.Conv2d(3 * 2 * _CLOSE_SLOTS, wide, 3, padding=1, groups=3)
        self.units = nn.ModuleList(
            nn.Sequential(
                *(one for _ in range(2) for one in (nn.ReLU(), nn.Conv2d(wide, wide, 3, padding=1, groups=3)))
            )
            for _ in range(_RESIDUAL_UNITS)
        )
        self.widened = nn.Linear(wide, width)

    def forward(self, batch: Batch) -> Tensor:
        is_on, (rows, columns) = batch.grid[:, 0] >= 0, (batch.grid.amax(dim=0).clamp(min=0) + 1).tolist()
        cell = (batch.grid[:, 0] * columns + batch.grid[:, 1]).clamp(min=0)
        branches = batch.frames[:, -_CLOSE_SLOTS:][..., [0, 2, 3, 1, 4, 1]].permute(0, 3, 1, 2).flatten(1, 2)
        image = branches.new_zeros(*branches.shape[:2], rows * columns).index_add(2, cell[is_on], branches[..., is_on])
        # With channels last, grouped convolutions are over twice as fast.
        image = self.first(image.view(len(image), -1, rows, columns).contiguous(memory_format=torch.channels_last))
        for unit in self.units:
            image = image + unit(image)
        own = (
            image.flatten(2)
            .transpose(1, 2)
            .flatten(0, 1)
            .index_select(0, batch.origin * rows * columns + cell[batch.series])
        )
        return self.widened(own * is_on[batch.series, None])  # type: ignore[no-any-return]


class JointNetwork(nn.Module):
    """`parts` are a rung or ON_GRID, and then its switches. `sizes` count the stations of each mode."""

    def __init__(
        self,
        parts: Sequence[str],
        *,
        sizes: Sequence[int],
        feature_count: int,
        guess_count: int,
        graph_names: Sequence[str],
        width: int,
        memory_shape: tuple[int, int],
        dropout: float,
    ) -> None:
        super().__init__()
        has_features = "features" in parts
        channels = 3 if has_features else 2  # the third compares with the usual, which is seasonal
        self.modes = Modes(parts[0], sizes, channels, width, memory_shape) if parts[0] in RUNGS else None
        self.encoders = nn.ModuleList([Grid(width)] if ON_GRID in parts else [])
        if "graph" in parts:
            self.encoders.append(Stations(graph_names, channels, width))
        self.stations, self.as_new = (
            nn.Embedding(sum(sizes) + 1, _STATION_WIDTH, padding_idx=0),
            Dropout(_UNKNOWN_SHARE),
        )
        nn.init.zeros_(self.stations.weight)
        self.features = nn.Linear(feature_count + _STATION_WIDTH, width)
        self.gains = nn.Linear(_STATION_WIDTH, width)
        self.head = Head(width, (1, guess_count), dropout, 0.1 if has_features else 1)

    def forward(self, batch: Batch, gamma: float, is_taught: Tensor) -> Tensor:
        station = self.stations(self.as_new.replaced(batch.code, 0))
        state = self.features(torch.cat([batch.features, station], dim=1))
        if self.modes:
            state = torch.addcmul(state, self.modes(batch, gamma, is_taught), 1 + self.gains(station))
        estimate: Tensor = self.head(sum((encoder(batch) for encoder in self.encoders), state), batch.guesses)[0]
        return estimate
