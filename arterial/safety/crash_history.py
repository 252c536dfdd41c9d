"""A city's crashes by site and day, and each candidate's estimate from a span of them."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from arterial.arrays import Array
from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.network.stored import stored_network
from arterial.safety.priors import Prior
from arterial.safety.shrinkage import Belief
from arterial.safety.site_features import nearby_crashes, site_features
from arterial.safety.sites import Sites

_YEAR_DAYS, _SEVERITY_PRIOR = 365.25, 25
_PLACED = """
    SELECT day, any_value(node) AS node, min(link_id) AS link_id, any_value(severity) AS severity
    FROM crash_links JOIN crashes USING (crash_id, day) SEMI JOIN links USING (link_id)
    GROUP BY crash_id, day ORDER BY day, crash_id
"""


class Estimate(NamedTuple):
    """By site, in crashes a year. `prior` is what was expected before a site's own crashes, and `models` gave it."""

    belief: Belief
    prior: Array
    models: Sequence[Prior]


class History:
    def __init__(self, tables: Mapping[str, Stored | None], city: City, sql: Sql) -> None:
        links, turns = tables["links"], tables["banned_turns"]
        assert links
        assert turns
        self._options, self.sites = city.models.crashes, Sites(stored_network(links, turns))
        rows = sql.table(_PLACED, crashes=tables["crashes"], crash_links=tables["crash_links"], links=links).to_pandas()
        self._crashes = rows.assign(site=self.sites.of_crashes(rows))
        self._features = site_features(self.sites, tables, city.evaluation.test_from or date.max, sql)

    def counts(self, days: Sequence[date], half_life: float = np.inf) -> Array:
        """By site. With a half-life, in years, older crashes count for less."""
        weight = self._crashes["day"].map(dict(zip(days, _fading(days, half_life), strict=True)))
        return np.bincount(self._crashes["site"], weight.astype(float).fillna(0), len(self.sites))

    def baselines(self, days: Sequence[date]) -> dict[str, Array]:
        """By link: its own history, shrunk toward the rate by length of the city, or of its class."""
        links, own = self.sites.network.links, self.sites.shares.T @ self.counts(days)
        kinds = {"link_history": np.zeros(len(own)), "link_history_by_class": links["road_class"].fillna("").to_numpy()}
        length = links["length_m"].to_numpy() + 1
        return {name: Belief.shrunk(own, _by_kind(own, length, kind)).mean for name, kind in kinds.items()}

    def estimates(self, days: Sequence[date], half_life: float, names: Sequence[str]) -> dict[str, Estimate]:
        """Of those candidates, of their blend, and of `site_history`, which knows only junctions from roads."""
        sites, counts = self.sites, self.counts(days, half_life)
        a_year = counts.sum() / _fading(days, half_life).sum() * _YEAR_DAYS
        features = self._features | {"nearby_crashes": nearby_crashes(sites, counts)} if names else {}
        models = {name: [Prior(name, features, counts, sites.size, self._options)] for name in names}
        models |= {"blend": [one for (one,) in models.values()]} if len(models) > 1 else {}
        priors = {name: np.exp(np.mean([one.log_mean for one in own], axis=0)) for name, own in models.items()}
        return {
            name: Estimate(Belief.shrunk(counts, one).adding_to(a_year), one / one.sum() * a_year, models.get(name, ()))
            for name, one in {"site_history": _by_kind(counts, sites.size, sites.is_junction), **priors}.items()
        }

    def severity(self, days: Sequence[date]) -> Array:
        """The mean weight of a site's crashes, leaning on that of its kind: one death is mostly chance."""
        sites, rows = self.sites, self._crashes[self._crashes["day"].isin(days)]
        weights = rows["severity"].map(self._options.severity_weights.model_dump()).astype(float).dropna()
        if weights.empty:
            return np.ones(len(sites))
        sums = [np.bincount(rows["site"][weights.index], one, len(sites)) for one in (weights, None)]
        kinds = 2 * sites.most(pd.factorize(sites.network.links["road_class"])[0] + 1) + sites.is_junction
        usual = np.full(len(sites), weights.mean())
        for group in (kinds, np.arange(len(sites))):
            total, count = (np.bincount(group, one)[group] for one in sums)
            usual = (total + _SEVERITY_PRIOR * usual) / (count + _SEVERITY_PRIOR)
        return usual


def _fading(days: Sequence[date], half_life: float) -> Array:
    return np.asarray(0.5 ** (np.array([(days[-1] - day).days for day in days]) / (half_life * _YEAR_DAYS)))


def _by_kind(counts: Array, size: Array, kinds: Array) -> Array:
    """What each would have at its kind's rate by size. A kind starts with one crash at the city's."""
    kind = pd.factorize(kinds)[0]
    rates = (np.bincount(kind, counts) + 1) / (np.bincount(kind, size) + size.sum() / counts.sum())
    return np.asarray(size * rates[kind])
