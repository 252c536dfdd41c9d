"""Types of link, by how their speeds rise and fall over the day."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.spatial import KDTree

from arterial.arrays import Array, numbers_of
from arterial.features.calendar import DAY_TYPES
from arterial.features.weekly import HOURS
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.tables.declaration import with_columns
from arterial.tables.embeddings import LINK_TYPE_PATTERNS, LINK_TYPES

MIN_LINKS, MIN_HOURS = 10, 8
_AXES, _MAX_LINKS, _COUNTS, _SMALLEST_SHARE, _STEADY = 4, 4000, range(3, 7), 0.02, 0.1

_PATTERNS = f"""
    SELECT link_id, ln(greatest(speed_kmh, 1)) AS speed FROM link_profiles
    SEMI JOIN (
        SELECT link_id FROM link_profiles WHERE method = 'own' GROUP BY 1 HAVING count(*) >= {MIN_HOURS}
    ) USING (link_id)
    ORDER BY link_id, day_type = 'rest_day', hour
"""


def link_type_rows(link_profiles: Stored, methods: Sequence[str], sql: Sql) -> Made:
    """Some methods cost the square of the links. So a sample is clustered, and the rest join their nearest in it."""
    rows = sql.table(_PATTERNS, link_profiles=link_profiles)
    speeds = numbers_of(rows, "speed").reshape(-1, HOURS)
    patterns = speeds - speeds.mean(axis=1, keepdims=True)
    if len(np.unique(patterns.round(3), axis=0)) < MIN_LINKS:
        return
    from sklearn.decomposition import PCA

    points = PCA(_AXES, random_state=0).fit_transform(patterns)
    sample = points[np.random.default_rng(0).permutation(len(points))[:_MAX_LINKS]]
    nearest = KDTree(sample).query(points)[1]
    for method in methods:
        with warnings.catch_warnings(action="ignore"):
            found = _clusters(method, sample)[nearest]
        sizes = pd.Series(found[found >= 0]).value_counts()
        kinds = sizes.index[sizes >= _SMALLEST_SHARE * len(points)].get_indexer(found) + 1
        own = pa.table({"link_id": rows["link_id"][::HOURS], "link_type": pa.array(kinds, mask=kinds == 0)})
        yield LINK_TYPES, with_columns(own, method=method)
        for kind in range(1, kinds.max() + 1):
            share = np.exp(patterns[kinds == kind].mean(axis=0))
            own = pa.table({"day_type": np.repeat(DAY_TYPES, 24), "hour": np.arange(HOURS) % 24})
            counts = {"link_type": np.full(HOURS, kind), "link_count": np.full(HOURS, np.count_nonzero(kinds == kind))}
            words = {"method": method, "description": _described(share[:24])}
            yield LINK_TYPE_PATTERNS, with_columns(own, speed_share=share.round(3), **counts, **words)


def _clusters(method: str, points: Array) -> Array:
    """From 0, and -1 for none. A method that must be told how many takes the number with the best silhouette."""
    from sklearn import cluster
    from sklearn.metrics import silhouette_score
    from sklearn.mixture import GaussianMixture

    least = max(round(_SMALLEST_SHARE * len(points)), 3)
    reach = max(np.median(KDTree(points).query(points, [least])[0]), 1e-6)
    counted: dict[str, Callable[[int], Any]] = {
        "k_means": lambda count: cluster.KMeans(count, n_init=4, random_state=0),
        "hierarchical": cluster.AgglomerativeClustering,
        "mixture": lambda count: GaussianMixture(count, random_state=0),
    }
    if method in counted:
        tries = [counted[method](count).fit_predict(points) for count in _COUNTS]
        return np.asarray(max(tries, key=lambda found: silhouette_score(points, found) if np.ptp(found) else -1))
    uncounted = {
        "dbscan": cluster.DBSCAN(1.5 * reach, min_samples=least),
        "density": cluster.HDBSCAN(least, allow_single_cluster=True),
        "mean_shift": cluster.MeanShift(bandwidth=2 * reach, bin_seeding=True),
    }
    return np.asarray(uncounted[method].fit_predict(points))


def _described(workday: Array) -> str:
    loss = 1 - workday.min() / workday.max()
    return "steady" if loss < _STEADY else f"{loss:.0%} slower at {workday.argmin():02}:00"
