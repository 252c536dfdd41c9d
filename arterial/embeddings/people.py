"""App users' habits as vectors: latent semantic analysis, in which a user is a document and a habit is a word."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from arterial.arrays import Array, as_lists, unit
from arterial.city.settings import City
from arterial.evaluation import metrics
from arterial.evaluation.board import Board
from arterial.features.calendar import calendar_of
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.tables.embeddings import USER_EMBEDDINGS

WIDTH, MIN_TRIPS, MIN_USERS = 32, 3, 10
_TEST_SHARE, _SCORED_USERS = 0.2, 2000

_HABITS = """
    WITH own AS (
        SELECT user_id, time, day_type || ' ' || hour(timezone($zone, time)) // 2 AS hour, origin_cell,
            destination_cell,
            mode, time > quantile_disc(time, 1 - $share) OVER () AS is_later, distance_m
        FROM app_trips JOIN calendar USING (day) WHERE user_id IS NOT NULL
        QUALIFY count(*) OVER (PARTITION BY user_id) >= $least
    ), habits AS (
        SELECT user_id, is_later, unnest([
            'at ' || hour, 'by ' || mode, 'far ' || floor(log2(distance_m + 100)), 'near ' || origin_cell,
            'near ' || destination_cell, 'trip'
        ]) AS habit FROM own
    )
    SELECT user_id, habit, is_later, count(*) AS count FROM habits WHERE habit IS NOT NULL GROUP BY ALL ORDER BY ALL
"""


def user_rows(app_trips: Stored, city: City, sql: Sql) -> Made:
    """It is scored by whether a user's last trips lead back to the vector of their earlier ones."""
    days = sorted(app_trips.read(["day"])["day"].unique().to_pylist())
    days = [day for day in days if day < (city.evaluation.test_from or date.max)][-city.models.history_days :]
    named = {"zone": city.timezone, "share": _TEST_SHARE, "least": MIN_TRIPS}
    rows = sql.table(_HABITS, app_trips=app_trips, calendar=calendar_of(city, 60).table(days), **named).to_pandas()
    (user, users), (habit, habits) = pd.factorize(rows["user_id"]), pd.factorize(rows["habit"])
    if len(users) < MIN_USERS:
        return
    earlier, later = (
        csr_array((rows["count"][own].astype(float), (user[own], habit[own])), (len(users), len(habits)))
        for own in (~rows["is_later"].to_numpy(), rows["is_later"].to_numpy())
    )
    asked = np.flatnonzero(earlier.sum(axis=1) * later.sum(axis=1))
    if len(asked := np.random.default_rng(0).permutation(asked)[:_SCORED_USERS]) >= MIN_USERS:
        known, new = _vectors(earlier, [earlier[asked], later[asked]])
        ranks = ((likeness := new @ known.T) >= np.diag(likeness)[:, None]).sum(axis=1)
        scores = {"habits": metrics.hit_rate(ranks, 1), "chance": metrics.Score(1 / len(asked), len(asked))}
        yield from Board("people", "habits", ["chance"]).rows(
            "test", "all", {k: {"hit_rate_1": v} for k, v in scores.items()}
        )
    counts = earlier + later
    columns = users, as_lists(_vectors(counts, [counts])[0]), counts[:, [habits.get_loc("trip")]].toarray()[:, 0]
    yield USER_EMBEDDINGS, pa.table(list(columns), USER_EMBEDDINGS.schema.names)


def _vectors(taught: csr_array, asked: list[csr_array]) -> list[Array]:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.pipeline import make_pipeline

    reduction = TruncatedSVD(min(WIDTH, *taught.shape), random_state=0)
    with np.errstate(all="ignore"):  # of the explained variance, where all users are alike
        model = make_pipeline(TfidfTransformer(sublinear_tf=True), reduction).fit(taught)
    return [unit(model.transform(counts)) for counts in asked]
