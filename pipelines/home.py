"""Where Dagster keeps a city's history, which the command line and the UI share."""

import json
import os
import re
from importlib.util import find_spec
from pathlib import Path

import dagster as dg

from arterial.city.settings import City, expand
from arterial.errors import LakeError, SettingsError
from arterial.lake.store import Lake, replacing

CITY_VARIABLE = "ARTERIAL_CITY"
_STORAGE_VARIABLE = "ARTERIAL_STORAGE_URL"


def shipped(name: str) -> Path:
    """A wheel has the YAML files inside this package, and a checkout has them beside it."""
    inside = Path(__file__).with_name(name)
    return inside if inside.exists() else inside.parents[1] / name


def require_cluster_extra() -> None:
    if not (find_spec("dagster_celery") and find_spec("dagster_postgres")):
        raise SettingsError('[cluster] needs an extra. In the checkout, run `pip install ".[cluster]"`.')


def dagster_home(city: City) -> Path:
    """The shipped dagster.yaml, plus where to store things.

    A cluster's password goes to the environment, not the file.
    """
    home = Lake(city.folder).root / "dagster"
    log = {"module": "resources.history", "class": "EventLog", "config": {"base_dir": str(home / "history" / "runs")}}
    more: dict[str, object] = {"event_log_storage": log}
    if city.cluster:
        require_cluster_extra()
        # SQLAlchemy's default driver is not the one that Dagster installs.
        os.environ[_STORAGE_VARIABLE] = re.sub("^postgres(ql)?:", "postgresql+psycopg2:", expand(city.cluster.storage))
        more = {
            "storage": {"postgres": {"postgres_url": {"env": _STORAGE_VARIABLE}}},
            "concurrency": {"runs": {"max_concurrent_runs": city.cluster.max_runs}},
        }
    added = (f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in more.items())
    settings, file = "".join([shipped("dagster.yaml").read_text(), *added]), home / "dagster.yaml"
    if not file.exists() or file.read_text("utf-8") != settings:
        with replacing(file) as draft:
            draft.write_text(settings, "utf-8")
    return home


def open_history(city: City) -> dg.DagsterInstance:
    home = dagster_home(city)
    try:
        return dg.DagsterInstance.from_config(str(home))
    except Exception as error:  # of SQLite, of PostgreSQL or of Dagster
        remedy = "Check `storage` in [cluster]." if city.cluster else f"Delete {home}: it holds no data, only history."
        cause = str(error.__cause__ or error).splitlines()[0]
        raise LakeError(f"Dagster's history cannot be opened ({cause}). {remedy}") from error
