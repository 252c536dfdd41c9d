"""A network put together from named layers in time and in space."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from arterial.city.models import IN_SPACE
from arterial.learning.in_time import IN_TIME, Dense

_EMBEDDING_WIDTH, _BLOCKS = 16, 2
_UNKNOWN_SHARE = 0.1  # of series that train as if new, so that a new one is served


class Network(nn.Module):
    """The window goes through the layers. Once it is down to one slot, the other features and the series join it.

    The head gives each step a share for each guess, and a correction to their sum.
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
    ) -> None:
        super().__init__()
        (slots, channels), self.layers, self.outputs = window, nn.ModuleList(), (outputs[0], outputs[1] + 1)
        self.is_in_space, self.joins_after = [name in IN_SPACE for name in layers], len(layers)
        for number, name in enumerate(layers):
            if name in IN_SPACE:
                from arterial.learning import in_space  # slow to import

                self.layers.append(in_space.IN_SPACE[name](graph_names, channels, _EMBEDDING_WIDTH))
            else:
                own_width = width if name == "mlp" else width // 4  # the others run once a slot
                self.layers.append(layer := IN_TIME[name](slots, channels, own_width))
                slots, channels = layer.slots_left, own_width  # type: ignore[assignment]
            if slots == 1 and self.joins_after == len(layers):
                self.joins_after, joined_width = number, channels
        if self.joins_after == len(layers) or channels != width:
            self.layers.append(Dense(slots, channels, width))
            self.is_in_space.append(False)
        if self.joins_after == len(layers):
            joined_width = width
        self.embeddings = nn.Embedding(series_count + 1, _EMBEDDING_WIDTH)
        nn.init.normal_(self.embeddings.weight, std=0.1)
        self.features = nn.Linear(feature_count + _EMBEDDING_WIDTH, width)
        self.narrowed = nn.Identity() if joined_width == width else nn.Linear(width, joined_width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(_BLOCKS)
        )
        self.dropout, self.head = nn.Dropout1d(dropout), nn.Linear(width, self.outputs[0] * self.outputs[1])
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(
        self, window: Tensor, features: Tensor, codes: Tensor, guesses: Tensor, edges: Mapping[str, Any]
    ) -> Tensor:
        """All but `edges` start [instant, series]. So does the result, which has a value for each step."""
        if self.training:
            codes = codes * (torch.rand_like(codes, dtype=torch.float) > _UNKNOWN_SHARE)
        embeddings = self.embeddings(codes)
        context = self.features(torch.cat([features, embeddings], dim=-1))
        for number, (layer, is_in_space) in enumerate(zip(self.layers, self.is_in_space, strict=True)):
            window = layer(window, edges, embeddings[0]) if is_in_space else layer(window)
            if number == self.joins_after:
                window = window + self.narrowed(context)[:, :, None]
        state = window[:, :, 0] if isinstance(self.narrowed, nn.Identity) else window[:, :, 0] + context
        for block in self.blocks:
            state = state + self.dropout(block(state).flatten(0, 1)).view_as(state)
        # Steps lie last, where a softmax over so few guesses is several times faster.
        shares = self.head(state).unflatten(-1, self.outputs[::-1])
        return torch.add((shares[:, :, 1:].softmax(dim=2) * guesses.transpose(2, 3)).sum(dim=2), 0.1 * shares[:, :, 0])
