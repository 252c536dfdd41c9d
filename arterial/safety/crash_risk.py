"""One training of the crash model: the candidates' test on later crashes, and the ranked tables."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.arrays import Array
from arterial.city.settings import City
from arterial.evaluation import metrics
from arterial.evaluation.board import Board
from arterial.evaluation.metrics import Score
from arterial.evaluation.versions import Versions
from arterial.features.calendar import calendar_of
from arterial.lake.models import ModelStore
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.safety.crash_history import Estimate, History
from arterial.safety.crash_times import Rhythm, covered_days
from arterial.safety.shrinkage import Belief
from arterial.tables.crashes import CRASH_PATTERNS, CRASH_RISK, FACTORS, JUNCTION_RISK
from arterial.tables.declaration import Table
from arterial.tables.models import MODELS

TASK, BASELINES = "crash_risk", ("link_history", "link_history_by_class")
MIN_CRASHES, MIN_SITES, TOP_SHARE = 200, 100, 0.05
_HALF_LIVES, _MIN_HELD_OUT = (np.inf, 3, 1.5), 30


class Choice(NamedTuple):
    """What validation decides."""

    champion: str = "site_history"
    names: Sequence[str] = ()
    half_life: float = np.inf
    drift: float = 0


def train_crash_risk(
    parts: Table, versions: Versions, tables: Mapping[str, Stored | None], city: City, sql: Sql, models: ModelStore
) -> Made:
    """The last quarter of the days tests, and the last third of the rest validates; each is a year at most."""
    crashes, options, fixed = tables["crashes"], city.models.crashes, city.evaluation.test_from
    assert crashes
    history, days = History(tables, city, sql), covered_days(crashes)
    first = fixed or (days[-min(len(days) // 4, 365)] if len(days) >= 4 else date.max)
    known, test = [day for day in days if day < first][-options.history_days :], [day for day in days if day >= first]
    live, count = known if fixed else days[-options.history_days :], len(known) - min(len(known) // 3, 365)
    if len(live) < 2 or not history.counts(live).any():
        needed = "A rate needs crashes on the map, and records of two days or more"
        versions = versions.skipped(TASK, needed + " before `test_from`" * bool(fixed) + ".")
    else:
        choice, reason = (
            Choice(),
            f"A model needs {MIN_CRASHES} crashes, later ones to check it, and {MIN_SITES} sites.",
        )
        taught, checked, tried = known[:count], known[count:], dict[str, Estimate]()
        sizes = history.counts(taught).sum(), history.counts(checked).sum(), len(history.sites)
        if is_learned := all(np.greater_equal(sizes, (MIN_CRASHES, _MIN_HELD_OUT, MIN_SITES))):
            choice, tried = _chosen(history, taught, checked, list(dict.fromkeys(options.candidates)))
            yield from _scores("validation", history, taught, checked, tried, choice)
        if is_tested := history.counts(known).any() and history.counts(test).sum() >= _MIN_HELD_OUT:
            tried = history.estimates(known, choice.half_life, choice.names)
            yield from _scores("test", history, known, test, tried, choice)
        members = [name for name in choice.names if choice.champion in (name, "blend")]
        tried = tried if is_tested and fixed else history.estimates(live, choice.half_life, members)
        edges = {"data_from": live[0], "learned_to": live[-1] + timedelta(1), "data_to": days[-1] + timedelta(1)}
        edges |= ({"validation_from": checked[0]} if is_learned else {}) | ({"test_from": test[0]} if test else {})
        versions = versions.succeeded(
            TASK,
            model=choice.champion,
            members=", ".join(members) if len(members) > 1 else None,
            reason=None if is_learned else f"It is each place's own history, shrunk toward the city's. {reason}",
            series_count=len(history.sites),
            value_count=round(history.counts(live).sum()),
            settings=options.model_dump_json(),
            **{name: calendar_of(city, 60).start_of(day) for name, day in edges.items()},
        )
        yield from _tables(history, live, tried[choice.champion], choice.drift, versions.model_id)
        yield CRASH_PATTERNS, Rhythm(crashes, tables["weather"], live, city, sql).patterns()
    yield MODELS, versions.rows()
    yield from models.rows(parts, versions)


def _chosen(
    history: History, taught: Sequence[date], checked: Sequence[date], names: Sequence[str]
) -> tuple[Choice, dict[str, Estimate]]:
    later, to_links = history.counts(checked), history.sites.shares.T

    def deviance(estimate: Estimate) -> float:
        return _deviance(to_links @ later, to_links @ estimate.belief.mean).value or 0

    half_life = min(_HALF_LIVES, key=lambda one: deviance(history.estimates(taught, one, [])["site_history"]))
    tried = history.estimates(taught, half_life, names)
    champion = min(tried, key=lambda name: deviance(tried[name]))
    return Choice(champion, names, half_life, tried[champion].belief.drift(later)), tried


def _deviance(counts: Array, expected: Array) -> Score:
    """With the total rescaled: it judges where crashes fall, and not how many are reported."""
    return metrics.poisson_deviance(counts, expected * counts.sum() / expected.sum())


def _scores(
    split: str,
    history: History,
    taught: Sequence[date],
    held_out: Sequence[date],
    tried: Mapping[str, Estimate],
    choice: Choice,
) -> Made:
    later, to_links, scores = history.counts(held_out), history.sites.shares.T, {}
    length, counts = history.sites.network.links["length_m"].to_numpy(), to_links @ later
    for name, expected in (history.baselines(taught) | {k: to_links @ v.belief.mean for k, v in tried.items()}).items():
        order = np.argsort(-expected / (length + 1e-9), kind="stable")
        top = order[np.cumsum(length[order]) <= TOP_SHARE * length.sum()]
        caught = Score(float(counts[top].sum() / later.sum()), round(later.sum()))
        scores[name] = {"poisson_deviance": _deviance(counts, expected), "caught_share": caught}
    belief = tried[choice.champion].belief.adding_to(later.sum()).drifted(choice.drift)
    held = belief.held(later)[belief.mean >= 1]
    scores[choice.champion]["coverage"] = Score(float(held.sum() / max(len(held), 1)), len(held))
    return Board(TASK, choice.champion, BASELINES).rows(split, "all", scores)


def _tables(history: History, days: Sequence[date], estimate: Estimate, drift: float, model_id: str) -> Made:
    sites, belief = history.sites, estimate.belief.drifted(drift)
    each = [model.factors(sites.is_junction) for model in estimate.models]
    factors = {source: np.mean([one[source] for one in each], axis=0) for source in (each[0] if each else ())}
    factors["own_crashes"] = np.log(belief.mean / estimate.prior)
    sums = {"weighted_per_year": belief.mean * history.severity(days), "crash_count": history.counts(days)}

    links, to_links = belief.shared(sites.shares), sites.shares.T
    by_link = {name: to_links @ (one * belief.mean) / links.mean for name, one in factors.items()}
    rows = _ranked(links, {name: to_links @ one for name, one in sums.items()}, by_link, slice(None))
    yield CRASH_RISK, pa.Table.from_pandas(rows.assign(link_id=sites.network.link_ids, model_id=model_id))
    lon, lat = sites.network.projection.to_degrees(*sites.places[sites.is_junction].T)
    rows = _ranked(belief, sums, factors, sites.is_junction).assign(lon=lon.round(6), lat=lat.round(6))
    yield JUNCTION_RISK, pa.Table.from_pandas(rows.assign(node=sites.nodes, name=sites.names(), model_id=model_id))


def _ranked(
    belief: Belief, sums: Mapping[str, Array], factors: Mapping[str, Array], own: Array | slice
) -> pd.DataFrame:
    columns = dict(zip(("expected_crashes_per_year", "low", "high"), (belief.mean, *belief.interval()), strict=True))
    columns |= {f"factor_{name}": np.exp(factors.get(name, belief.mean * np.nan)).round(2) for name in FACTORS}
    rows = pd.DataFrame(columns | dict(sums)).loc[own]
    return rows.assign(rank=rows["weighted_per_year"].rank(method="first", ascending=False).astype(int))
