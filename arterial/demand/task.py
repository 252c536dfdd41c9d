"""Demand as examples. A row is one station, one origin and one slot, so that any sample of horizons can be learned."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import numpy as np

from arterial.arrays import Array, Mask
from arterial.city.models import ON_GRID, Demand, Training
from arterial.demand.frames import WINDOW, frames_of, whole_of
from arterial.demand.joint import Joint
from arterial.demand.shocks import shocked
from arterial.demand.system import System
from arterial.evaluation.scores import by_group
from arterial.evaluation.splits import Split, split_of
from arterial.features.calendar import Calendar
from arterial.features.outlook import Now, Outlook, in_blocks
from arterial.features.panel import Panel
from arterial.learning.examples import Draw, Examples, Learner, Whole, joined
from arterial.learning.model import fit_learner

HORIZONS = ("next slot", "up to 6 h", "up to 24 h")
QUIET, BUSY = 60, 240  # mean boardings an hour, as in the paper
_SHARES = (0.4, 0.25, 0.35)  # of the rows, by horizon
_DELAYED_SHARE, _SHOCKED_SHARE = 0.04, 0.15
_HELD_OUT_DAYS, _MAX_BACKTESTS = 56, 10_000_000


class Demanding:
    """`shares` are the horizons' shares of the examples."""

    name = "demand"
    baselines: tuple[str, ...] = ("seasonal_mean", "last_week")

    def __init__(self, shares: tuple[float, ...] = _SHARES) -> None:
        self._shares = shares

    def split(self, panel: Panel, test_from: int | None) -> Split:
        return split_of(panel, test_from, _HELD_OUT_DAYS, _MAX_BACKTESTS // panel.calendar.slots_a_day)

    def scenarios(self, calendar: Calendar, examples: Examples) -> dict[str, Mask]:
        """Quiet and busy stations are scored on the next slot."""
        assert examples.whole
        modes = examples.whole.mode_names
        found = by_group((f"{mode}: {horizon}" for mode in modes for horizon in HORIZONS), examples)
        is_next = examples.group[:, 0] % len(HORIZONS) == 0
        total, count = (
            np.bincount(examples.series, is_next * values, len(examples.ids))
            for values in (examples.target[:, 0] * examples.level, 1)
        )
        hourly = (total / np.maximum(count, 1) * 60 / calendar.slot_minutes)[examples.series, None]
        for mode in modes:
            own = found[f"{mode}: {HORIZONS[0]}"]
            found |= {
                f"{mode}: quiet stations": own & (hourly < QUIET),
                f"{mode}: busy stations": own & (hourly > BUSY),
            }
        return found

    def background(self, panel: Panel) -> System:
        return System.fit(panel)

    def examples(self, panel: Panel, draw: Draw, background: System | None = None) -> Iterator[Examples]:
        """Some of those to learn from come from a copy with disruptions. It is laid before the real days in time."""
        system = background or self.background(panel)
        if background:
            yield self._of(panel, draw, system, is_taught=False)
            return
        count = round(draw.row_count * _SHOCKED_SHARE)
        real = self._of(panel, draw._replace(row_count=draw.row_count - count), system, is_taught=True)
        made = self._of(
            shocked(panel, system.modes, draw.random), draw._replace(row_count=count), system, is_taught=True
        )
        assert real.whole
        assert made.whole
        shift = made.whole.instants[-1] - real.whole.instants[0] + panel.calendar.slot_s
        whole = real.whole._replace(
            instants=np.r_[made.whole.instants - shift, real.whole.instants],
            frames=np.concatenate([made.whole.frames, real.whole.frames]),
        )
        parts = [replace(made, instant=made.instant - shift), real]
        del real, made
        yield replace(joined(parts.pop(0) for _ in range(2)), whole=whole)

    def _of(self, panel: Panel, draw: Draw, system: System, *, is_taught: bool) -> Examples:
        calendar, parts, frames = panel.calendar, [], []
        days = panel.days_between(draw.start, panel.end)
        for block in in_blocks(days, len(panel.ids) * calendar.slots_a_day):
            outlook = Outlook(panel, system.modes, system.graphs, block[0] - timedelta(1), block[-1])
            instants, quota = calendar.clock(block).instants, -(-draw.row_count * len(block) // len(days))
            values = panel.span(block).values
            if is_taught:  # a model must learn that a closed mode has nobody, but is not scored on that
                closed = np.where(outlook.is_reported, np.nan, outlook.values)[outlook.position_of(instants)]
                values = np.where(np.isnan(values) & (instants < panel.end)[:, None], closed, values)
            slot, series, ahead = self._drawn(values, system.modes, quota, calendar, draw.random)
            origins = instants[slot] - ahead * calendar.slot_s
            kept = (origins >= draw.start) & outlook.is_live(origins, series)
            slot, series, origins = slot[kept], series[kept], origins[kept]
            is_delayed = draw.random.random(len(slot)) < _DELAYED_SHARE * is_taught
            delay = is_delayed * draw.random.integers(1, 2 * calendar.slots_a_day, len(slot))
            now = outlook.now(origins, series, delay * outlook.is_live(origins - delay * calendar.slot_s, series))
            frames.append(frames_of(outlook, block[0] - timedelta(1), block[-1]))
            whole = whole_of(panel, system, frames[-1:])
            examples = examples_at(outlook, system, whole, panel, now, np.arange(len(slot)), origins, instants[slot])
            parts.append(replace(examples, target=(values[slot, series] / examples.level)[:, None], whole=None))
        return replace(joined(parts.pop(0) for _ in range(len(parts))), whole=whole_of(panel, system, frames))

    def fit(self, name: str, lessons: Examples, validation: Examples, options: Training) -> Learner | None:
        assert lessons.whole
        if name == ON_GRID and not (lessons.whole.grid[lessons.series] >= 0).any():
            return None
        if name == ON_GRID or Demand.is_own(name):
            return Joint.fit(name, taught(lessons), validation, options)
        return fit_learner(name, lessons if name == "lightgbm" else taught(lessons), validation, options)

    def _drawn(
        self, values: Array, modes: Array, count: int, calendar: Calendar, random: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Slots, series, and how many slots after its origin each lies.

        A mode's share of the rows goes with the root of its stations, so that ten wharves count beside 2,000 stops.
        """
        known, parts = np.flatnonzero(~np.isnan(values)), []
        rarity = np.sqrt(np.bincount(modes, ~np.isnan(values).all(axis=0)))[modes][known % len(modes)]
        edges = 0, 1, calendar.slots_a_day // 4, calendar.slots_a_day
        for share, (first, end) in zip(self._shares, pairwise(edges), strict=False):
            wanted, keys = round(count * share), random.exponential(size=len(known)) * rarity
            cells = known[np.sort(np.argpartition(keys, wanted)[:wanted])] if wanted < len(known) else known
            parts.append([*np.divmod(cells, len(modes)), random.integers(first, end, len(cells))])
        slot, series, ahead = np.hstack(parts)
        return slot, series, ahead


def taught(lessons: Examples) -> Examples:
    """Without the features that have no value, or a network would meet them later with untrained weights."""
    is_empty = np.ravel(np.isnan(lessons.table).all(axis=0))
    return lessons.with_names([name for name, lacks in zip(lessons.names, is_empty, strict=True) if not lacks])


def examples_at(
    outlook: Outlook, system: System, whole: Whole, panel: Panel, now: Now, cells: Array, origins: Array, slots: Array
) -> Examples:
    """By row: its cell in `now`, and the instants of its origin and its slot. The targets are left unknown."""
    guesses, level, features = outlook.ahead(now, cells, slots)
    series, calendar = now.series[cells], panel.calendar
    features |= {name: one[series] for name, one in panel.attributes.items() if name not in ("mode", "grid")}
    ahead = (slots - origins) // calendar.slot_s
    features |= {"step": ahead / calendar.slots_a_day, "size_in_levels": (now.size[cells] + 1) / level}
    horizon = (ahead >= 1).astype(int) + (ahead >= calendar.slots_a_day // 4)
    table = np.empty((len(features), len(cells)), np.float32)
    for number, values in enumerate(features.values()):
        table[number] = values
    window = np.searchsorted(whole.instants, origins)[:, None] + np.arange(-WINDOW, 0)
    return Examples(
        names=list(features),
        table=np.ascontiguousarray(table.T),
        window=whole.frames[..., :3][window, series[:, None]].astype(np.float32),
        step_names=list(guesses),
        steps=(np.stack(list(guesses.values()), axis=-1) / level[:, None])[:, None].astype(np.float32),
        guess_count=len(guesses),
        target=np.full((len(cells), 1), np.nan, np.float32),
        group=(system.modes[series] * len(HORIZONS) + horizon)[:, None],
        series=series,
        instant=origins,
        level=level,
        doubt=(np.nan_to_num(features["support"]) == 0)[:, None].astype(np.float32),
        ids=system.ids,
        graphs=system.graphs,
        counting=system.counting,
        whole=whole,
    )
