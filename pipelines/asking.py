"""What `arterial similar` and `arterial eta` read and print."""

import json
from pathlib import Path
from typing import Any

from arterial.errors import SettingsError
from arterial.warehouse.routes import Routes


def route_of(trip: str | None, links: str | None, via: list[str] | None) -> dict[str, Any]:
    try:
        points = [[float(number) for number in point.split(",")] for point in via] if via else None
    except ValueError:
        raise SettingsError("Write each --via as LON,LAT, as in --via 24.94,60.17.") from None
    return {"trip_id": trip, "link_ids": [one.strip() for one in links.split(",")] if links else None, "via": points}


def print_similar(folder: Path, route: dict[str, Any], count: int, *, as_json: bool) -> None:
    found = Routes(folder).similar(**route, count=count).astype({"day": str})
    print(found.to_json(orient="records") if as_json else found.to_string(index=False))


def print_travel_time(folder: Path, route: dict[str, Any], at: str, *, as_json: bool) -> None:
    found = Routes(folder).travel_time(**route, at=at)
    minutes, low, high = (f"{seconds / 60:.1f}" for seconds in found[:3])
    words = (
        f"{minutes} minutes for {found.length_m / 1000:.1f} km. "
        f"Four trips in five take {low} to {high} ({found.model_id})."
    )
    print(json.dumps(found._asdict()) if as_json else words)
