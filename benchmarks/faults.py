"""The long form of the fault tests: 50 kills, a disk that fills at many points, and a whole worker lost."""

import os
import signal
import tempfile
import time
from pathlib import Path

from tests import faults
from tests.servers import ROOT, processes_with, running_ui, wait_for
from tests.towns import Town, arterial

_DAYS = [f"2024-01-{day}" for day in range(10, 16)]
_KILLS = 50


def kills(scratch, reference, sums):
    """A run that outlives its moment does not count, and the next kill goes to a new town."""
    seed, count, town_count = 0, 0, 0
    while count < _KILLS:
        town, town_count = faults.begun(reference, scratch / f"killed-{seed}", _DAYS), town_count + 1
        with faults.analyst(town.folder, sums):
            while count < _KILLS and faults.kill_at_a_write(town.folder, seed := seed + 1, 16):
                count += 1
            assert arterial("run", town.folder).returncode == 0
        assert town.tables() == reference.tables()
    print(f"{count} kills over {town_count} towns: no wrong result seen, and each ended in the undisturbed tables")


def full_disks(scratch, reference, sums):
    with faults.small_disk(scratch / "disk", 80) as disk:
        if not disk:
            print("Full disk: not run, because this user may not mount a file system")
            return
        town = faults.begun(reference, disk / "town", _DAYS)
        with faults.analyst(town.folder, sums):
            results = [
                faults.run_with_room(town.folder, room * 1000)
                for room in (0, 20, 100, 300, 600, 1000, 1500, 2000, 3000)
            ]
            assert arterial("run", town.folder).returncode == 0
        assert town.tables() == reference.tables()
        assert not any("Traceback" in result.stderr for result in results), [result.stderr for result in results]
        print(
            f"{sum(result.returncode for result in results)} runs stopped by a full disk, and the next finished the job"
        )


def lost_worker(scratch, reference):
    town = reference.twin(scratch / "cluster").put_days(*_DAYS)
    town.build(days=[])
    town.settle(more="[schedule]\nwatch = false" + (ROOT / "examples/cluster/cluster.toml").read_text())
    with running_ui(town.folder, cluster=True) as ui:
        ui.backfill(ui.days())
        wait_for(lambda: ["one"] in ui.workers(), every_s=0.2)
        for process in processes_with("--name\0one", town.folder):
            os.kill(process, signal.SIGKILL)
        start = time.perf_counter()
        wait_for(lambda: {run["status"] for run in ui.runs()} == {"SUCCESS"}, 400, 2)
        print(
            f"A worker killed outright: the backfill ended {time.perf_counter() - start:.0f} s later, on {ui.workers()}"
        )
    assert {state.step.name for state in town.settle().build() if state.was_computed} == {"free_flow_speeds"}
    assert town.tables() == reference.tables()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        reference = Town(Path(scratch) / "undisturbed")
        reference.put_days(_DAYS[0]).build()
        sums = faults.day_sums(reference.folder)
        reference.put_days(*_DAYS).build()
        sums |= faults.day_sums(reference.folder)
        full_disks(Path(scratch), reference, sums)
        kills(Path(scratch), reference, sums)
        lost_worker(Path(scratch), reference)
