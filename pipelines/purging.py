"""The last part of forgetting, which any run finishes: no result and no old file may still hold the rows."""

import json
from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path

from arterial.city.settings import City
from arterial.lake.builder import Builder
from arterial.lake.catalogue import publish
from arterial.lake.store import Lake, replacing
from arterial.lake.tidying import tidy
from arterial.sources.index import stored_raw_files
from assets.lineage import city_lineage

_REACH = range(-2, 3)  # days whose results may hold something of a day's rows


def note_purge(lake: Lake, days: Iterable[date]) -> None:
    near = {*_noted(lake), *(day + timedelta(offset) for day in days for offset in _REACH)}
    with replacing(_note(lake)) as draft:
        draft.write_text(json.dumps(sorted(map(str, near))))


def finish_purge(city: City) -> None:
    """A day that could not be redone would keep its last good version, and the rows in it. So it is withdrawn."""
    builder = Builder(city, city_lineage(city))
    lake, steps = builder.lake, builder.lineage.steps
    if days := _noted(lake):
        for state in [builder.state(step, day) for step in steps if step.is_daily for day in days]:
            if state.status != "fresh":
                lake.withdraw(state.step.name, state.day)
        for step in steps:
            if step.writes and Builder(city, builder.lineage).state(step).status != "fresh":
                (city.folder / step.writes).unlink(missing_ok=True)
        publish(city, lake, builder.lineage)
        tidy(city, lake, stored_raw_files(lake), at_once=True)
        _note(lake).unlink()


def _note(lake: Lake) -> Path:
    return lake.root / "purge.json"


def _noted(lake: Lake) -> list[date]:
    return [*map(date.fromisoformat, json.loads(_note(lake).read_text()))] if _note(lake).exists() else []
