"""Gaps to practise on, and the kind of gap that a cell lies in."""

from dataclasses import replace

import numpy as np

from arterial.arrays import Array, Mask
from arterial.features.panel import Panel

KINDS = ("gap up to 15 min", "gap up to 1 h", "gap up to 6 h", "longer gap", "outage")
_LONGEST_MINUTES = (15, 60, 360)
_OUTAGE_SHARE = 0.1
_BLOCK_MINUTES = (30, 60, 120, 240)


def gap_kinds(length_minutes: Array, seen_share: Array) -> Array:
    """`seen_share` is how many series are seen in the slot, against how many usually are."""
    kind = np.searchsorted(_LONGEST_MINUTES, length_minutes)
    return np.where(seen_share < _OUTAGE_SHARE, len(KINDS) - 1, kind).astype(np.int8)


def with_gaps(panel: Panel, period: tuple[int, int], random: np.random.Generator) -> Panel:
    """The panel with about a sixth of the period's values hidden.

    Most series lose the gaps that another series really had on another day. The rest lose single slots, blocks or the
    day, and now and then all lose an hour, so that a city whose feeds have not failed yet is ready when they do.

    A tracked link hidden alone would be given away by the same vehicle on the next link, as no real gap is. So now and
    then all of those take, together, the gaps that they had on the other day.
    """
    days, everything = dict(panel.days), sorted(panel.days_between(0, period[1]))
    for day in panel.days_between(*period):
        instants, count = panel.calendar.clock_of(day).instants, len(panel.ids)
        rows = np.arange(len(instants))

        def blocks(minutes: int, share: float, width: int, rows: Array = rows) -> Mask:
            size = max(minutes // panel.calendar.slot_minutes, 1)
            drawn = random.random((len(rows) // size + 2, width)) < share
            return np.take_along_axis(drawn, (rows[:, None] + random.integers(size, size=width)) // size, 0)

        other = np.isnan(panel.days[everything[random.integers(len(everything))]].values)
        other = other[np.minimum(rows, len(other) - 1)]
        real = other[:, random.integers(count, size=count)]
        patterns = [real, blocks(0, 0.2, count), np.ones_like(real), np.zeros_like(real)]
        patterns += [blocks(minutes, 0.15, count) for minutes in _BLOCK_MINUTES]
        chosen = random.choice(len(patterns), count, p=[0.2, 0.2, 0.05, 0.15, *[0.1] * len(_BLOCK_MINUTES)])
        hidden = np.choose(chosen, patterns)
        if panel.is_tracked is not None and panel.is_tracked.any():
            together = other & (blocks(0, 0.12, 1) | blocks(60, 0.05, 1))
            hidden = np.where(panel.is_tracked, together | _by_route(hidden, days[day].counts > 0, random), hidden)
        hidden |= blocks(60, 0.015, 1)
        days[day] = days[day].without(hidden & ((instants >= period[0]) & (instants < period[1]))[:, None])
    return replace(panel, days=days)


def _by_route(hidden: Mask, is_seen: Mask, random: np.random.Generator) -> Mask:
    """Links that are nearly always seen, and in the same slots, lie between one pair of cameras and fail as one."""
    first, route = np.unique(np.packbits(is_seen, axis=0), axis=1, return_index=True, return_inverse=True)[1:]
    may_fail = random.random(len(first)) < is_seen[:, first].mean(axis=0) ** 3
    return np.asarray((hidden[:, first] & may_fail)[:, route.ravel()])
