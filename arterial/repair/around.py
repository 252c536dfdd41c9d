"""What surrounds a gap: the series' own values on both sides, and other series at the time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from arterial.arrays import Array
from arterial.features.background import Background
from arterial.features.graphs import Neighbours, correlated, is_significant, regressed
from arterial.features.panel import Panel
from arterial.features.scene import Features, Scene, at_rows, mean_of
from arterial.repair.gaps import gap_kinds
from arterial.repair.low_rank import LowRank
from arterial.storable import storable

PEERS = 5
_RIDGE = 0.2
_BRIDGE_SLOTS, _BRIDGE_CAUTION = 6, 0.2
_HALF_LIVES = (5, 20, 90, 600)  # minutes


@storable
@dataclass(frozen=True)
class Surroundings:
    """A series is explained by its neighbours twice: its surprises by theirs, and its values by theirs."""

    background: Background
    by_surprises: Neighbours
    by_values: Neighbours
    peers: Neighbours  # by the correlation of values
    spread: Array
    follows: Array  # [2, series]: whether a value is correlated with the one before, and with the one before that
    low_rank: LowRank

    @classmethod
    def fit(cls, panel: Panel) -> Self:
        background, study = Background.fit(panel)
        is_seen, deviations = study.trust > 0, study.deviations
        bridged = _bridged(study.surprises, study.trust)
        peers = correlated(deviations, is_seen, panel.places, 12)
        variance = (deviations**2).sum(axis=0) / np.maximum(is_seen.sum(axis=0), 1) + 1e-9
        follows = []
        for lag in (1, 2):
            pairs = (is_seen[lag:] & is_seen[:-lag]).sum(axis=0)
            products = (deviations[lag:] * deviations[:-lag]).sum(axis=0)
            follows.append(is_significant(np.clip(products / np.maximum(pairs, 1) / variance, -1, 1), pairs))
        return cls(
            background,
            regressed(study.surprises, study.trust, bridged, background.graphs["correlation"], _RIDGE),
            regressed(deviations, study.trust, study.usual - 1 + bridged, peers, _RIDGE / 4),
            peers,
            np.sqrt(variance).astype(np.float32),
            np.array(follows),
            LowRank.fit(study, panel.calendar.slots_a_day),
        )


class Around:
    """A scene in which every series has been explained by its neighbours."""

    def __init__(self, surroundings: Surroundings, scene: Scene) -> None:
        self._fitted, self._scene, is_seen = surroundings, scene, scene.trust > 0
        rows = np.arange(len(is_seen), dtype=np.int16)[:, None]
        self._next_seen = np.minimum.accumulate(np.where(is_seen, rows, np.int16(len(rows)))[::-1], axis=0)[::-1]
        self._seen_share = is_seen.mean(axis=1, keepdims=True) / (is_seen.mean() + 1e-9)
        self._bridged = bridged = _bridged(scene.surprise, scene.trust)
        self._filled = filled = scene.mean + bridged
        self._jumps = np.abs(np.diff(bridged, axis=0, prepend=bridged[:1]))
        alike = Neighbours(surroundings.peers.index, surroundings.peers.weight**4)
        self._explained = {
            "surprises": scene.mean + surroundings.by_surprises.total(bridged),
            "values": 1 + surroundings.by_values.total(filled - 1),
            "ratio": scene.mean * (alike.total(filled) + 1e-3) / (alike.total(scene.mean) + 1e-3),
        }
        self._left_over = {name: np.nan_to_num(scene.values - one) for name, one in self._explained.items()}
        today = scene.today
        self._completed = surroundings.low_rank.completed(
            scene.surprise[today], is_seen[today], scene.clock.of_day[today]
        )

    def describe(self, slots: Array) -> tuple[Features, Features, Array]:
        """The guesses, the features, and the kind of gap. None of them reads the cell's own value, if it is a gap."""
        scene, background = self._scene, self._fitted.background
        before, after = scene.last_seen[slots - 1], self._next_seen[slots + 1]
        since, until = (slots[:, None] - before).astype(np.float32), (after - slots[:, None]).astype(np.float32)
        usual, mean = scene.usual("of_weekday", slots), scene.mean[slots]
        features = {"since": np.log(since), "until": np.log(until)}
        for side, rows in (("before", before), ("after", after)):
            features |= {
                f"value_{side}": at_rows(scene.values, rows),
                f"surprise_{side}": at_rows(scene.surprise, rows),
                f"left_over_{side}": at_rows(self._left_over["surprises"], rows),
                f"trust_{side}": at_rows(scene.trust, rows),
            }
        first, last = features["value_before"], features["value_after"]
        line = np.where(np.isnan(first + last), np.fmax(first, last), first + (last - first) * since / (since + until))
        for minutes in _HALF_LIVES:
            features |= {f"{name}_{minutes}": values for name, values in self._pooled(slots, minutes).items()}
        explained = {name: values[slots] for name, values in self._explained.items()}
        guesses = {
            "profile": usual,
            "interpolation": np.where(np.isnan(line), usual, line),
            "low_rank": mean + self._completed[slots - scene.today[0]],
            "profile_and_sides": mean + features["surprise_5"],
            "profile_and_hours": usual + features["surprise_90"],
            "by_surprises": explained["surprises"] + features["surprises_5"],
            "by_surprises_and_hours": explained["surprises"] + features["surprises_90"],
            "by_values": explained["values"] + features["values_20"],
            "by_ratio": explained["ratio"] + features["ratio_20"],
            "sharp": scene.usual("sharp", slots) * features["scale_90"],
            "scaled": explained["ratio"] * features["ratio_scale_90"],
            "median": np.nan_to_num(background.traits["percentile_50"], nan=1),
        }
        for lag, follows in enumerate(self._fitted.follows, 1):
            features[f"lag_{lag}"] = np.where(follows, scene.values[slots - lag], np.float32(np.nan))
        features |= {name: scene.usual(name, slots) for name in ("broad", "spread", "support")}
        yesterday = np.maximum(slots - scene.slots_in(1440), 0)
        trust, surprise = scene.pooled(scene.fading(yesterday, 30, sides=(-1, 0, 1)), scene.surprise)
        features |= {"yesterday_surprise": scene.surprise[yesterday], "yesterday_surprise_30": surprise / (trust + 1)}
        features["of_weekday"] = usual - mean
        kinds = gap_kinds((since + until - 1) * scene.panel.calendar.slot_minutes, self._seen_share[slots])
        return guesses, features | self._others(slots) | scene.circumstances(slots) | background.traits, kinds

    def _pooled(self, slots: Array, half_life_minutes: int) -> Features:
        """The series' own record on both sides: against its profile, and against each explanation."""
        weights = self._scene.fading(slots, half_life_minutes, sides=(-1, 1))
        against = {"surprise": self._scene.surprise, **self._left_over}
        trust, filled, jumps, *sums = self._scene.pooled(weights, self._filled, self._jumps, *against.values())
        prior = np.maximum(filled, 0) + 0.5
        return {name: total / (trust + 0.3) for name, total in zip(against, sums, strict=True)} | {
            "scale": prior / np.maximum(prior - sums[0], 0.1),
            "ratio_scale": prior / np.maximum(prior - sums[-1], 0.1),
            "trust": np.log1p(trust),
            "jumpiness": mean_of(jumps, trust),
            "around": mean_of(filled, trust),
        }

    def _others(self, slots: Array) -> Features:
        scene, fitted, explained = self._scene, self._fitted, self._explained["surprises"]
        values, trust, bridged, filled = (x[slots] for x in (scene.values, scene.trust, self._bridged, self._filled))
        features = {
            "city_surprise": bridged.mean(axis=1, keepdims=True),
            "others_seen": self._seen_share[slots],
            "neighbours_before": explained[slots - 1] - explained[slots],
            "neighbours_after": explained[slots + 1] - explained[slots],
        }
        for name, graph in fitted.background.graphs.items():
            graph = Neighbours(graph.index, graph.weight**2)
            total = graph.total(trust)
            features[f"{name}_surprise"] = mean_of(graph.total(trust * bridged), total)
            features[f"{name}_now"] = mean_of(graph.total(trust * filled), total)
            features[f"{name}_trust"] = total / (graph.weight.sum(axis=1) + 1e-6)
        closest = fitted.background.graphs["correlation"]
        for rank in range(PEERS):
            other, exists = fitted.peers.index[:, rank], fitted.peers.weight[:, rank] > 0
            in_own_units = 1 + (values[:, other] - 1) * (fitted.spread / fitted.spread[other])
            features[f"peer_{rank}"] = np.where(exists, in_own_units, np.float32(np.nan))
            features[f"peer_{rank}_surprise"] = bridged[:, closest.index[:, rank]] * closest.weight[:, rank]
        return features


def _bridged(surprises: Array, trust: Array) -> Array:
    """With each gap filled from the slots beside it, fading to 0."""
    total, weight, trusted = np.zeros_like(surprises), np.zeros_like(trust), surprises * trust
    for apart in range(1, _BRIDGE_SLOTS + 1):
        for near, far in ((slice(apart, None), slice(-apart)), (slice(-apart), slice(apart, None))):
            total[near] += trusted[far] / apart**2
            weight[near] += trust[far] / apart**2
    return np.where(trust > 0, surprises, total / (weight + _BRIDGE_CAUTION))
