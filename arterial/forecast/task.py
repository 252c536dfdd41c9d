"""Forecasting as examples: what was known at an origin, and the values of the hour that followed."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from arterial.arrays import Array, Mask
from arterial.city.models import Training
from arterial.evaluation.scores import by_group
from arterial.evaluation.splits import split_of
from arterial.features.background import Background
from arterial.features.calendar import Calendar
from arterial.features.panel import Panel
from arterial.features.past import known_at, known_for
from arterial.features.scene import Scene
from arterial.learning.examples import Draw, Examples, Learner, at_cells
from arterial.learning.model import fit_learner

HORIZON_MINUTES = 60
_WINDOW = np.arange(-12, 0)
_MIN_ORIGINS_A_DAY, _FIRST_DAYS, _SHOWN_MINUTES = 24, 14, 30


class Forecasting:
    name = "forecast"
    baselines: tuple[str, ...] = ("profile", "last_value")

    split = staticmethod(split_of)

    def scenarios(self, calendar: Calendar, examples: Examples) -> dict[str, Mask]:
        ahead = range(calendar.slot_minutes, HORIZON_MINUTES + 1, calendar.slot_minutes)
        return by_group((f"{minutes} min" for minutes in ahead), examples)

    def background(self, panel: Panel) -> Background:
        return Background.fit(panel)[0]

    def examples(self, panel: Panel, draw: Draw, background: Background | None = None) -> Iterator[Examples]:
        """A day that the profile has seen gets it as it stood that morning.

        The first days would then have next to none, so each of those gets the profile of the others among them.
        """
        background, end, random = background or self.background(panel), panel.end, draw.random
        days, width, profile = panel.days_between(draw.start, end), len(panel.ids), background.profile
        quota = -(-draw.row_count // len(days))
        for number, day in reversed(list(enumerate(days))):
            own = profile.without(panel, [day])
            profile = own if number >= _FIRST_DAYS else profile
            scene = Scene(panel, own, day, HORIZON_MINUTES)
            instants = scene.clock.instants[scene.today]
            origins = scene.today[(instants >= draw.start) & (instants < end)]
            wanted = -(-quota // width) if draw.snapshots else max(4 * quota // width, _MIN_ORIGINS_A_DAY)
            origins, cells = np.sort(random.permutation(origins)[:wanted]), None
            if not draw.snapshots:
                ahead = origins[:, None] + np.arange(scene.slots_in(HORIZON_MINUTES))
                cells = np.sort(random.permutation(np.flatnonzero((scene.trust > 0)[ahead].any(axis=1)))[:quota])
            yield examples_at(scene, background, origins, cells)

    def fit(self, name: str, lessons: Examples, validation: Examples, options: Training) -> Learner | None:
        return fit_learner(name, lessons, validation, options)

    def showcase(self, panel: Panel, background: Background, day: date, series: Array) -> tuple[Examples, int, str]:
        scene = Scene(panel, background.profile, day, HORIZON_MINUTES)
        step = scene.slots_in(_SHOWN_MINUTES) - 1
        origins = scene.today[: len(scene.today) - step : max(len(panel.ids) // 500, 1)]
        return (
            examples_at(scene, background, origins),
            step,
            f"{(step + 1) * panel.calendar.slot_minutes} minutes ahead",
        )


def examples_at(scene: Scene, background: Background, origins: Array, cells: Array | None = None) -> Examples:
    """`cells` count through [origin, series], and are all of them unless given."""
    shape, step_count = (len(origins), len(scene.level)), scene.slots_in(HORIZON_MINUTES)
    origin, series = np.divmod(np.arange(shape[0] * shape[1]) if cells is None else cells, shape[1])
    features = known_at(scene, origins, background.graphs) | background.traits
    table, names = at_cells(features, shape, origin, series), list(features)

    ahead = origins[:, None] + np.arange(step_count)
    slots, position = np.unique(ahead, return_inverse=True)
    cells_ahead = position.reshape(ahead.shape)[origin] * shape[1] + series[:, None]
    coming = {name: values.take(cells_ahead) for name, values in known_for(scene, slots).items()}
    now = {name: table[:, names.index(name), None] for name in names}
    usual, last = coming["of_weekday"], np.where(np.isnan(now["last"]), coming["mean"], now["last"])
    steps = {
        "profile": usual,
        "last_value": last,
        "recent": np.where(np.isnan(now["recent_15"]), last, now["recent_15"]),
        "profile_and_now": coming["mean"] + now["surprise_5"],
        "profile_and_today": usual + now["surprise_180"],
        "median": np.nan_to_num(now["percentile_50"], nan=1),
        "usual_change": coming["mean"] - now["usual_now"],
        **{name: coming[name] for name in ("broad", "spread", "yesterday_surprise")},
    }
    target = scene.values[slots].take(cells_ahead)
    return Examples(
        names=names,
        table=table,
        window=scene.window(origins[origin], series, _WINDOW),
        step_names=list(steps),
        steps=np.stack(np.broadcast_arrays(*steps.values()), axis=-1),
        guess_count=6,
        target=target,
        group=np.broadcast_to(np.arange(step_count, dtype=np.int8), target.shape),
        series=series,
        instant=scene.clock.instants[origins[origin]],
        level=scene.level[series],
        doubt=scene.usual("doubt", ahead[:, -1])[origin, series, None],
        ids=background.ids,
        graphs=background.graphs,
    )
