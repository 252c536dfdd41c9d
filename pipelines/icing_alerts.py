"""Telling the city's webhook of each new icing warning, once."""

import json
import time

from arterial.city.settings import City
from arterial.lake.catalogue import open_warehouse
from arterial.lake.store import Lake, replacing
from pipelines.alerts import alert

_WARNINGS = """
    SELECT hazard, hazard || '/' || station_id AS key, coalesce(name, station_id) AS name,
        strftime(min(slot), '%a %H:%M') AS clock, max(probability) AS chance, bool_or(method = 'rule') AS is_rule,
        epoch(min(slot)) AS starts, epoch(max(slot)) + 3600 AS ends
    FROM icing_forecasts JOIN weather_stations USING (station_id)
    WHERE NOT is_backtest AND is_warning AND epoch(slot) + 3600 > $now
    GROUP BY hazard, station_id, name ORDER BY hazard, starts, name
"""


def alert_icing(city: City) -> list[str]:
    """A warning is new unless one that was told lasts until it starts. Hours that are over are never told."""
    if not (city.schedule.webhook and city.weather):
        return []
    log, now = Lake(city.folder).root / "warnings.json", time.time()
    told = json.loads(log.read_text()) if log.exists() else {}
    with open_warehouse(city) as db:
        rows = db.execute(_WARNINGS, {"now": now}).df()
    rows["words"] = [
        f"{row.name} from {row.clock} ({'by rule' if row.is_rule else f'{row.chance:.0%}'})"
        for row in rows.itertuples()
    ]
    new = rows[~(rows["key"].map(told).astype(float) >= rows["starts"])]
    lines = [f"{hazard.capitalize()}: {'; '.join(own)}." for hazard, own in new.groupby("hazard")["words"]]
    if not (notices := alert(city, "icing_warning", lines)):
        ends = {key: max(end, told.get(key, 0)) for key, end in zip(rows["key"], rows["ends"], strict=True)}
        with replacing(log) as draft:
            draft.write_text(json.dumps(told | ends))
    return notices
