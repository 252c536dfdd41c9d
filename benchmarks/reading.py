"""Large CSV files into clean tables, against DuckDB's bare conversion of the same file to Parquet."""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks import data
from benchmarks.measure import arterial, python
from tests.towns import grid, places, write_lines

SIZE, BLOCK_M, SPEED_MS = 30, 200, 8
HEAD = 'name = "x"\ntimezone = "Europe/Copenhagen"\n'


def bare(path):
    query = f"SET enable_progress_bar = false; COPY (FROM '{path}') TO '{path.with_suffix('.parquet')}'"
    return min(
        (python("-c", f"import duckdb; duckdb.execute({query!r})") for _ in range(2)), key=lambda cost: cost.wall_s
    )


def detectors(city, copies=8):
    """Aarhus's rows for that many times its sites, in order of time."""
    city.mkdir()
    duckdb.execute(
        f"""SET enable_progress_bar = false; COPY (
            SELECT REPORT_ID + 1000000 * range AS site_id, TIMESTAMP AS time, avgSpeed AS speed_kmh,
                vehicleCount AS vehicle_count
            FROM '{data.DATA}/aarhus-bluetooth/speeds-*.parquet', range({copies}) ORDER BY time, site_id
        ) TO '{city}/rows.csv'"""
    )
    (city / "city.toml").write_text(f'{HEAD}[[detectors]]\npath = "rows.csv"\nmax_silence_hours = 0\n')
    return city


def plate_reads(city, vehicle_count=1_000_000, reads_each=10):
    """One simulated day: a camera at every junction of a grid, and vehicles that go east or north at each."""
    city.mkdir()
    random = np.random.default_rng(0)
    write_lines(city / "roads.geojson", {f"{n}": line for n, line in enumerate(grid(SIZE).values())})
    places(**{f"C{x * SIZE + y}": (x * BLOCK_M, y * BLOCK_M) for x in range(SIZE) for y in range(SIZE)}).to_csv(
        city / "cameras.csv", index=False
    )
    shape = (vehicle_count, reads_each)
    start = random.integers(0, SIZE - reads_each, (2, vehicle_count, 1))
    camera = start[0] * SIZE + start[1] + np.cumsum(random.choice([1, SIZE], shape), axis=1)
    step_s = BLOCK_M / SPEED_MS + random.exponential(10, shape) + 900 * (random.random(shape) < 0.03)
    second = (random.uniform(0, 80_000, (vehicle_count, 1)) + np.cumsum(step_s, axis=1)).astype(int).ravel()
    order = np.argsort(second, kind="stable")
    rows = {
        "camera_id": pa.array([f"C{n}" for n in range(SIZE**2)]).take(camera.ravel()[order]),
        "time": np.datetime64("2024-01-15", "s") + second[order],
        "plate": pa.array([f"京A{n:06X}" for n in range(vehicle_count)]).take(order // reads_each),
    }
    csv.write_csv(pa.table(rows), city / "rows.csv", csv.WriteOptions(quoting_style="none"))
    roads = '[roads]\npath = "roads.geojson"\ndirection = "both"\n'
    (city / "city.toml").write_text(
        f'{HEAD}{roads}[[plate_reads]]\npath = "rows.csv"\nsites = "cameras.csv"\nmax_silence_hours = 0\n'
    )
    return city


def against(cost, floor):
    """Not memory: by now this process is large, and a child's peak starts from its parent's."""
    return f"{cost.wall_s:.1f} s, {cost.wall_s / floor.wall_s:.1f} times DuckDB's {floor.wall_s:.2f} s"


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("aarhus", "sydney"):
            city = data.example(name, Path(scratch) / name)
            # `cities` and `demand` time their models.
            until = "--until", {"aarhus": "observed_speeds", "sydney": "station_demand"}[name]
            print(f"{name}: check {arterial('check', city)}; run {arterial('run', city, *until)}")
        city = detectors(Path(scratch) / "detectors")
        print(
            "57 million detector rows:",
            against(arterial("run", city, "--until", "detector_readings"), bare(city / "rows.csv")),
        )

        arterial("run", plate_reads(Path(scratch) / "warm-up", 1000), "--until", "camera_passages")
        city = plate_reads(Path(scratch) / "plates")
        floor = bare(city / "rows.csv")
        print("10 million plate reads, cleaned:", against(arterial("run", city, "--until", "plate_reads"), floor))
        arterial("run", city, "--until", "camera_pairs")
        print("  then paired:", against(arterial("run", city, "--until", "camera_passages"), floor))
        print("  then speeds:", against(arterial("run", city, "--until", "observed_speeds"), floor))
