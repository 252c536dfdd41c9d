"""A link's class, from its vector.

Every model has the same head, a logistic regression, so the vectors are compared.
"""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.arrays import Array, Mask
from arterial.embeddings.uses import Uses
from arterial.evaluation import metrics
from arterial.evaluation.board import Board
from arterial.features.encoding import Scaler
from arterial.lake.steps import Made
from arterial.tables.declaration import with_columns
from arterial.tables.embeddings import SUGGESTED_ROAD_CLASSES
from arterial.threads import stop_if_asked

BASELINES = ("majority", "map", "node2vec")
MIN_LINKS = 500
_FOLDS, _BLOCK_M, _MIN_BLOCKS, _MAX_LINKS, _CLASSES = 5, 1000, 25, 12_000, 30


def road_class_rows(uses: Uses) -> Made:
    """Each square of the city is predicted from those of the other folds. One fold validates, and the rest test."""
    history, roads, vectors = uses.history, uses.roads, uses.vectors
    known = roads.classes.where(roads.classes.isin(roads.classes.value_counts().index[:_CLASSES]))
    (label, names), random = pd.factorize(known), np.random.default_rng(history.options.seed)
    if np.count_nonzero(label >= 0) < MIN_LINKS or len(names) < 2:
        return
    kinds = {"driven links": (label >= 0) & (roads.traffic > 0), "other links": (label >= 0) & (roads.traffic == 0)}
    chosen = np.concatenate([random.permutation(np.flatnonzero(mask))[:_MAX_LINKS] for mask in kinds.values()])
    table = np.nan_to_num(Scaler.fit(roads.table, "z_score").scaled(roads.table))
    inputs = {"majority": table[:, :0], "map": table, **vectors, "toast_and_map": np.hstack([vectors["toast"], table])}

    champion = "toast_and_map"
    if "road_class" not in history.options.context:  # or the vectors hold the answers
        fold, guesses = _spatial_folds(roads.places[chosen], random), np.zeros((len(inputs), len(chosen)), int)
        for number in np.unique(fold):
            for guess, rows in zip(guesses, inputs.values(), strict=True):
                taught, asked = chosen[fold != number], chosen[fold == number]
                guess[fold == number] = _predicted(rows[taught], label[taught], rows[asked])[0]

        def scores(rows: Mask) -> dict[str, dict[str, metrics.Score]]:
            return {
                name: {f.__name__: f(label[chosen][rows], guess[rows]) for f in (metrics.micro_f1, metrics.macro_f1)}
                for name, guess in zip(inputs, guesses, strict=True)
            }

        champion = max(found := scores(fold == 0), key=lambda name: found[name]["micro_f1"].value or 0)
        for split, rows in (("validation", fold == 0), ("test", fold != 0)):
            for scenario, mask in {"all": label >= 0, **kinds}.items():
                yield from Board("road_class", champion, BASELINES).rows(split, scenario, scores(rows & mask[chosen]))

    if len(asked := np.flatnonzero(roads.classes.isna())):
        guess, chance = _predicted(inputs[champion][chosen], label[chosen], inputs[champion][asked])
        found_rows = {"link_id": history.ids.take(asked), "road_class": names[guess], "probability": chance.round(3)}
        yield SUGGESTED_ROAD_CLASSES, with_columns(pa.table(found_rows), model=champion)


def _spatial_folds(places: Array, random: np.random.Generator) -> Array:
    """Squares are dealt out in turn. A small map gets smaller ones."""
    side_m = min(_BLOCK_M, max(np.ptp(places, axis=0).max() / _MIN_BLOCKS**0.5, 1))
    block = np.unique(places // side_m, axis=0, return_inverse=True)[1]
    return np.asarray(random.permutation(block.max() + 1)[block] % _FOLDS if block.any() else np.arange(len(block)) % 2)


def _predicted(rows: Array, label: Array, asked: Array) -> tuple[Array, Array]:
    """The likeliest labels, and their chances."""
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LogisticRegression

    stop_if_asked()
    head = LogisticRegression(C=0.1, tol=1e-3) if rows.shape[1] and np.ptp(label) else DummyClassifier()
    with warnings.catch_warnings(action="ignore"):  # that the last decimals have not settled
        chances = head.fit(rows, label).predict_proba(asked)
    return head.classes_[chances.argmax(axis=1)], chances.max(axis=1).astype(float)
