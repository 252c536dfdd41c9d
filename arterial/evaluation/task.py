"""What a task gives the evaluator."""

from datetime import date
from typing import Any, Protocol

import numpy as np

from arterial.arrays import Array
from arterial.city.models import Training
from arterial.features.calendar import Calendar
from arterial.features.panel import Panel
from arterial.learning.examples import Examples, Learner


class Task(Protocol):
    """`count` is about how many rows are wanted, and a period is its first instant and the one after its last."""

    name: str
    baselines: tuple[str, ...]  # among its guesses

    def scenarios(self, calendar: Calendar) -> list[str]:
        """By the examples' `group`."""

    def background(self, panel: Panel) -> Any: ...

    def lessons(self, panel: Panel, count: int, snapshots: bool, random: np.random.Generator) -> Examples: ...

    def exam(
        self,
        panel: Panel,
        background: Any,
        period: tuple[int, int],
        count: int,
        snapshots: bool,
        random: np.random.Generator,
    ) -> Examples: ...

    def fit(self, name: str, lessons: Examples, validation: Examples, options: Training) -> Learner: ...

    def showcase(self, panel: Panel, background: Any, day: date, series: Array) -> tuple[Examples, int, str]:
        """Snapshots of a day for the report, the step to show, and a caption."""
