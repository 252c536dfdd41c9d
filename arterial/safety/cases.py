"""What an icing model is asked: a row is one station, one origin and one hour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from arterial.arrays import Array, Mask
from arterial.features.road_weather import HOUR_S, Hours
from arterial.learning.forest import GAP
from arterial.tables.icing import HAZARDS


@dataclass(frozen=True)
class Cases:
    """`columns` are the features, with NaN in gaps. `truth` is 1, 0 or NaN, and 0 hours `ahead` is the last hour."""

    columns: dict[str, Array]
    truth: dict[str, Array]
    station: Array
    issued_at: Array
    ahead: Array
    has_sensor: Mask

    @classmethod
    def of(cls, hours: Hours, hour: Array, station: Array, ahead: Array) -> Self:
        columns = {name: one.astype(np.float32) for name, one in hours.features(hour, station, ahead).items()}
        columns |= {f"rule_{hazard}": _by_physics(columns, hazard) for hazard in HAZARDS}
        truth = {hazard: hours.values[hazard][hour + ahead, station] for hazard in HAZARDS}
        return cls(columns, truth, station, hours.instants[hour] + HOUR_S, ahead, hours.has_sensor[hour, station])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        def whole(each: Sequence[Any]) -> Any:
            is_named = isinstance(each[0], dict)
            return {name: whole([one[name] for one in each]) for name in each[0]} if is_named else np.concatenate(each)

        return cls(**whole([vars(part) for part in parts]))

    def __len__(self) -> int:
        return len(self.station)

    def rows(self, chosen: Array) -> Self:
        def cut(whole: Any) -> Any:
            return {name: cut(one) for name, one in whole.items()} if isinstance(whole, dict) else whole[chosen]

        return replace(self, **cut(vars(self)))

    def without_sensor(self) -> Self:
        return replace(self, columns={name: one for name, one in self.columns.items() if "surface_" not in name})

    def seen_by(self, *, has_sensor: bool) -> Self:
        """Every station can stand for one with no sensor."""
        return self.rows(self.has_sensor & (self.ahead > 0)) if has_sensor else self.without_sensor()

    def column(self, name: str) -> Array:
        return self.columns.get(name, np.full(len(self), np.nan, np.float32))

    def for_trees(self, names: list[str]) -> Array:
        return np.ascontiguousarray(np.fmax([self.column(name) for name in names], GAP).T)


def _by_physics(known: dict[str, Array], hazard: str) -> Array:
    """The chance that the road is at or under 0 °C, times a weight for there being water on it.

    The weights are judgements, not measurements. With no road sensor, the road is taken to be 1 °C under the air.
    """
    temp = known["likely_temp_c"] - np.isnan(known["road_temp_c"])
    spread = 0.7 + 0.25 * known["ahead"]
    is_falling = (known["falling_3h"] > 0) | (known.get("forecast_total_mm", 0) > 0)
    has_dew = temp <= known["dew_point_c"]
    is_unknown = np.isnan(known["falling_12h"]) & np.isnan(known["dew_point_c"])
    water = np.select([is_falling, known["falling_12h"] > 0, has_dew, is_unknown], [0.7, 0.4, 0.4, 0.3], 0.02)
    chance = np.where(known["glazing"] > 0, 0.9, ndtr(-temp / spread) * water)
    if hazard == "slippery":
        chance = np.maximum(chance, 0.8 * (known["snowing_3h"] > 0) * ndtr((1.5 - temp) / spread))
    return np.asarray(np.nan_to_num(chance), np.float32)
