"""A network put together from named layers in time and in space."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from arterial.city.models import FUSIONS, IN_SPACE
from arterial.learning.dropout import Dropout
from arterial.learning.in_time import Dense
from arterial.learning.registry import registered
from arterial.learning.sources import Encoded, Sources

_EMBEDDING_WIDTH, _BLOCKS = 16, 2
_UNKNOWN_SHARE = 0.1  # of series that train as if new, so that a new one is served


class Output(NamedTuple):
    """By row. `state` is what the head was given."""

    estimate: Tensor
    state: Tensor
    encoded: Encoded | None


class Head(nn.Module):
    """From a state, it gives each step a share for each guess, and a correction to their sum."""

    def __init__(self, width: int, outputs: Sequence[int], dropout: float, reach: float = 0.1) -> None:
        super().__init__()
        self.outputs, self.reach = (outputs[1] + 1, outputs[0]), reach
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(_BLOCKS)
        )
        self.dropout, self.shares = Dropout(dropout, by_row=True), nn.Linear(width, self.outputs[0] * self.outputs[1])
        nn.init.zeros_(self.shares.weight)
        nn.init.zeros_(self.shares.bias)

    def forward(self, state: Tensor, guesses: Tensor) -> tuple[Tensor, Tensor]:
        """The estimate, [row, step], and the last state. `guesses` are [row, step, guess]."""
        for block in self.blocks:
            state = state + self.dropout(block(state))
        # Steps lie last, where a softmax over so few guesses is several times faster.
        shares = self.shares(state).unflatten(-1, self.outputs)
        summed = (shares[:, 1:].softmax(dim=1) * guesses.transpose(1, 2)).sum(dim=1)
        return summed + self.reach * shares[:, 0], state


class Network(nn.Module):
    """The window goes through the layers. Once it is down to one slot, the other features and the series join it.

    If the last of `layers` is a fusion method, the `sources` are kept from that, and are fused with its result.
    """

    def __init__(
        self,
        layers: Sequence[str],
        *,
        window: Sequence[int],
        feature_count: int,
        outputs: Sequence[int],
        series_count: int,
        graph_names: Sequence[str],
        width: int,
        dropout: float,
        sources: Mapping[str, Sequence[int]],
    ) -> None:
        super().__init__()
        fusion, layers = [name for name in layers if name in FUSIONS], [name for name in layers if name not in FUSIONS]
        self.sources = Sources(fusion[0], sources, width, outputs[0]) if fusion and sources else None
        apart = {column for columns in (self.sources.columns if self.sources else ()) for column in columns}
        self.columns = [column for column in range(feature_count) if column not in apart] if apart else slice(None)
        (slots, channels), self.layers = window, nn.ModuleList()
        self.is_in_space, self.joins_after = [name in IN_SPACE for name in layers], len(layers)
        for number, name in enumerate(layers):
            if name in IN_SPACE:
                self.layers.append(registered(name)(graph_names, channels, _EMBEDDING_WIDTH))
            else:
                own_width = width if name == "mlp" else width // 4  # the others run once a slot
                self.layers.append(layer := registered(name)(slots, channels, own_width))
                slots, channels = layer.slots_left, own_width
            if slots == 1 and self.joins_after == len(layers):
                self.joins_after, joined_width = number, channels
        if self.joins_after == len(layers) or channels != width:
            self.layers.append(Dense(slots, channels, width))
            self.is_in_space.append(False)
        if self.joins_after == len(layers):
            joined_width = width
        self.embeddings, self.as_new = nn.Embedding(series_count + 1, _EMBEDDING_WIDTH), Dropout(_UNKNOWN_SHARE)
        nn.init.normal_(self.embeddings.weight, std=0.1)
        self.features = nn.Linear(feature_count - len(apart) + _EMBEDDING_WIDTH, width)
        self.narrowed = nn.Identity() if joined_width == width else nn.Linear(width, joined_width)
        self.head = Head(width, outputs, dropout)

    def forward(
        self,
        window: Tensor,
        features: Tensor,
        codes: Tensor,
        guesses: Tensor,
        edges: Mapping[str, Any],
        fuses: bool = True,
    ) -> Output:
        """All but `edges` start [instant, series]. `features` are NaN in gaps."""
        embeddings = self.embeddings(self.as_new.replaced(codes, 0))
        context = self.features(torch.cat([features[..., self.columns].nan_to_num(), embeddings], dim=-1))
        for number, (layer, is_in_space) in enumerate(zip(self.layers, self.is_in_space, strict=True)):
            window = layer(window, edges, embeddings[0]) if is_in_space else layer(window)
            if number == self.joins_after:
                window = window + self.narrowed(context)[:, :, None]
        state = window[:, :, 0] if isinstance(self.narrowed, nn.Identity) else window[:, :, 0] + context
        state, encoded = state.flatten(0, 1), None
        if self.sources:
            encoded = self.sources.encode(state, features.flatten(0, 1))
            state = state + self.sources(encoded) if fuses else state
        estimate, state = self.head(state, guesses.flatten(0, 1))
        return Output(estimate, state, encoded)
