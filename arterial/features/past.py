"""What was known of each series at the start of a slot. Nothing here reads that slot's row, or a later one."""

from collections.abc import Mapping

import numpy as np

from arterial.arrays import Array
from arterial.features.graphs import Neighbours
from arterial.features.scene import Features, Scene, at_rows, mean_of
from arterial.tables.features import LAGS

HALF_LIVES = (5, 15, 45, 180, 720)  # minutes
_NAMED_NEIGHBOURS = 3


def known_at(scene: Scene, slots: Array, graphs: Mapping[str, Neighbours]) -> Features:
    """Values are in units of the series' own level, neighbours' too."""
    last = scene.last_seen[slots - 1].astype(int)
    usual_now, filled = scene.mean[slots - 1], scene.mean + scene.surprise
    features = {
        **{f"lag_{lag}": scene.values[slots - lag] for lag in LAGS},
        "last": at_rows(scene.values, last),
        "last_surprise": at_rows(scene.surprise, last),
        "last_trust": at_rows(scene.trust, last),
        "last_age": np.where(last >= 0, np.log1p(slots[:, None] - last), np.nan),
        "change_1": scene.values[slots - 1] - scene.values[slots - 2],
        "change_3": scene.values[slots - 1] - scene.values[slots - 4],
        "usual_now": usual_now,
        "usual_change": usual_now - scene.mean[slots - 4],
    }
    pools = {}
    for minutes in HALF_LIVES:
        trust, surprise, value = pools[minutes] = scene.pooled(scene.fading(slots, minutes), scene.surprise, filled)
        features[f"surprise_{minutes}"] = surprise / (trust + 0.5)
        if minutes <= 45:
            features[f"recent_{minutes}"] = mean_of(value, trust)
        if minutes in (15, 180):
            features[f"trust_{minutes}"] = np.log1p(trust)
            features[f"city_surprise_{minutes}"] = mean_of(*(x.sum(axis=1, keepdims=True) for x in (surprise, trust)))
    jumps = np.abs(np.diff(scene.surprise, axis=0, prepend=scene.surprise[:1]))
    for minutes in (15, 180):
        trust, jump = scene.pooled(scene.fading(slots, minutes), jumps)
        features[f"jumpiness_{minutes}"] = mean_of(jump, trust)

    now = scene.pooled(scene.fading(slots, 2), scene.surprise, filled)
    for name, graph in graphs.items():
        graph = Neighbours(graph.index, graph.weight**2)
        trust, surprise, value = map(graph.total, now)
        earlier_trust, earlier_surprise, earlier_value = map(graph.total, pools[15])
        features |= {
            f"{name}_now": mean_of(value, trust),
            f"{name}_surprise": mean_of(surprise, trust),
            f"{name}_surprise_15": mean_of(earlier_surprise, earlier_trust),
            f"{name}_change": mean_of(value, trust) - mean_of(earlier_value, earlier_trust),
        }
    if peers := graphs.get("correlation"):
        value = mean_of(now[2], now[0])
        change = value - features["recent_15"]
        for rank in range(_NAMED_NEIGHBOURS):
            other, exists = peers.index[:, rank], np.where(peers.weight[:, rank] > 0, 1, np.float32(np.nan))
            features |= {f"peer_{rank}": value[:, other] * exists, f"peer_{rank}_change": change[:, other] * exists}
    features |= scene.circumstances(slots)
    if "incident_now" in features and (ahead := graphs.get("downstream")):
        features["incident_ahead"] = ahead.total(features["incident_now"])
    return features


def known_for(scene: Scene, slots: Array) -> Features:
    """What was known of the slots themselves a day before them: the profile, and yesterday's value."""
    yesterday = np.maximum(slots - scene.slots_in(1440), 0)
    around = np.maximum(2 - np.abs(np.arange(len(scene.values)) - yesterday[:, None]) / scene.slots_in(5), 0)
    trust, surprise = scene.pooled(around.astype(np.float32), scene.surprise)
    return {
        **{name: scene.usual(name, slots) for name in ("mean", "of_weekday", "broad", "spread", "support")},
        "yesterday": scene.values[yesterday],
        "yesterday_surprise": surprise / (trust + 1),
    }
