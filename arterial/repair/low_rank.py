"""Low-rank completion of the tensor of series, slots of the day, and days.

It follows LRTC-TNN (Chen, Yang and Sun 2020) in asking that each unfolding of the tensor have few components. It
departs in learning the components at training, from what the profile leaves over, so that one day is completed alone.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from arterial.arrays import Array, Mask
from arterial.features.background import Study
from arterial.storable import storable

_RANK, _POWER_STEPS, _SWEEPS = 24, 3, 8


@storable
@dataclass(frozen=True)
class LowRank:
    """[series, component] and [slot of the day, component]. Times its transpose, each is a shrunken projection."""

    of_series: Array
    of_slots: Array

    @classmethod
    def fit(cls, study: Study, slots_a_day: int) -> Self:
        days = np.cumsum(np.diff(study.of_day, prepend=0) < -slots_a_day // 2)
        by_slot = np.zeros((days[-1] + 1, study.surprises.shape[1], slots_a_day), np.float32)
        by_slot[days, :, study.of_day] = study.surprises
        return cls(_components(study.surprises), _components(by_slot.reshape(-1, slots_a_day)))

    def completed(self, surprises: Array, is_seen: Mask, of_day: Array) -> Array:
        """One day. Each sweep fills the gaps with what the components make of the last sweep."""
        filled, of_slots = surprises, self.of_slots[of_day]
        for _ in range(_SWEEPS):
            across = filled @ self.of_series @ self.of_series.T
            filled = np.where(is_seen, surprises, across + of_slots @ (of_slots.T @ (filled - across)))
        return filled


def _components(rows: Array) -> Array:
    """By randomised SVD. Each is shrunk by how far it stands above the strongest of those that are dropped."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], _RANK + 8), np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    projected = rows @ basis
    strengths, turn = np.linalg.eigh(projected.T @ projected)
    kept = min(_RANK, len(strengths) // 3)
    share = 1 - (strengths[-kept - 1] + 1e-9) / (strengths[len(strengths) - kept :] + 1e-9)
    return np.asarray(basis @ turn[:, len(strengths) - kept :] * np.sqrt(np.clip(share, 0, 1)), np.float32)
