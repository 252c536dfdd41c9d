"""Texts that a user has labelled, for the incident classifier to learn from."""

import numpy as np
import pyarrow as pa

from arterial.arrays import first_true
from arterial.city.entries import Files
from arterial.errors import InputError
from arterial.lake.steps import Made
from arterial.lake.store import Check, Stored
from arterial.sources.cleaning import REPEAT, Cleaner
from arterial.sources.declaration import Cells, Source
from arterial.sources.index import present_files
from arterial.sources.reading import values
from arterial.sources.texts import TextCleaner, plain_cells
from arterial.sources.untimed import WholeReader
from arterial.tables.columns import FILE, ROW_NUMBER
from arterial.tables.declaration import Column, Table, with_columns

NONE = "none"
MIN_TEXTS, MAX_TEXTS, MAX_LABELS = 50, 500_000, 50
_NO = (
    "no false 0 0.0 n non_incident not_incident not_an_incident no_incident non_traffic irrelevant unrelated 否 "
    "无 无关 非事件"
)
_YES = "yes true y 是"
_WORDS = dict.fromkeys(_NO.split(), NONE) | dict.fromkeys(_YES.split(), "incident")
_WORDING = Column("wording", "VARCHAR", "A digest of its words.")
_LABEL = Column("label", "VARCHAR", "The kind of incident that it reports, in lower case, or `none`.")


def _plain(cells: Cells, options: Files) -> Cells:
    labels = values.replaced(values.choice(cells["label"].cast(pa.string())), _WORDS)
    return plain_cells(cells, options) | {"label": labels}


TEXT_LABELS = Source(
    "text_labels",
    (_WORDING, Column("text", "VARCHAR", "As in `texts`."), _LABEL),
    series=("wording",),
    stamps=("wording",),
    clean_name="text_labels",
    period=None,
    refine=_plain,
)


class LabelCleaner(Cleaner):
    """Copies would lie on both sides of a split, and flatter the scores."""

    source = TEXT_LABELS
    table = Table(
        "text_labels",
        "Each labelled wording, once. The texts stay in your files.",
        (_WORDING, _LABEL, FILE, ROW_NUMBER),
    )
    rules = (*TextCleaner.rules[:2], REPEAT)

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        return {"fault": first_true({"repeat": np.logical_or(*self.repeats(rows).values())})}


def read_labels(reader: WholeReader) -> Made:
    rows = yield from reader.read(LabelCleaner(reader.city))
    labels = {*rows["label"].to_pylist()}
    if len(labels) > MAX_LABELS or len(rows) > MAX_TEXTS:
        raise InputError(
            f"[[text_labels]] has {len(rows):,} texts and {len(labels):,} labels. The limits are {MAX_TEXTS:,} and "
            f"{MAX_LABELS}. Check which column is `label`."
        )
    if len(rows) >= MIN_TEXTS and NONE not in labels:
        raise InputError(
            f"[[text_labels]]: no text is labelled `{NONE}`, so every post would be an incident. Add some, or say "
            f'which label means that, as in columns.label.values = {{ other = "{NONE}" }}.'
        )
    if labels == {NONE, "1"}:
        rows = with_columns(rows, label=values.replaced(rows["label"].combine_chunks(), {"1": "incident"}))
    yield LabelCleaner.table, rows
    too_few = f" A classifier needs {MIN_TEXTS}." * (len(rows) < MIN_TEXTS)
    yield Check(passed=True, message=f"Labelled texts: {len(rows):,}, of {len(labels)} labels.{too_few}")


def labelled_texts(text_labels: Stored, reader: WholeReader) -> pa.Table:
    """From the user's files, since the lake keeps no copy that they would have to ask it to forget."""
    raw = reader.raw(TEXT_LABELS, present_files(reader.city, TEXT_LABELS))[0]
    query = (
        "SELECT DISTINCT ON (wording) wording, text, own.label FROM own JOIN raw USING (wording) ORDER BY wording, text"
    )
    return reader.sql.table(query, own=text_labels, raw=raw)
