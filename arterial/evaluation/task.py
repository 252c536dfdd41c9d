"""What a task gives the evaluator."""

from collections.abc import Iterator
from datetime import date
from typing import Any, Protocol

from arterial.arrays import Array, Mask
from arterial.city.models import Training
from arterial.evaluation.splits import Split
from arterial.features.calendar import Calendar
from arterial.features.panel import Panel
from arterial.learning.examples import Draw, Examples, Learner


class Task(Protocol):
    name: str
    baselines: tuple[str, ...]  # among its guesses

    def split(self, panel: Panel, test_from: int | None) -> Split: ...

    def scenarios(self, calendar: Calendar, examples: Examples) -> dict[str, Mask]:
        """The parts of [row, step] that are scored apart."""

    def background(self, panel: Panel) -> Any: ...

    def examples(self, panel: Panel, draw: Draw, background: Any = None) -> Iterator[Examples]:
        """Up to the panel's end. Without a background they are for training, and the task fits its own."""

    def fit(self, name: str, lessons: Examples, validation: Examples, options: Training) -> Learner | None:
        """None, if the candidate needs what this city lacks."""


class SpeedTask(Task, Protocol):
    def showcase(self, panel: Panel, background: Any, day: date, series: Array) -> tuple[Examples, int, str]:
        """Snapshots of a day for the report, the step to show, and a caption."""
