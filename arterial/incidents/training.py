"""Learning from a user's labelled texts."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import log_softmax

from arterial.arrays import Array
from arterial.city.settings import City
from arterial.errors import InputError
from arterial.evaluation import metrics
from arterial.evaluation.board import Board
from arterial.evaluation.versions import Versions
from arterial.lake.models import ModelStore
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.sources.pretrained import named_model
from arterial.sources.text_labels import NONE
from arterial.tables.declaration import Table
from arterial.tables.models import MODELS
from arterial.tables.observations import TEXT_MODEL
from arterial.text import lexicon
from arterial.text.classifier import Classifier, counts_of
from arterial.text.words import is_chinese

MIN_TEXTS, MAX_TEXTS, MAX_LABELS = 50, 500_000, 50
_COSTS, _HELD_OUT = (0.25, 1), 7  # a seventh validates, and another tests


class TextModel(NamedTuple):
    """`scripts` are the values of `is_chinese` for which the classifier is used."""

    versions: Versions
    classifier: Classifier | None
    scripts: list[bool]


def train_on_labels(text_labels: Stored, previous: Stored | None, city: City, models: ModelStore) -> Made:
    rows, versions = text_labels.read().to_pandas(), models.load(previous)[0] if previous else Versions([])
    kinds, classifier, scripts = rows["label"].nunique(), None, []
    if kinds > MAX_LABELS or len(rows) > MAX_TEXTS:
        raise InputError(
            f"[[text_labels]] has {len(rows):,} texts and {kinds:,} labels. The limits are {MAX_TEXTS:,} and "
            f"{MAX_LABELS}. Check which column is `label`."
        )
    if len(rows) and NONE not in set(rows["label"]):
        raise InputError(
            f"[[text_labels]]: no text is labelled `{NONE}`, so every post would be an incident. Add some, or say "
            f'which label means that, as in columns.label.values = {{ other = "{NONE}" }}.'
        )
    if len(rows) < MIN_TEXTS or kinds < 2:
        versions = versions.skipped(
            "text", f"The lexicon is used. A classifier needs {MIN_TEXTS} texts, of two labels."
        )
    else:
        encoder = named_model(city, "text", "encoder")
        classifier = yield from _fit(rows, counts_of(rows["text"].to_list(), encoder))
        sizes = rows["text"].map(is_chinese).value_counts()
        scripts = [False, True] if encoder else [bool(one) for one in sizes.index[sizes >= MIN_TEXTS / 2]]
        card = {"value_count": len(rows), "settings": city.models.text.model_dump_json()}
        versions = versions.succeeded("text", model="classifier", **card)
    yield MODELS, versions.rows()
    yield from models.rows(TEXT_MODEL, TextModel(versions, classifier, scripts))


def _fit(rows: pd.DataFrame, counts: Sequence[csr_array]) -> Generator[tuple[Table, pa.Table], None, Classifier]:
    """Labels have no times, so each label's texts are dealt out at random. The first of each is always learned from."""
    truth, part = rows["label"].to_numpy(object), rows.sort_values("wording").groupby("label").cumcount().sort_index()
    splits = {name: np.flatnonzero(part % _HELD_OUT == n) for n, name in enumerate(("validation", "test"), 1)}
    taught, checked = np.setdiff1d(np.arange(len(rows)), np.concatenate([*splits.values()])), splits["validation"]

    def of(chosen: Array) -> list[csr_array]:
        return [one[chosen] for one in counts]

    fits = {cost: Classifier.fit(of(taught), truth[taught], cost) for cost in _COSTS}
    cost = max(fits, key=lambda cost: metrics.macro_f1(truth[checked], fits[cost].predict(of(checked))[0]).value or 0)
    for split, chosen in splits.items():
        if len(chosen):
            yield from _scores(split, rows.iloc[chosen], fits[cost].predict(of(chosen))[0], rows["label"].mode()[0])
    margins, wanted = fits[cost].margins(of(checked)), truth[checked, None] == np.array(fits[cost].labels)
    sharpest = minimize_scalar(lambda k: -log_softmax(k * margins, axis=1)[wanted].sum(), bounds=(0.5, 5))
    return replace(Classifier.fit(counts, truth, cost), sharpness=float(sharpest.x))


def _scores(split: str, rows: pd.DataFrame, guess: Array, commonest: str) -> Iterator[tuple[Table, pa.Table]]:
    """The lexicon has its own kinds, so it is compared only on whether there is an incident."""
    truth, board = rows["label"].to_numpy(object), Board("text", "classifier", ("majority", "lexicon"))
    guesses = {"classifier": guess, "majority": np.full(len(rows), commonest, object)}
    scored = (metrics.macro_f1, metrics.micro_f1)
    yield from board.rows(split, "all", {k: {f.__name__: f(truth, v) for f in scored} for k, v in guesses.items()})
    flags = {"classifier": guess != NONE, "lexicon": np.array([bool(lexicon.read(t).kind) for t in rows["text"]])}
    flagged = (*scored, metrics.precision, metrics.recall)
    found = {name: {f.__name__: f(truth != NONE, own) for f in flagged} for name, own in flags.items()}
    yield from board.rows(split, "incident or not", found)
