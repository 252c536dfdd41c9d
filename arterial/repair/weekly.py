"""A weekly profile for every link, observed or not.

The logarithm of a speed is a sum of effects: of the road's kind, of the hour on that class of road, of the link, and of
the hour on the link. Each is shrunk by how little data it has, a link's toward its observed neighbours of the same
kind.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.spatial import KDTree

from arterial.arrays import Array, numbers_of
from arterial.city.settings import City
from arterial.features.calendar import DAY_TYPES, calendar_of
from arterial.features.graphs import in_metres
from arterial.features.links import middle_degrees
from arterial.features.periods import learning_days
from arterial.features.stored import labels, numbers_in
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.learning.intervals import TAIL

METHODS = ("borrowed", "link", "own")
_HOURS, _OWN_COUNT = 2 * 24, 5
_CAUTION = {"class": 20, "kind": 5, "link": 2, "hour": 4, "spread": 8}  # the observations that a prior counts as
_NEIGHBOURS, _NEAR_M = 8, 100
_CHECKED_ROWS, _MIN_ROWS, _LINKS_AT_ONCE = 500_000, 100, 20_000
_UNCHECKED = (-1.5, 1.1)  # standard deviations

_ROWS = """SELECT link_id, slot, source, hour + 24 * (day_type = 'rest_day')::INT AS hour,
    ln(greatest(speed_kmh, 1)) AS speed FROM observed_speeds JOIN calendar USING (day)"""
# Whole millionths add up to the same in any order.
_SUMS = f"""SELECT link_id, hour, count(*) AS count, sum((speed * 1e6)::BIGINT)::DOUBLE / 1e6 AS total,
    sum((speed * speed * 1e6)::BIGINT)::DOUBLE / 1e6 AS squares FROM ({_ROWS}) GROUP BY ALL"""


class _Fit(NamedTuple):
    """[link, hour of the two types of day]."""

    mean: Array
    spread: Array
    counts: Array

    @property
    def method(self) -> Array:
        return np.asarray(self.counts.any(axis=1, keepdims=True).astype(np.int8) + (self.counts >= _OWN_COUNT))


class Profiler:
    def __init__(self, observed_speeds: Stored, links: Stored, city: City, sql: Sql) -> None:
        self._observed, self._sql, self._days = observed_speeds, sql, learning_days(observed_speeds, city)
        self._calendar = calendar_of(city, 60).table(self._days)
        roads = links.read(["link_id", "road_class", "speed_limit_kmh", "geometry"]).to_pandas()
        self._ids = roads["link_id"].to_list()
        self._class = pd.factorize(roads["road_class"], use_na_sentinel=False)[0]
        self._kind = roads.groupby(["road_class", "speed_limit_kmh"], dropna=False).ngroup().to_numpy()
        self._places = in_metres(middle_degrees(roads["geometry"].to_numpy(object, na_value=None)))

    def rows(self) -> Iterator[pa.Table]:
        if not (fit := self._fit(self._days)):
            return
        reach, method = self._reach(), fit.method
        for start in range(0, len(self._ids), _LINKS_AT_ONCE):
            own = slice(start, start + _LINKS_AT_ONCE)
            mean, spread, chosen = (np.ravel(one[own]) for one in (fit.mean, fit.spread, method))
            link, hour = np.divmod(np.arange(len(mean)), _HOURS)
            sides = {"speed_kmh": 0, "low_kmh": reach[chosen, 0], "high_kmh": reach[chosen, 1]}
            yield pa.table(
                {
                    "link_id": labels(link, self._ids[own]),
                    "day_type": labels(hour // 24, DAY_TYPES),
                    "hour": hour % 24,
                    **{name: np.exp(mean + spread * side, dtype=float).round(1) for name, side in sides.items()},
                    "method": labels(chosen, METHODS),
                    "observed_count": np.ravel(fit.counts[own]),
                }
            )

    def _reach(self) -> Array:
        """[method, side], in standard deviations: as far as the last fifth of the days lay from the others' profile."""
        cut, reach = len(self._days) - -(-len(self._days) // 5), np.tile(_UNCHECKED, (len(METHODS), 1))
        if fit := self._fit(self._days[:cut]):
            query = f"FROM ({_ROWS}) ORDER BY hash(link_id, slot, source) LIMIT {_CHECKED_ROWS}"
            rows, cells = self._asked(query, self._days[cut:])
            misses, method = (numbers_of(rows, "speed") - fit.mean[cells]) / fit.spread[cells], fit.method[cells]
            for number in range(len(METHODS)):
                own = misses[method == number] if np.count_nonzero(method == number) >= _MIN_ROWS else misses
                reach[number] = np.quantile(own, [TAIL, 1 - TAIL]) if len(own) >= _MIN_ROWS else reach[number]
        return np.asarray(np.clip(reach, [-np.inf, 0], [0, np.inf]))

    def _asked(self, query: str, days: Sequence[date]) -> tuple[pa.Table, tuple[Array, Array]]:
        rows = self._sql.table(query, observed_speeds=self._observed.on(days), calendar=self._calendar)
        link = numbers_in(rows["link_id"], self._ids)
        return rows.filter(link >= 0), (link[link >= 0], rows["hour"].to_numpy()[link >= 0])

    def _fit(self, days: Sequence[date]) -> _Fit | None:
        rows, cells = self._asked(_SUMS, days)
        if not len(rows):
            return None
        count, total, squares = sums = np.zeros((3, len(self._ids), _HOURS), np.float32)
        sums[:, *cells] = [numbers_of(rows, name) for name in ("count", "total", "squares")]
        seen = count.sum(axis=1)
        within = total - count * (total.sum(axis=1) / np.maximum(seen, 1))[:, None]
        shape = _around(within.sum(axis=0)) / (_around(count.sum(axis=0)) + _CAUTION["class"])
        by_class = [_around(pd.DataFrame(one).groupby(self._class).sum().to_numpy()) for one in (within, count)]
        shape = ((by_class[0] + _CAUTION["class"] * shape) / (by_class[1] + _CAUTION["class"]))[self._class]

        # Each link has about one vote in the level of its kind, however busy it is.
        own, vote = (total - count * shape).sum(axis=1) / np.maximum(seen, 1), seen / (seen + _CAUTION["link"])
        prior = np.full(len(seen), np.average(own, weights=vote))
        for group in (self._class, self._kind):
            prior += (np.bincount(group, vote * (own - prior)) / (np.bincount(group, vote) + _CAUTION["kind"]))[group]
        prior += self._of_neighbours(own - prior, vote)
        mean = (prior + vote * (own - prior)).astype(np.float32)[:, None] + shape
        mean += _around(total - count * mean) / (_around(count) + _CAUTION["hour"])

        missed = np.maximum(squares - 2 * mean * total + count * mean**2, 0)
        variance = (missed.sum() + 0.1 * _CAUTION["spread"]) / (count.sum() + _CAUTION["spread"])
        variance = (missed.sum(axis=1) + _CAUTION["spread"] * variance) / (seen + _CAUTION["spread"])
        variance = (_around(missed) + _CAUTION["spread"] * variance[:, None]) / (_around(count) + _CAUTION["spread"])
        return _Fit(mean, np.sqrt(variance + 1e-4), count)

    def _of_neighbours(self, effects: Array, vote: Array) -> Array:
        found, is_placed = np.zeros(len(effects)), np.isfinite(self._places).all(axis=1)
        for number in np.unique(self._class):
            links = np.flatnonzero(is_placed & (self._class == number))
            if len(known := links[vote[links] > 0]):
                ranks = [*range(1, min(_NEIGHBOURS + 1, len(known)) + 1)]
                distance, other = KDTree(self._places[known]).query(self._places[links], ranks)
                other = known[other]
                weight = vote[other] * (other != links[:, None]) / (1 + distance / _NEAR_M)
                found[links] = (weight * effects[other]).sum(axis=1) / (weight.sum(axis=1) + 0.5)
        return found


def _around(sums: Array) -> Array:
    """Each hour with a share of those beside it, and a little of the same hour on the other type of day."""
    hours = sums.reshape(*sums.shape[:-1], 2, 24)
    beside = np.roll(hours, 1, -1) + np.roll(hours, -1, -1)
    return np.asarray(sums + (0.15 * beside + 0.02 * hours[..., ::-1, :]).reshape(sums.shape))
