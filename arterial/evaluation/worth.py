"""What each source is worth to a model: its error with the source, and without."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from arterial.arrays import Array
from arterial.evaluation.scores import Marks, Row
from arterial.features.origins import source_columns
from arterial.learning.examples import Examples, Learner


def source_worth(learner: Learner, examples: Examples, predicted: Array) -> Iterator[Row]:
    """The model has trained with each source missing now and then, so it knows how to do without one.

    But it has trained more with it, and so does a little worse without even a source of noise. Hence the source is also
    given shuffled among the rows, and the better of the two stands for doing without.
    """
    order = np.random.default_rng(0).permutation(len(examples))
    for source, columns in source_columns(examples.names).items():
        table, predictions = examples.table.copy(), {"with": predicted}
        for name, values in (("withheld", np.nan), ("shuffled", examples.table[:, columns][order])):
            table[:, columns] = values
            predictions[name] = learner.predict(replace(examples, table=table))
        marks = Marks(examples, predictions, ())
        without = marks.best(["withheld", "shuffled"])
        yield {
            "source": source,
            "present_share": float(np.isfinite(examples.table[:, columns]).any(axis=1).mean()),
            "mae_with": marks.mae("with"),
            "mae_without": marks.mae(without),
            **marks.gain("with", without),
            "row_count": int(np.isfinite(examples.target).sum()),
        }
