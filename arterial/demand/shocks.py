"""Made-up disruptions to learn from.

A storm or a strike empties a city about once a year, so a history seldom holds one. A model that has seen none goes
on forecasting a usual day while the counts lie at zero.
"""

from dataclasses import replace

import numpy as np

from arterial.arrays import Array
from arterial.features.panel import Feed, Panel, Readings

_EVERY_DAYS, _HOUR_S = 7, 3600
_ONSET_HOURS, _LASTS_HOURS, _RECOVERY_HOURS = (1, 10), (4, 48), (1, 24)


def shocked(panel: Panel, modes: Array, random: np.random.Generator) -> Panel:
    """A copy in which, about once a week, passengers stay away from one mode or from all."""
    days = sorted(panel.days)
    instants = panel.calendar.clock(days).instants
    kept = np.ones((len(instants), modes.max() + 1))
    for start in random.choice(instants, -(-len(days) // _EVERY_DAYS)):
        spans = [0, *(random.uniform(*hours) for hours in (_ONSET_HOURS, _LASTS_HOURS, _RECOVERY_HOURS))]
        left = random.random() ** 2
        share = np.interp(instants, start + np.cumsum(spans) * _HOUR_S, [1, left, left, 1])
        kept[:, slice(None) if random.random() < 0.5 else random.integers(kept.shape[1], size=1)] *= share[:, None]

    def thinned(counts: Array, at: Array) -> Array:
        counts, shares = counts.copy(), kept[np.searchsorted(instants, at).clip(max=len(instants) - 1)]
        hit = np.flatnonzero((shares < 1).any(axis=1))
        staying = random.binomial(np.nan_to_num(counts[hit]).astype(int), shares[hit][:, modes])
        counts[hit] = np.where(np.isnan(counts[hit]), np.nan, staying)
        return counts

    feeds = dict(panel.feeds)
    if isinstance(left_at := feeds.get("alightings"), Feed):
        feeds["alightings"] = left_at._replace(values=thinned(left_at.values, left_at.known_at - panel.calendar.slot_s))
    readings = {
        day: Readings.of(thinned(panel.days[day].values, panel.calendar.clock_of(day).instants)) for day in days
    }
    return replace(panel, days=readings, feeds=feeds)
