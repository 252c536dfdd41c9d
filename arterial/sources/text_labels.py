"""Texts that a user has labelled, for the incident classifier to learn from."""

import numpy as np
import pyarrow as pa

from arterial.arrays import first_true
from arterial.city.entries import Files
from arterial.sources.cleaning import REPEAT, Cleaner
from arterial.sources.declaration import Cells, Source
from arterial.sources.reading import values
from arterial.sources.texts import TextCleaner, plain_cells
from arterial.tables.columns import FILE, ROW_NUMBER
from arterial.tables.declaration import Column, Table

NONE = "none"
_NO = "no false 0 0.0 n non_incident not_incident no_incident non_traffic irrelevant unrelated 否 无 无关 非事件"
_YES = "yes true y 是"
_WORDS = dict.fromkeys(_NO.split(), NONE) | dict.fromkeys(_YES.split(), "incident")
_LABEL = Column("label", "VARCHAR", "The kind of incident that it reports, in lower case, or `none`.")


def _plain(cells: Cells, options: Files) -> Cells:
    labels = values.replaced(values.choice(cells["label"].cast(pa.string())), _WORDS)
    return plain_cells(cells, options) | {"label": labels}


TEXT_LABELS = Source(
    "text_labels",
    (Column("wording", "VARCHAR", "A digest of its words."), Column("text", "VARCHAR", "As in `texts`."), _LABEL),
    series=("wording",),
    stamps=("wording",),
    clean_name="text_labels",
    period=None,
    refine=_plain,
)


class LabelCleaner(Cleaner):
    """Copies would lie on both sides of a split, and flatter the scores."""

    source = TEXT_LABELS
    table = Table("text_labels", "The labelled texts, each wording once.", (*TEXT_LABELS.columns, FILE, ROW_NUMBER))
    rules = (*TextCleaner.rules[:2], REPEAT)

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        return {"fault": first_true({"repeat": np.logical_or(*self.repeats(rows).values())})}
