"""Runs that are killed, doubled or starved of disk, with an analyst querying throughout.

A benchmark runs more of them.
"""

import random
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import duckdb

from tests.towns import ARTERIAL, LEARNED, arterial


def day_sums(folder):
    """A checksum of each stored file's rows as the warehouse shows them, by table and day."""
    with duckdb.connect((folder / "warehouse.duckdb").resolve(), read_only=True) as db:
        stored = db.execute(
            "SELECT view_name FROM duckdb_views() WHERE NOT internal AND sql LIKE '%read_parquet%'"
        ).fetchall()
        dated = {
            name
            for (name,) in db.execute("SELECT table_name FROM duckdb_columns() WHERE column_name = 'day'").fetchall()
        }
        queries = [
            f"SELECT '{name}', day::VARCHAR, sum(hash(t)) FROM {name} AS t GROUP BY ALL"
            for (name,) in stored
            if name in dated - LEARNED
        ]
        orphans = (
            "SELECT 'orphans', '', count(*) FROM (SELECT trip_id FROM link_traversals EXCEPT SELECT trip_id FROM trips)"
        )
        return set(db.execute(" UNION ALL ".join([*queries, orphans])).fetchall())


@contextmanager
def analyst(folder, right_sums):
    """Fails on any error, and on any day of any table that is not wholly one of its right versions."""
    stop, seen, wrong = threading.Event(), [], []

    def ask():
        while not stop.wait(0.4):
            try:
                wrong.extend(day_sums(folder) - right_sums)
            except duckdb.Error as error:
                wrong.append(error)
            seen.append(True)

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield seen
    finally:
        stop.set()
        thread.join()
    assert (wrong, len(seen) > 0) == ([], True)


def begun(reference, folder, days):
    """A twin of `reference` with the first day built, and the files of the rest waiting."""
    town = reference.twin(folder)
    town.put_days(days[0]).build()
    return town.put_days(*days)


def start_run(folder):
    return subprocess.Popen([*ARTERIAL, "run", folder], stdout=subprocess.DEVNULL)


def kill_at_a_write(folder, seed, most_writes):
    """SIGKILL just after a seeded number of changes to the lake, so that kills land in the work and not in start-up."""
    chance = random.Random(seed)
    writes, run, last = chance.randint(1, most_writes), start_run(folder), None
    while writes > 0 and run.poll() is None:
        with suppress(FileNotFoundError):
            now = [
                path.stat().st_mtime_ns
                for part in ("data/*", "records/*", "catalogues")
                for path in folder.glob(f".arterial/{part}")
            ]
            writes, last = writes - (last is not None and now != last), now
        time.sleep(0.003)
    time.sleep(chance.uniform(0, 0.02))
    run.kill()
    return run.wait() < 0


@contextmanager
def small_disk(folder, megabytes):
    """The folder as a file system of its own, or None where this user may not mount one."""
    folder.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder], capture_output=True
    ).returncode:
        yield None
        return
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def run_with_room(folder, free_bytes):
    ballast = folder.parent / "ballast"
    ballast.write_bytes(bytes(max(shutil.disk_usage(folder).free - free_bytes, 0)))
    try:
        return arterial("run", folder)
    finally:
        ballast.unlink()
