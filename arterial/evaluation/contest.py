"""Candidates learn from the training period, validation picks the champion, and the test period scores it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from arterial.arrays import Array
from arterial.city.models import IN_SPACE, Training, layers_of
from arterial.evaluation.scores import Marks, Row
from arterial.evaluation.splits import Split
from arterial.evaluation.task import Task
from arterial.features.panel import Panel
from arterial.features.periods import MIN_DAYS
from arterial.learning.blend import Blend, Guess, best_weights, mixed
from arterial.learning.examples import Draw, Examples, Learner, joined
from arterial.learning.intervals import Intervals
from arterial.learning.model import Model
from arterial.storable import storable

INCUMBENT = "previous_champion"
MIN_VALUES = 5000
_EXAM_ROWS, _MIN_TARGETS = 150_000, 100
_MIN_SHARE, _EVENNESS = 0.12, 0.3


@storable
@dataclass(frozen=True)
class Champion:
    """`on_trial` is the learner before it was refitted. Later validation rows are new to it, as to a challenger."""

    name: str
    live: Model
    live_until: int
    on_trial: Learner
    trial_until: int
    options: dict[str, Any]

    def may_defend(self, split: Split, candidates: Sequence[str]) -> bool:
        is_blind = self.trial_until <= split.validation_from and (
            not split.is_fixed or self.live_until <= split.test_from
        )
        members = self.on_trial.members if isinstance(self.on_trial, Blend) else {self.name: self.on_trial}
        learned = {name for name, member in members.items() if not isinstance(member, Guess)}
        return is_blind and bool(learned) and learned <= {*candidates}


@dataclass(frozen=True)
class Result:
    """`tested` has learned nothing from the test period. `challenger` is the best new model, which may have lost."""

    champion: Champion
    tested: Model
    split: Split
    challenger: str
    is_defended: bool
    shortage: str | None
    scores: list[Row] = field(default_factory=list)
    errors: pd.DataFrame | None = None


class Contest:
    def __init__(self, task: Task, panel: Panel, split: Split, options: Training) -> None:
        self._task, self._panel, self._split, self._options = task, panel, split, options
        self._snapshots = any(layer in IN_SPACE for name in options.candidates for layer in layers_of(name))

    def run(self, incumbent: Champion | None = None) -> Result:
        task, panel, split = self._task, self._panel, self._split
        training, shortage = panel.before(split.validation_from), self._shortage()
        incumbent = (
            incumbent if incumbent and not shortage and incumbent.may_defend(split, self._options.candidates) else None
        )
        self._snapshots = not shortage and (self._snapshots or bool(incumbent and incumbent.on_trial.needs_snapshots))
        # With nothing to hold out, each day is tried against the others.
        is_held_out = split.validation_from < split.test_from and bool(training.value_count)
        known = training if is_held_out else panel.before(split.test_from)
        background = task.background(known)
        validation = self._exam(background, split.validation_from * is_held_out, split.test_from)
        learners: dict[str, Learner] = {name: Guess(name) for name in task.baselines}
        lessons = None if shortage else self._lessons(training, self._options)
        if lessons and min(np.isfinite(one.target).sum() for one in (lessons, validation)) < _MIN_TARGETS:
            lessons, incumbent, shortage = None, None, "too few values lie in its validation period"
        if lessons:
            learners |= {name: task.fit(name, lessons, validation, self._options) for name in self._options.candidates}
        predictions = _predictions(learners, validation)
        if lessons and self._options.candidates and (blend := _blend(learners, predictions, validation)):
            learners["blend"] = blend
            predictions["blend"] = _blended(blend, predictions, validation)
        if incumbent:
            learners[INCUMBENT] = incumbent.on_trial
            predictions[INCUMBENT] = incumbent.on_trial.predict(validation)

        marks = Marks(validation, predictions, task.baselines)
        challenger = marks.best([name for name in learners if name != INCUMBENT])
        name = marks.best([INCUMBENT, challenger]) if incumbent else challenger
        intervals = Intervals.fit(learners[name], lessons, validation, predictions[name], self._options.seed)
        on_trial = Model(background, learners[name], intervals)
        scores = self._scores("validation", marks, name, on_trial, validation, predictions) if is_held_out else []
        del lessons, validation, marks, predictions

        before_test = panel.before(split.test_from)
        if split.is_fixed and not shortage:
            learners = self._refitted(learners, before_test, incumbent)
        tested = Model(task.background(before_test), learners[name], intervals)
        errors = None
        if panel.end > split.test_from:
            test = self._exam(tested.background, split.test_from, panel.end)
            predictions = _predictions(learners, test)
            marks = Marks(test, predictions, task.baselines)
            scores += self._scores("test", marks, name, tested, test, predictions)
            errors = marks.errors(name, panel.calendar.timezone)
            del test, marks, predictions

        live, is_defended = tested, name == INCUMBENT
        if not split.is_fixed:
            refitted = self._refitted({name: learners[name]}, panel, incumbent)[name]
            live = Model(task.background(panel), refitted, intervals)
        until, settings = (
            (before_test if split.is_fixed else panel).end,
            self._options.model_dump(exclude={"candidates"}),
        )
        champion = Champion(name, live, until, on_trial.learner, split.validation_from, settings)
        if incumbent and is_defended:
            champion = replace(incumbent, live=live, live_until=until)
        return Result(champion, tested, split, challenger, is_defended, shortage, scores, errors)

    def _shortage(self) -> str | None:
        if self._split.validation_from == self._split.test_from:
            needed = f"{MIN_DAYS - 1} days before `test_from`" if self._split.is_fixed else f"{MIN_DAYS} days"
            return f"a model needs data on {needed}"
        if (count := self._panel.before(self._split.validation_from).value_count) < MIN_VALUES:
            return f"a model needs {MIN_VALUES:,} values to train on, and there are {count:,}"
        return None

    def _lessons(self, panel: Panel, options: Training) -> Examples:
        draw = Draw(options.max_rows, np.random.default_rng([options.seed, 0]), 0, self._snapshots)
        return joined(self._task.examples(panel, draw))

    def _exam(self, background: object, start: int, end: int) -> Examples:
        random, count = np.random.default_rng([self._options.seed, 1, start]), min(_EXAM_ROWS, self._options.max_rows)
        return joined(
            self._task.examples(self._panel.before(end), Draw(count, random, start, self._snapshots), background)
        )

    def _refitted(self, learners: dict[str, Learner], panel: Panel, incumbent: Champion | None) -> dict[str, Learner]:
        """A blend's members are refitted once.

        The incumbent keeps its own settings, and needs no refit on the same days.
        """
        members = {name: one for name, one in learners.items() if name != INCUMBENT and not isinstance(one, Blend)}
        blend = learners.get("blend")
        members = {**blend.members, **members} if isinstance(blend, Blend) else members
        if not all(isinstance(one, Guess) for one in members.values()):
            lessons = self._lessons(panel, self._options)
            members = {name: one.refitted(lessons, self._options) for name, one in members.items()}
            del lessons
        if isinstance(blend, Blend):
            members["blend"] = replace(blend, members={name: members[name] for name in blend.members})
        if incumbent and INCUMBENT in learners:
            own, members[INCUMBENT] = Training(**incumbent.options), incumbent.live.learner
            if incumbent.live_until != panel.end:
                members[INCUMBENT] = incumbent.on_trial.refitted(self._lessons(panel, own), own)
        return members

    def _scores(
        self, split: str, marks: Marks, name: str, model: Model, examples: Examples, predictions: dict[str, Array]
    ) -> list[Row]:
        found = marks.scores(
            self._task.scenarios(self._panel.calendar), name, model.estimate(examples, predictions[name])
        )
        return [row | {"split": split} for row in found]


def _predictions(learners: dict[str, Learner], examples: Examples) -> dict[str, Array]:
    found: dict[str, Array] = {}
    for name, learner in learners.items():
        is_ours = name == "blend" and isinstance(learner, Blend)
        found[name] = _blended(learner, found, examples) if is_ours else learner.predict(examples)  # type: ignore[arg-type]
    return found


def _blended(blend: Blend, predictions: dict[str, Array], examples: Examples) -> Array:
    return mixed(np.stack([predictions[name] for name in blend.members], axis=-1), blend.weights, examples)


def _blend(learners: dict[str, Learner], predictions: dict[str, Array], validation: Examples) -> Blend | None:
    """Of the candidates that earn a share worth their time."""

    def weights(names: Sequence[str], evenness: float) -> Array:
        return best_weights(np.stack([predictions[name] for name in names], axis=-1), validation, evenness)

    shares = weights(list(learners), 0).mean(axis=0)
    kept = [name for name, share in zip(learners, shares, strict=True) if share >= _MIN_SHARE]
    return Blend({name: learners[name] for name in kept}, weights(kept, _EVENNESS)) if len(kept) > 1 else None
