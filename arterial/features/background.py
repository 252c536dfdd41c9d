"""What is learned about each series before any model: its profile, its traits, and which others it moves with."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from arterial.arrays import Array
from arterial.features.encoding import Labels
from arterial.features.graphs import Neighbours, correlated
from arterial.features.panel import Panel
from arterial.features.profiles import Profile
from arterial.storable import storable

_CELLS_STUDIED, _MIN_DAYS_STUDIED = 6_000_000, 5
_CORRELATED, _LABELS = 16, 12


class Study(NamedTuple):
    """The latest days end to end, in units of each series' level. Gaps are 0."""

    deviations: Array  # from the level
    surprises: Array  # from the profile
    usual: Array
    trust: Array
    of_day: Array


@storable
@dataclass(frozen=True)
class Background:
    ids: list[str]
    profile: Profile
    graphs: dict[str, Neighbours]
    traits: dict[str, Array]

    @classmethod
    def fit(cls, panel: Panel) -> tuple[Self, Study]:
        profile = Profile.tuned(panel)
        study = _study(panel, profile)
        is_seen = study.trust > 0
        graphs = {**panel.graphs, "correlation": correlated(study.surprises, is_seen, panel.places, _CORRELATED)}
        count = np.maximum(is_seen.sum(axis=0), 1)
        variance = (study.surprises**2).sum(axis=0) / count
        pair_count = np.maximum((is_seen[1:] & is_seen[:-1]).sum(axis=0), 1)
        ranked = np.sort(np.where(is_seen, study.deviations, np.inf), axis=0)
        traits = {
            "level": profile.level,
            "seen_share": is_seen.mean(axis=0),
            "unrest": np.sqrt(variance),
            "persistence": (study.surprises[1:] * study.surprises[:-1]).sum(axis=0) / pair_count / (variance + 1e-6),
            "best_correlation": graphs["correlation"].weight[:, 0],
        }
        for percent in (10, 50, 90):
            found = np.take_along_axis(ranked, (count * percent // 100)[None], 0)[0]
            traits[f"percentile_{percent}"] = np.where(np.isfinite(found), found + 1, np.nan)
        for name, values in panel.attributes.items():
            if values.dtype == object:
                traits |= {f"{name}={label}": hot for label, hot in Labels.fit(values, _LABELS).one_hot(values).items()}
            else:
                traits[name] = values
        return cls(list(panel.ids), profile, graphs, {k: v.astype(np.float32) for k, v in traits.items()}), study


def _study(panel: Panel, profile: Profile) -> Study:
    calendar = panel.calendar
    days = sorted(panel.days)[-max(_CELLS_STUDIED // len(panel.ids) // calendar.slots_a_day, _MIN_DAYS_STUDIED) :]
    readings, clock = panel.span(days), calendar.clock(days)
    scaled = readings.values / profile.level
    usual = np.zeros_like(scaled)
    for is_rest in (False, True):
        rows = calendar.rests[clock.kind] == is_rest
        usual[rows] = profile.usual(int(np.argmax(calendar.rests == is_rest)), calendar).mean[clock.of_day[rows]]
    return Study(np.nan_to_num(scaled - 1), np.nan_to_num(scaled - usual), usual, readings.trust, clock.of_day)
