"""Repair as examples: values that are hidden on purpose, and what can still be seen around them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date

import numpy as np

from arterial.arrays import Array, Mask
from arterial.city.models import Training
from arterial.evaluation.scores import by_group
from arterial.evaluation.splits import split_of
from arterial.features.calendar import Calendar
from arterial.features.panel import Panel
from arterial.features.scene import Scene
from arterial.learning.examples import Draw, Examples, Learner, at_cells
from arterial.learning.model import fit_learner
from arterial.repair.around import Around, Surroundings
from arterial.repair.gaps import KINDS, with_gaps
from arterial.repair.two_networks import TwoNetworks

_AFTER_MINUTES = 720
_WINDOW = np.r_[-6:0, 1:7]
_SHOWN_HOURS = (7, 8, 9, 15, 16, 17, 18)
_MIN_SLOTS_A_DAY = 48
_HIDDEN_SHARE, _MAX_ROUNDS = 0.16, 12


class Repairing:
    name = "repair"
    baselines: tuple[str, ...] = ("profile", "interpolation")

    split = staticmethod(split_of)

    def scenarios(self, calendar: Calendar, examples: Examples) -> dict[str, Mask]:
        return by_group(KINDS, examples)

    def background(self, panel: Panel) -> Surroundings:
        return Surroundings.fit(panel)

    def fit(self, name: str, lessons: Examples, validation: Examples, options: Training) -> Learner | None:
        return (
            TwoNetworks.fit(lessons, options)
            if name == "two_networks"
            else fit_learner(name, lessons, validation, options)
        )

    def showcase(self, panel: Panel, background: Surroundings, day: date, series: Array) -> tuple[Examples, int, str]:
        hour, values = panel.calendar.clock_of(day).of_day * panel.calendar.slot_minutes // 60, panel.days[day].values
        hidden = np.isin(hour, _SHOWN_HOURS)[:, None] & np.isin(np.arange(len(panel.ids)), series)
        visible = replace(panel, days={**panel.days, day: panel.days[day].without(hidden)})
        (examples,) = examples_of(
            visible, background, day, [np.flatnonzero(hidden.any(axis=1).repeat(len(panel.ids)))], values
        )
        return examples, 0, "with 07:00 to 10:00 and 15:00 to 19:00 hidden"

    def examples(self, panel: Panel, draw: Draw, background: Surroundings | None = None) -> Iterator[Examples]:
        """Unless they are given, the surroundings are fitted after each hiding, so that they hold no hidden value."""
        end, random = panel.end, draw.random
        days, width = panel.days_between(draw.start, end), len(panel.ids)
        a_day = max(panel.value_count / len(panel.days) * _HIDDEN_SHARE, 1)
        rounds = int(np.clip(round(draw.row_count / a_day / len(days)), 1, _MAX_ROUNDS))
        quota = -(-draw.row_count // (rounds * len(days)))
        for _ in range(rounds):
            visible = with_gaps(panel, (draw.start, end), random)
            surroundings = background or Surroundings.fit(visible)
            for day in days:
                target = np.where(np.isnan(visible.days[day].values), panel.days[day].values, np.float32(np.nan))
                wanted = (
                    -(-quota // width)
                    if draw.snapshots
                    else max(int(2 * quota / a_day * len(target)), _MIN_SLOTS_A_DAY)
                )
                slots = random.permutation(np.flatnonzero(~np.isnan(target).all(axis=1)))[:wanted]
                cells = np.ravel(slots[:, None] * width + np.arange(width))
                if not draw.snapshots:
                    cells = random.permutation(cells[~np.isnan(target.take(cells))])[:quota]
                yield next(examples_of(visible, surroundings, day, [np.sort(cells)], target))


def examples_of(
    panel: Panel,
    surroundings: Surroundings,
    day: date,
    parts: Iterable[Array],
    target: Array | None = None,
) -> Iterator[Examples]:
    """Each of `parts` is cells that count through the day's [slot, series]."""
    background = surroundings.background
    scene = Scene(panel, background.profile.without(panel, [day]), day, _AFTER_MINUTES)
    around = Around(surroundings, scene)
    for cells in parts:
        of_day, series = np.divmod(cells, len(panel.ids))
        slots, slot = np.unique(scene.today[of_day], return_inverse=True)
        guesses, features, kinds = around.describe(slots)
        known = np.full(len(cells), np.nan, np.float32) if target is None else target.take(cells) / scene.level[series]
        yield Examples(
            names=list(features),
            table=at_cells(features, kinds.shape, slot, series),
            window=scene.window(slots[slot], series, _WINDOW),
            step_names=list(guesses),
            steps=at_cells(guesses, kinds.shape, slot, series)[:, None],
            guess_count=len(guesses),
            target=known[:, None],
            group=kinds[slot, series, None],
            series=series,
            instant=scene.clock.instants[slots[slot]],
            level=scene.level[series],
            doubt=scene.usual("doubt", slots)[slot, series, None],
            ids=background.ids,
            graphs=background.graphs,
        )
