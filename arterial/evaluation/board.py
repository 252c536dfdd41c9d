"""Scores as rows of `evaluations`, for the tasks that have no series in time."""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

import pyarrow as pa

from arterial.evaluation.metrics import Score
from arterial.tables.declaration import Table
from arterial.tables.models import EVALUATIONS


class Board(NamedTuple):
    task: str
    champion: str
    baselines: Container[str]

    def rows(
        self, split: str, scenario: str, scores: Mapping[str, Mapping[str, Score]]
    ) -> Iterator[tuple[Table, pa.Table]]:
        """`scores` are by model and metric."""
        rows = [
            {"task": self.task, "model": model, "split": split, "scenario": scenario, "metric": metric}
            | {"is_baseline": model in self.baselines, "is_champion": model == self.champion, **score._asdict()}
            for model, found in scores.items()
            for metric, score in found.items()
            if score.row_count
        ]
        yield EVALUATIONS, pa.Table.from_pylist(rows, EVALUATIONS.schema)
