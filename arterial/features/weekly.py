"""Every link's usual speed by hour, observed or not.

The logarithm of a speed is a sum of effects: of the road's kind, of the hour on that class of road, of the link, and of
the hour on the link. Each is shrunk by how little data it has, a link's toward its observed neighbours of the same
kind.
"""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.spatial import KDTree

from arterial.arrays import Array, in_metres, numbers_of
from arterial.city.settings import City
from arterial.features.calendar import calendar_of
from arterial.features.links import middle_degrees
from arterial.features.stored import numbers_in
from arterial.lake.sql import Sql
from arterial.lake.store import Stored

HOURS = 2 * 24
_CAUTION = {"class": 20, "kind": 5, "link": 2, "hour": 4, "spread": 8}  # the observations that a prior counts as
_NEIGHBOURS, _NEAR_M = 8, 100

ROWS = """SELECT link_id, slot, source, hour + 24 * (day_type = 'rest_day')::INT AS hour,
    ln(greatest(speed_kmh, 1)) AS speed FROM observed_speeds JOIN calendar USING (day)"""
# Whole millionths add up to the same in any order.
_SUMS = f"""SELECT link_id, hour, count(*) AS count, sum((speed * 1e6)::BIGINT)::DOUBLE / 1e6 AS total,
    sum((speed * speed * 1e6)::BIGINT)::DOUBLE / 1e6 AS squares FROM ({ROWS}) GROUP BY ALL"""


class Week(NamedTuple):
    """[link, hour of the two types of day], of the logarithm of km/h."""

    mean: Array
    spread: Array
    counts: Array


class Weekly:
    def __init__(self, observed_speeds: Stored, links: Stored, city: City, sql: Sql) -> None:
        self._observed, self._sql, self._calendar = observed_speeds, sql, calendar_of(city, 60)
        roads = links.read(["link_id", "road_class", "speed_limit_kmh", "geometry"]).to_pandas()
        self.ids = roads["link_id"].to_list()
        self.classes = pd.factorize(roads["road_class"], use_na_sentinel=False)[0]
        self._kind = roads.groupby(["road_class", "speed_limit_kmh"], dropna=False).ngroup().to_numpy()
        self._places = in_metres(middle_degrees(roads["geometry"].to_numpy(object, na_value=None)))

    def asked(self, query: str, days: Sequence[date]) -> tuple[pa.Table, tuple[Array, Array]]:
        """The rows of a query on ROWS, and the link and hour of each."""
        rows = self._sql.table(query, observed_speeds=self._observed.on(days), calendar=self._calendar.table(days))
        link = numbers_in(rows["link_id"], self.ids)
        return rows.filter(link >= 0), (link[link >= 0], rows["hour"].to_numpy()[link >= 0])

    def sums(self, days: Sequence[date]) -> Array:
        """[count, total or squares, link, hour]."""
        (rows, cells), sums = self.asked(_SUMS, days), np.zeros((3, len(self.ids), HOURS), np.float32)
        sums[:, *cells] = [numbers_of(rows, name) for name in ("count", "total", "squares")]
        return sums

    def fit(self, sums: Array, levels: Array | None = None) -> Week | None:
        """`levels`, where they are not NaN, stand in for the priors of links that were not observed."""
        count, total, squares = sums
        if not (seen := count.sum(axis=1)).any():
            return None
        within = total - count * (total.sum(axis=1) / np.maximum(seen, 1))[:, None]
        shape = _around(within.sum(axis=0)) / (_around(count.sum(axis=0)) + _CAUTION["class"])
        by_class = [_around(pd.DataFrame(one).groupby(self.classes).sum().to_numpy()) for one in (within, count)]
        shape = ((by_class[0] + _CAUTION["class"] * shape) / (by_class[1] + _CAUTION["class"]))[self.classes]

        own, vote = (total - count * shape).sum(axis=1) / np.maximum(seen, 1), votes(seen)
        prior = self.priors(own, vote)
        prior = prior if levels is None else np.where((seen == 0) & np.isfinite(levels), levels, prior)
        mean = (prior + vote * (own - prior)).astype(np.float32)[:, None] + shape
        mean += _around(total - count * mean) / (_around(count) + _CAUTION["hour"])

        missed = np.maximum(squares - 2 * mean * total + count * mean**2, 0)
        variance = (missed.sum() + 0.1 * _CAUTION["spread"]) / (count.sum() + _CAUTION["spread"])
        variance = (missed.sum(axis=1) + _CAUTION["spread"] * variance) / (seen + _CAUTION["spread"])
        variance = (_around(missed) + _CAUTION["spread"] * variance[:, None]) / (_around(count) + _CAUTION["spread"])
        return Week(mean, np.sqrt(variance + 1e-4), count)

    def priors(self, levels: Array, vote: Array) -> Array:
        """What the levels of the others say of each link's."""
        prior = np.full(len(vote), np.average(levels, weights=vote))
        for group in (self.classes, self._kind):
            shift = np.bincount(group, vote * (levels - prior)) / (np.bincount(group, vote) + _CAUTION["kind"])
            prior += shift[group]
        return np.asarray(prior + self._of_neighbours(levels - prior, vote))

    def _of_neighbours(self, effects: Array, vote: Array) -> Array:
        found, is_placed = np.zeros(len(effects)), np.isfinite(self._places).all(axis=1)
        for number in np.unique(self.classes):
            links = np.flatnonzero(is_placed & (self.classes == number))
            if len(known := links[vote[links] > 0]):
                ranks = [*range(1, min(_NEIGHBOURS + 1, len(known)) + 1)]
                distance, other = KDTree(self._places[known]).query(self._places[links], ranks)
                other = known[other]
                weight = vote[other] * (other != links[:, None]) / (1 + distance / _NEAR_M)
                found[links] = (weight * effects[other]).sum(axis=1) / (weight.sum(axis=1) + 0.5)
        return found


def votes(counts: Array) -> Array:
    """Each link has about one vote in the level of its kind, however busy it is."""
    return np.asarray(counts / (counts + _CAUTION["link"]))


def _around(sums: Array) -> Array:
    """Each hour with a share of those beside it, and a little of the same hour on the other type of day."""
    hours = sums.reshape(*sums.shape[:-1], 2, 24)
    beside = np.roll(hours, 1, -1) + np.roll(hours, -1, -1)
    return np.asarray(sums + (0.15 * beside + 0.02 * hours[..., ::-1, :]).reshape(sums.shape))
