"""Where Dagster keeps a city's history, which the command line and the UI share."""

import json
from pathlib import Path

from arterial.city.settings import City
from arterial.lake.store import Lake, replacing

CITY_VARIABLE = "ARTERIAL_CITY"


def shipped(name: str) -> Path:
    """A wheel has the YAML files inside this package, and a checkout has them beside it."""
    inside = Path(__file__).with_name(name)
    return inside if inside.exists() else inside.parents[1] / name


def dagster_home(city: City) -> Path:
    home = Lake(city.folder).root / "dagster"
    storage = {
        "module": "resources.history",
        "class": "EventLog",
        "config": {"base_dir": str(home / "history" / "runs")},
    }
    settings = f"{shipped('dagster.yaml').read_text()}\nevent_log_storage: {json.dumps(storage, ensure_ascii=False)}\n"
    file = home / "dagster.yaml"
    if not file.exists() or file.read_text("utf-8") != settings:
        with replacing(file) as draft:
            draft.write_text(settings, "utf-8")
    return home
