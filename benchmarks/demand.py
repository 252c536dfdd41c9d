"""Demand with the default settings, by the protocols in docs/benchmarks.md."""

import tempfile
import time
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from unittest.mock import patch

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.city.models import Demand
from arterial.city.settings import load_city
from arterial.demand.issuing import forecasts
from arterial.demand.task import Demanding
from arterial.demand.training import ladder_rows
from arterial.evaluation import contest
from arterial.features.boardings import Boardings
from arterial.features.panel import Readings
from arterial.features.stored import instants_of
from arterial.lake.builder import Builder
from arterial.lake.sql import Sql
from assets.features import station_features
from assets.lineage import city_lineage
from benchmarks import data, panels
from benchmarks.measure import arterial

TEST_FROM = date(2024, 4, 1)  # the last 13 weeks
_PROTOCOL = (
    "trip_origin_date::DATE BETWEEN '2023-01-02' AND '2024-06-30' "
    "AND NOT (mode_name = 'Light rail' AND ti_region IN ('Parramatta', 'North Sydney')) AND "
)
_SCORES = """
    SELECT mode, count(DISTINCT (mode, station_id)) AS stations, count(*) AS values,
        avg(abs(true_count - boardings)) AS mae,
        avg((true_count BETWEEN low AND high)::INT) AS covered,
        avg((true_count BETWEEN low AND high)::INT) FILTER (boardings > 0) AS covered_above_0,
        sum(mean_boardings) / sum(true_count) AS total
    FROM rows GROUP BY ROLLUP (mode) ORDER BY mode
"""
# Poisson counts around a working day's two peaks, at stations whose sizes differ a hundredfold.
_LARGE = """
    COPY (
        SELECT ['bus', 'rail', 'ferry'][1 + (station >= 1800)::INT + (station >= 1980)::INT] AS mode,
            's' || station AS station_id, time,
            greatest(round(mean + sqrt(12 * mean) * (random() - 0.5)), 0) AS boardings
        FROM (
            SELECT *, pow(100, station % 97 / 97) * if(isodow(time) > 5, 0.5, 1) * (1 + 0.1 * sin(dayofyear(time) * 7))
                * (0.05 + exp(-pow(hour(time) - 8, 2) / 4) + exp(-pow(hour(time) - 17, 2) / 6)) AS mean
            FROM range(2000) AS stations(station), range('2023-01-01'::TIMESTAMP, '2024-01-01', '1 hour') AS hours(time)
        )
    ) TO '{city}/counts.parquet'
"""


def sydney_city(folder):
    settings = data.example("sydney", folder) / "city.toml"
    text = settings.read_text().replace('where = "', 'where = "' + _PROTOCOL)
    settings.write_text(f"{text}\n[evaluation]\ntest_from = {TEST_FROM}\n")
    return folder


def sydney_panel(folder):
    builder = Builder(city := load_city(folder), city_lineage(city))
    tables = builder._fingerprint(station_features, None)[1]
    return Boardings(city, tables, Sql(duckdb.connect(), builder.lake)).to_learn_from()


def sydney(folder):
    """Through the command, and scored from the warehouse."""
    print(f"Sydney by the protocol: {arterial('run', sydney_city(folder))}")
    joined = """SELECT f.*, d.boardings AS true_count FROM demand_forecasts AS f
        JOIN station_demand AS d USING (mode, station_id, slot) WHERE is_backtest"""
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as db:
        for minutes in (60, 360, 1440):
            print(
                f"{minutes} minutes ahead",
                db.sql(f"WITH rows AS ({joined} AND minutes_ahead = {minutes}) {_SCORES}").df(),
                sep="\n",
            )
        tested = "FROM evaluations WHERE split = 'test' AND metric = 'mae' AND scenario LIKE '%next%'"
        print(db.sql(f"PIVOT ({tested}) ON scenario USING first(value) GROUP BY model").df())
        _print_ladder(db.table("demand_ladder").df())


def _print_ladder(rows):
    errors = rows.groupby(["rung", "mode"], sort=False)["mae"].agg(
        lambda own: f"{own.mean():.1f} ({own.min():.1f}-{own.max():.1f})"
    )
    print(errors.unstack(sort=False), flush=True)


def _scored(label, panel, test_from, step_count, wanted=None, options=None):
    """The champion's forecasts from every origin whose steps all lie in the data."""
    started, task = time.perf_counter(), Demanding()
    result = contest.Contest(task, panel, task.split(panel, test_from), options or Demand()).run()
    days = sorted(panel.days)
    instants, values = panel.calendar.clock(days).instants, panel.span(days).values
    origins = instants[instants >= test_from][: 1 - step_count or None]
    rows = pa.concat_tables(forecasts(result.tested, panel, origins, wanted, step_count))
    series = rows["series"].to_numpy()
    rows = rows.to_pandas().assign(
        mode=panel.attributes["mode"][series],
        station_id=series,
        true_count=values[np.searchsorted(instants, instants_of(rows["slot"])), series],
    )
    print(f"{label}: {result.champion.name} won, in {time.perf_counter() - started:.0f} s")
    print(duckdb.from_df(rows.dropna()).query("rows", _SCORES).df(), flush=True)
    return result


def new_york():
    panel, is_scored = panels.jonas()
    result = _scored("JONAS-NYC", panel, panel.end - 4800 // 5 * 1800, 8, is_scored)
    scores = pd.DataFrame(result.scores).query(
        "split == 'test' and metric == 'mae' and scenario.str.contains('next|6 h')"
    )
    print(scores.pivot(index="model", columns="scenario", values="value"))


def transfer(folder):
    """Ferries keep their last two training weeks. Alone they are too few for a model, so that limit is lifted."""
    whole = sydney_panel(folder)
    is_ferry, first, test_from = (
        whole.attributes["mode"] == "Ferry",
        TEST_FROM - timedelta(14),
        whole.calendar.start_of(TEST_FROM),
    )
    left = whole.feeds["alightings"]
    is_early = (left.known_at <= whole.calendar.start_of(first))[:, None] & is_ferry
    left = left._replace(values=np.where(is_early, np.nan, left.values))
    days = {day: one.without(is_ferry & (day < first)) for day, one in whole.days.items()}
    _scored("with transfer", replace(whole, days=days, feeds={"alightings": left}), test_from, 1, is_ferry)
    alone = replace(
        whole,
        ids=list(np.array(whole.ids)[is_ferry]),
        days={day: Readings(*(part[:, is_ferry] for part in one)) for day, one in days.items() if day >= first},
        attributes={name: values[is_ferry] for name, values in whole.attributes.items()},
        feeds={"alightings": left._replace(values=left.values[:, is_ferry])},
    )
    _scored("alone, as a run would", alone, test_from, 1)
    with patch.object(contest, "MIN_VALUES", 0):
        _scored("alone, with models", alone, test_from, 1)


def plain_ladder(folder):
    """The rungs as the paper has them, on twelve slots of counts alone."""
    panel = sydney_panel(folder)
    rows = ladder_rows(panel, panel.calendar.start_of(TEST_FROM), Demand(), switches="")
    _print_ladder(pa.concat_tables(rows).to_pandas())


def large(folder):
    folder.mkdir()
    settings = 'name = "Large"\ntimezone = "UTC"\n[[ridership]]\npath = "counts.parquet"\nmax_silence_hours = 0'
    (folder / "city.toml").write_text(settings)
    duckdb.connect().execute("SET enable_progress_bar = false").execute(_LARGE.format(city=folder))
    print(f"2,000 simulated stations for a year, from files to the report: {arterial('run', folder)}")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        print(f"Sydney, from files to the report: {arterial('run', data.example('sydney', Path(scratch) / 'example'))}")
        for part in (sydney, transfer, plain_ladder):
            part(Path(scratch) / "sydney")
        new_york()
        large(Path(scratch) / "large")
