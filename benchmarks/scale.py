"""Ten times San Francisco, as ten times the days and as one huge day, and an analyst's queries on each."""

import tempfile
from pathlib import Path

import duckdb

from benchmarks import data
from benchmarks.measure import arterial, python, timed

_MIDNIGHT = 1211007600  # of 17 May 2008
_SHAPES = {
    "as it is": (1, "cab AS vehicle_id, time"),
    "250 days": (10, "cab AS vehicle_id, time + {copy} * 25 * 86400 AS time"),
    "one day": (
        10,
        f"cab * 1000 + (time - {_MIDNIGHT}) // 86400 * 10 + {{copy}} AS vehicle_id, {_MIDNIGHT} + (time - "
        f"{_MIDNIGHT}) % 86400 AS time",
    ),
}
_QUERIES = {
    "one link's week": (
        "FROM observed_speeds WHERE link_id = $link AND slot >= '2008-05-17 07:00Z' AND slot < '2008-05-24 07:00Z'"
    ),
    "one day's city speed": "SELECT sum(driven_m) / sum(driven_s) * 3.6 FROM observed_speeds WHERE day = '2008-05-17'",
    "one day's city index": "FROM congestion_by_day WHERE day = '2008-05-17' AND kind = 'city'",
}


def write_files(shape, gps):
    copies, columns = _SHAPES[shape]
    with duckdb.connect() as db:
        data.san_francisco_fixes(db)
        for copy in range(copies):
            db.execute(
                f"COPY (SELECT {columns.format(copy=copy)}, lon, lat, occupied FROM fixes) TO '{gps}/{copy}.csv.gz'"
            )


def main():
    for shape in _SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            city = data.san_francisco_with_files(Path(scratch) / "city").parent
            python("-c", f"from {__name__} import write_files; write_files({shape!r}, {str(city / 'gps')!r})")
            print(f"{shape}: {arterial('run', city, '--until', 'observed_speeds')}")
            arterial("run", city, "--until", "free_flow_speeds")
            with duckdb.connect(city / "warehouse.duckdb", read_only=True) as db:
                (link,) = db.execute("SELECT mode(link_id) FROM observed_speeds WHERE day = '2008-05-17'").fetchone()
            for name, query in _QUERIES.items():
                with duckdb.connect(city / "warehouse.duckdb", read_only=True) as db:
                    print(
                        f"  {name}, on a new connection: {timed(db.sql(query.replace('$link', repr(link))).fetchall)}"
                    )
