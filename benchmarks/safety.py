"""Icing, crash risk and driving with the default settings, by the protocols in docs/benchmarks.md."""

import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from arterial.city.models import Icing
from arterial.city.settings import load_city
from arterial.features.road_weather import RoadWeather
from arterial.lake.builder import Builder
from arterial.lake.sql import Sql
from arterial.safety.cases import Cases
from arterial.safety.icing_forecasts import cases_between
from arterial.safety.icing_training import lessons_of, wintry_days
from arterial.safety.svm import Svm, tune
from arterial.safety.warners import Odds
from assets.lineage import city_lineage
from assets.safety import icing_model
from benchmarks import data
from benchmarks.measure import arterial
from tests.driving import noisy_drive, precision_and_recall
from tests.towns import MONDAY, Town

# The protocol's rows: those whose hour before the origin has a state and every input.
_WARNINGS = """
    WITH states AS (
        SELECT station_id, slot, unnest(['ice', 'slippery']) AS hazard,
            air_temp_c + dew_point_c + road_temp_c + wind_speed_ms + precipitation_mm IS NOT NULL AS is_whole,
            unnest([surface_state IN ('ice', 'frost'), surface_state IN ('ice', 'frost', 'snow', 'slush')]) AS holds
        FROM weather WHERE surface_state IS NOT NULL
    ), rows AS (
        SELECT f.*, later.holds AS came, earlier.holds AS was
        FROM icing_forecasts AS f JOIN states AS later USING (station_id, slot, hazard) JOIN states AS earlier
            ON (earlier.station_id, earlier.hazard, earlier.slot) = (f.station_id, f.hazard, issued_at - to_hours(1))
        WHERE is_backtest AND earlier.is_whole AND hours_ahead IN (1, 3, 6)
    )
    SELECT hazard, hours_ahead, count(*) AS rows, avg(came::INT) AS share,
        avg(came::INT) FILTER (is_warning) AS precision, avg(is_warning::INT) FILTER (came) AS recall,
        2 * sum(came AND is_warning) / (sum(came) + sum(is_warning)) AS f1,
        2 * sum(came AND was) / (sum(came) + sum(was)) AS persistence_f1,
        avg(pow(probability - came::INT, 2)) AS brier, avg((came <> was)::INT) AS persistence_brier,
        var_pop(came::INT) AS base_rate_brier
    FROM rows GROUP BY ALL ORDER BY ALL
"""
_SCORES = "PIVOT (FROM evaluations WHERE split = 'test' AND {}) ON metric USING first(value) GROUP BY scenario, model"


def by_protocol(name, folder, test_from):
    with (data.example(name, folder) / "city.toml").open("a") as settings:
        settings.write(f"\n[evaluation]\ntest_from = {test_from}\n")
    return folder


def show(folder, *queries):
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as db:
        for query in queries:
            print(db.sql(query).df().round(4).to_string(), flush=True)


def lithuania(folder):
    print(f"Lithuania by the protocol: {arterial('run', folder)}")
    scenarios = "task = 'icing' AND regexp_matches(scenario, 'same hour|^\\w+: all')"
    show(folder, _WARNINGS, f"FROM ({_SCORES.format(scenarios)}) ORDER BY ALL", "FROM icing_reliability")


def icing_cases(folder):
    """Those to learn from, and those of the test period's own hours."""
    builder = Builder(city := load_city(folder), city_lineage(city))
    weather = RoadWeather(city, builder._fingerprint(icing_model, None)[1], Sql(duckdb.connect(), builder.lake))
    first = city.evaluation.test_from
    start, end = (weather.calendar.start_of(day) for day in (first, weather.days.index[-1]))
    test = cases_between(weather, start + 3600, end + 86_400, first_ahead=0)
    test = Cases.joined([one.rows((one.ahead == 0) & np.isfinite(one.truth["ice"])) for one in test])
    return lessons_of(weather, wintry_days(weather, first), start, Icing()), test


def searches(lessons, test):
    """Each tries 100 pairs of C and gamma, on the same three folds."""
    now, rows = lessons.rows(lessons.ahead == 0), []
    for hazard in ("ice", "slippery"):
        for search, seed in ((search, seed) for search in ("grid", "swarm", "genetic") for seed in range(3)):
            started, tuned = time.perf_counter(), tune(now, hazard, Icing(search=search, search_fits=100, seed=seed))
            took, scores = time.perf_counter() - started, Svm.fit(now, hazard, tuned, seed).score(test)
            labels = {"hazard": hazard, "search": search, "seconds": took, **tuned._asdict()}
            rows.append(labels | {"test": average_precision_score(test.truth[hazard], scores)})
    found = pd.DataFrame(rows).groupby(["hazard", "search"])[["tried", "seconds", "score", "test"]]
    print(found.agg(["mean", "min", "max"]).round(3).to_string(), flush=True)


def unseen_stations(lessons, test):
    """With no sensor, at stations that the model never learned from; and with no sensor anywhere near."""
    lessons, test = lessons.without_sensor(), test.without_sensor()
    for label, barred in (
        ("unseen stations", ()),
        ("and no neighbour's surface", ("near_ice", "near_slip", "near_dry")),
    ):
        scores = np.empty(len(test))
        for fold in range(4):
            own = lessons.rows(lessons.station % 4 != fold)
            for name in [name for name in own.columns if name.startswith(barred)]:
                del own.columns[name]
            held = test.station % 4 == fold
            scores[held] = Odds.fit(own, "slippery", Icing()).score(test.rows(held))
        print(
            f"Slippery, same hour, {label}: {average_precision_score(test.truth['slippery'], scores):.3f}", flush=True
        )


def porto_alegre(folder):
    print(f"Porto Alegre by the protocol: {arterial('run', folder)}")
    show(folder, _SCORES.format("task = 'crash_risk'"), "FROM crash_weather")


def planted(folder):
    """Simulated, and through the pipeline, with seeds that nothing was tuned on."""
    cases = [(noise, False) for noise in (0.5, 1, 2, 3)] + [(noise, True) for noise in (3, 10)]
    for number, (noise_m, has_telemetry) in enumerate(cases):
        fixes, truth = noisy_drive(1000, 1000 + number, noise_m, has_telemetry=has_telemetry)
        town = Town(folder / str(number)).using('[[gps]]\npath = "a.csv"', roads=False, a_csv=fixes)
        town.build(until="driving_events")
        since = f"epoch(TIMESTAMPTZ '{MONDAY} 08:00')"
        query = f"SELECT kind, epoch(started_at) - {since}, epoch(ended_at) - {since} FROM driving_events"
        found = pd.DataFrame(town.sql(f"{query} WHERE kind <> 'long_spell'"), columns=truth.columns)
        scores = "precision {:.1%}, recall {:.1%}".format(*precision_and_recall(found, truth))
        print(f"{noise_m} m of noise{', with speed and heading' * has_telemetry}: {scores} of {len(truth)}", flush=True)


def kubicka(folder):
    folder.mkdir()
    tracks = f"path = '{data.DATA}/kubicka-2015/*/gps.csv.gz'\ncolumns.vehicle_id.file_name = 'track-(\\d+)'"
    (folder / "city.toml").write_text(f'name = "Kubicka"\ntimezone = "UTC"\n[[gps]]\n{tracks}\nmax_silence_hours = 0')
    print(f"Kubicka's tracks: {arterial('run', folder, '--until', 'driving_events')}")
    rates = (
        "sum(event_count) AS events, sum(measurable_km) AS km, 100 * events / km AS per_100km, sum(driven_km) AS of_km"
    )
    show(folder, f"SELECT kind, {rates} FROM driving_rates GROUP BY kind ORDER BY kind")


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for city in ("lithuania", "porto-alegre"):
            print(f"{city}, from files to the report: {arterial('run', data.example(city, scratch / city))}")
        lithuania(winter := by_protocol("lithuania", scratch / "winter", "2022-01-01"))
        searches(*(cases := icing_cases(winter)))
        unseen_stations(*cases)
        porto_alegre(by_protocol("porto-alegre", scratch / "crashes", "2016-01-01"))
        planted(scratch / "planted")
        kubicka(scratch / "kubicka")
