"""Whole cities with their models: the examples, and Aarhus copied until it has 20,000 links."""

import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks import data
from benchmarks.measure import arterial, python, timed

_SCORES = """
    SELECT task, model, round(value, 3) FROM evaluations
    WHERE split = 'test' AND scenario = 'all' AND metric = 'mae' AND (is_champion OR model = 'profile') ORDER BY ALL
"""
_COVERAGE = """
    SELECT task, round(min(value), 3), round(max(value), 3) FROM evaluations
    WHERE split = 'test' AND metric = 'coverage' GROUP BY 1 ORDER BY 1
"""
# Each copy lies further east, and has another week's traffic.
_COPIES = """
    COPY (
        SELECT copy || '-' || REPORT_ID AS site_id, TIMESTAMP::TIMESTAMP - to_days(7 * (copy % 8)::INT) AS time,
            avgSpeed AS speed_kmh, vehicleCount AS vehicle_count
        FROM '{folder}/speeds-*.parquet', range({count}) AS copies(copy)
        WHERE vehicleCount > 0 AND time >= '2014-08-04' AND time < '2014-08-08 12:00'
    ) TO '{city}/speeds.parquet';
    COPY (
        SELECT copy || '-' || REPORT_ID AS site_id, POINT_1_LNG + copy / 3 AS lon, POINT_1_LAT AS lat,
            POINT_2_LNG + copy / 3 AS end_lon, POINT_2_LAT AS end_lat, DISTANCE_IN_METERS AS length_m
        FROM '{folder}/trafficMetaData.csv', range({count}) AS copies(copy)
    ) TO '{city}/sites.csv'
"""
_SETTINGS = """name = "Copies of Aarhus"\ntimezone = "UTC"
[[detectors]]\npath = "speeds.parquet"\nsites = "sites.csv"\nmax_silence_hours = 0"""


def example(name, scratch):
    city = data.example(name, Path(scratch) / name)
    print(f"{name}, from files to the report: {arterial('run', city)}")
    with duckdb.connect(city / "warehouse.duckdb", read_only=True) as db:
        print(f"  monitored links: {db.execute('SELECT count(*) FROM monitored_links').fetchone()[0]}")
        print(
            f"  test MAE: {db.execute(_SCORES).fetchall()}\n  coverage by scenario: {db.execute(_COVERAGE).fetchall()}"
        )


def copies(count, scratch):
    (city := Path(scratch) / f"copies-{count}").mkdir(parents=True)
    (city / "city.toml").write_text(_SETTINGS)
    duckdb.connect().execute("SET enable_progress_bar = false").execute(
        _COPIES.format(folder=data.DATA / "aarhus-bluetooth", city=city, count=count)
    )
    print(f"{count} copies of Aarhus, from files to the report: {arterial('run', city)}")
    print(f"  {python('-m', __name__, 'forecast', city).output.strip()}")


def forecast(folder):
    """From the stored speeds to the rows of one forecast. The second time, only the data is read anew."""
    from arterial.city.settings import load_city
    from arterial.features import speeds
    from arterial.forecast.issuing import live_rows
    from arterial.lake.builder import Builder
    from assets.lineage import city_lineage
    from assets.models import speed_forecasts

    builder = Builder(city := load_city(folder), city_lineage(city))
    tables, rows = builder._fingerprint(speed_forecasts, None)[1], []

    def issue():
        speeds._readings.cache_clear()
        rows[:] = live_rows(builder.tools["models"].load(tables["forecast_model"]), speeds.Speeds(city, tables))

    first, again = timed(issue), timed(issue)
    links = len(rows[0]["link_id"].unique())
    print(f"one forecast for {links:,} links: {again}; with the model and torch to load first: {first}")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("los-angeles", "aarhus", "san-francisco"):
            example(name, scratch)
        for count in (5, 52):
            copies(count, scratch)


if __name__ == "__main__":
    forecast(sys.argv[2])
