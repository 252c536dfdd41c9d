"""Encoders' vectors as attributes of the monitored links."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from arterial.arrays import Array, vectors_of
from arterial.features.stored import numbers_in
from arterial.lake.store import Stored, digest

_AXES = 8


def vector_attributes(name: str, table: Stored, ids: Sequence[str]) -> dict[str, Array]:
    """Their first principal components.

    Another training has other axes, so the names hold a digest: a model sees gaps, and not numbers of a new meaning.
    """
    rows, place = table.read(), np.full(len(ids), -1)
    is_listed = "link_ids" in rows.column_names
    row = pc.list_parent_indices(rows["link_ids"]).to_numpy() if is_listed else np.arange(len(rows))
    link = numbers_in(pc.list_flatten(rows["link_ids"]) if is_listed else rows["link_id"], ids)
    place[link[link >= 0]] = row[link >= 0]
    if len(np.unique(own := place[place >= 0])) < 2:
        return {}
    vectors = vectors_of(rows["embedding"].take(own))
    centred = vectors - vectors.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, : min(_AXES, len(np.unique(own)) - 1)]
    found = np.full((len(ids), axes.shape[1]), np.nan)
    found[place >= 0] = centred @ axes
    return {f"{name}_{digest(vectors.tobytes())[:6]}_{number}": one for number, one in enumerate(found.T)}
