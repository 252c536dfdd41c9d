"""Two Celery workers, Redis and PostgreSQL, started by the script that users get."""

import os
import signal
from pathlib import Path

from tests.conftest import program
from tests.servers import ROOT, processes_with, running_ui, wait_for

DAYS = [f"2024-01-{day}" for day in range(10, 22)]


def test_a_backfill_spreads_over_the_workers_and_survives_the_loss_of_one(town, tmp_path):
    program("redis-server")
    program(str(next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), "initdb")))
    town.put_days(*DAYS).build(days=[])
    town.settle(more="[schedule]\nwatch = false" + (ROOT / "examples/cluster/cluster.toml").read_text())
    with running_ui(town.folder, cluster=True) as ui:
        ui.backfill(ui.days())
        wait_for(lambda: ["one"] in ui.workers(), every_s=0.2)
        os.kill(max(processes_with("--name\0one", town.folder)), signal.SIGKILL)  # the process that runs the task
        wait_for(lambda: [run["status"] for run in ui.runs()] == ["SUCCESS"] * 5, every_s=2)
        workers = ui.workers()
    assert {name for names in workers for name in names} == {"one", "two"}
    assert max(map(len, workers)) == 2
    alone = town.twin(tmp_path / "alone").put_days(*DAYS)
    alone.build()
    assert town.settle().computed() == {(name, None) for name in ("free_flow_speeds", "calendar_days", "taxi_demand")}
    assert town.tables() == alone.tables()
