"""Labels and numbers as a model takes them. Each is fitted on training data and stored with the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from arterial.arrays import Array
from arterial.storable import storable


@storable
@dataclass(frozen=True)
class Labels:
    known: list[str]

    @classmethod
    def fit(cls, labels: Iterable[str | None], most: int | None = None) -> Self:
        """With `most`, only that many of the commonest are told apart."""
        return cls(sorted(pd.Series(list(labels), dtype="str").value_counts().index[:most]))

    def codes(self, labels: Sequence[str | None] | Array) -> Array:
        """From 1. A label that is missing or new gets 0."""
        return np.asarray(pd.Index(self.known, dtype="str").get_indexer(pd.Index(labels, dtype="str")) + 1)

    def one_hot(self, labels: Sequence[str | None] | Array) -> dict[str, Array]:
        codes = self.codes(labels)
        return {label: (codes == code).astype(np.float32) for code, label in enumerate(self.known, 1)}


@storable
@dataclass(frozen=True)
class Scaler:
    """For each position on the last axis. Gaps count for nothing in the fit, and stay gaps."""

    offset: Array
    unit: Array

    @classmethod
    def fit(cls, values: Array, method: Literal["z_score", "min_max"]) -> Self:
        columns = pd.DataFrame(values.reshape(-1, values.shape[-1]).astype(float))
        if method == "z_score":
            offset, unit = columns.mean(), columns.std(ddof=0)
        else:
            offset, unit = columns.min(), columns.max() - columns.min()
        return cls(offset.fillna(0).to_numpy(np.float32), unit.where(unit > 1e-6, 1).to_numpy(np.float32))

    def scaled(self, values: Array) -> Array:
        return np.asarray((values - self.offset) / self.unit)
