"""What posts and cameras had said of each link by an instant."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from arterial.arrays import Array, numbers_of, seconds, vectors_of
from arterial.features.panel import Feed, Timely
from arterial.features.stored import numbers_in
from arterial.lake.store import Stored, digest

_LASTING = ("roadworks", "weather", "event")
_HALVINGS, _MOST, _SILENT_S = 4, 2, 23 * 3600
_FRAME_LASTS_S, _FRAME_AXES = 1800, 4


class Posts(NamedTuple):
    """`links` is [post, series]. A post's weight halves as it ages."""

    posted_at: Array
    links: csr_array
    half_life_s: float
    heard_at: Array  # every text's time, in order. A feed that has been silent for a day is taken to be down

    def at(self, instants: Array) -> Array:
        span = instants.min(initial=2**62) - _HALVINGS * self.half_life_s, instants.max(initial=0)
        near = np.flatnonzero((self.posted_at > span[0]) & (self.posted_at < span[1]))
        age = (instants[:, None] - self.posted_at[near]) / self.half_life_s
        weights = np.where((age > 0) & (age < _HALVINGS), np.exp2(-np.abs(age)), 0).astype(np.float32)
        is_heard = np.searchsorted(self.heard_at, instants) > np.searchsorted(self.heard_at, instants - _SILENT_S)
        return np.where(is_heard[:, None], np.minimum(weights @ self.links[near], _MOST), np.nan).astype(np.float32)


def incident_feeds(text_readings: Stored, ids: Sequence[str], days: Sequence[date]) -> dict[str, Timely]:
    rows = text_readings.read(
        ["time", "kind", "is_over", "link_ids"], pc.field("day").isin(pa.array(days, pa.date32()))
    )
    heard_at, rows = np.sort(seconds(rows["time"])), rows.filter(rows["kind"].is_valid())
    links, is_over = _placed(rows["link_ids"], ids), rows["is_over"].to_numpy()
    is_lasting = np.isin(rows["kind"].to_numpy(), _LASTING)
    kinds = {
        "incident_now": (~is_over & ~is_lasting, 15),
        "incident_lately": (~is_over & ~is_lasting, 45),
        "incident_lasting": (~is_over & is_lasting, 240),
        "incident_over": (is_over, 30),
    }
    return {
        name: Posts(seconds(rows["time"])[own], links[own], minutes * 60, heard_at)
        for name, (own, minutes) in kinds.items()
    }


def camera_feeds(
    counts: Stored | None,
    embeddings: Stored | None,
    cameras: Stored,
    ids: Sequence[str],
    days: Sequence[date],
    slot_s: int,
) -> dict[str, Timely]:
    """A frame counts from the end of its slot. Its vector is cut down by a fixed projection, which needs no fitting."""
    sites, feeds = cameras.read(["camera_id", "link_ids"]), dict[str, Timely]()
    shares = _placed(sites["link_ids"], ids).toarray()
    for table in (counts, embeddings) if shares.any() else ():
        if not table or not len(rows := table.on(days).read()):
            continue
        if table is counts:
            values = {f"camera_{name}": numbers_of(rows, name) for name in ("vehicle_count", "person_count")}
        else:
            rows = rows.filter(pc.equal(rows["model"], rows["model"][-1]))
            vectors = vectors_of(rows["embedding"])
            axes = vectors @ np.random.default_rng(0).normal(size=(vectors.shape[1], _FRAME_AXES))
            values = {
                f"camera_vector_{digest(rows['model'][0].as_py())[:6]}_{number}": one
                for number, one in enumerate(axes.T)
            }
        slot = seconds(rows["time"]).astype(np.int64) // slot_s + 1
        slots = np.unique(slot[:, None] + np.arange(lasting := max(_FRAME_LASTS_S // slot_s, 2)))
        for name, own in values.items():
            grid = pd.Series(own).groupby([slot, rows["camera_id"].to_numpy()]).mean().unstack()
            grid = grid.reindex(index=slots, columns=sites["camera_id"].to_pylist()).ffill(limit=lasting - 1)
            feeds[name] = Feed(slots * slot_s, grid.to_numpy(np.float32), slot_s, shares)
    return feeds


def _placed(link_ids: pa.ChunkedArray, ids: Sequence[str]) -> csr_array:
    """[row, series]."""
    row, link = pc.list_parent_indices(link_ids).to_numpy(), numbers_in(pc.list_flatten(link_ids), ids)
    return csr_array(
        (np.ones(int(np.sum(link >= 0)), np.float32), (row[link >= 0], link[link >= 0])), (len(link_ids), len(ids))
    )
