"""What OpenStreetMap's tags say about driving a way. Line layers borrow the rules for limits and lanes."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from arterial.city.units import UNITS

Tags = Mapping[str, str]
Side = Literal["forward", "backward"]

MAIN_ROADS = ("motorway", "trunk", "primary", "secondary", "tertiary")
ROAD_CLASSES = frozenset(
    {*MAIN_ROADS, *(f"{road}_link" for road in MAIN_ROADS)}
    | {"unclassified", "residential", "living_street", "service", "road"}
)
# Closed to cars unless a tag of their own opens them.
CLOSED_CLASSES = frozenset({"pedestrian", "track", "busway"})
BLOCKING_BARRIERS = ("bollard", "block", "jersey_barrier", "cycle_barrier", "chain", "bus_trap", "sump_buster")

_CAR_KEYS = ("motorcar", "motor_vehicle", "vehicle", "access")  # the most specific tag wins
_OPEN = {"yes", "permissive", "designated", "official"}
_LOCAL = {"destination", "customers", "delivery"}
_TAXI = {"taxi", "psv"}
_CLOSED = {"no", "private", "agricultural", "forestry", "emergency", "military", "permit", "bus"} | _TAXI

_KMH_PER_UNIT = dict.fromkeys(("", "kmh", "kph"), 1.0) | {name: unit.size for name, unit in UNITS.items()}
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)\s*(km/h|kmh|kph|mph|knots|)")
_ZONE = re.compile(r"([a-z]{2})(?:-\w+)?:(?:zone:?)?(\d+)")
# Limits that a country's law sets for a kind of road. A code that is not here gives no limit, not a guess.
_IMPLIED_KMH = {
    **dict.fromkeys((f"{c}:urban" for c in "at be ch cz de dk fi fr gr hu it nl no pl pt ro se sk ua".split()), 50.0),  # noqa: SIM905
    **dict.fromkeys(("ru:urban", "by:urban"), 60.0),
    **dict.fromkeys(("ch:rural", "dk:rural", "fi:rural", "fr:rural", "nl:rural", "no:rural"), 80.0),
    **dict.fromkeys((f"{c}:rural" for c in ("cz", "es", "hu", "it", "pl", "pt", "ro", "ru", "ua")), 90.0),
    **dict.fromkeys(("at:rural", "de:rural"), 100.0),
    **dict.fromkeys(("ch:motorway", "es:motorway", "pt:motorway"), 120.0),
    **dict.fromkeys(("at:motorway", "cz:motorway", "fr:motorway", "it:motorway", "ro:motorway"), 130.0),
    **dict.fromkeys(("walk", "de:living_street"), 7.0),
    "ru:motorway": 110.0,
    "gb:nsl_single": 96.6,
    "gb:nsl_dual": 112.7,
    "gb:motorway": 112.7,
}


class Direction(NamedTuple):
    """One direction of a way. `access` is None where it may not be driven."""

    road_class: str
    speed_limit_kmh: float | None
    lanes: int | None
    name: str | None
    access: str | None
    is_bridge: bool


def directions(tags: Tags) -> tuple[Direction, Direction] | None:
    """The way as drawn and against it, or None if neither may be driven."""
    highway = tags["highway"]
    if tags.get("area") == "yes" or tags.get("service") == "emergency_access":
        return None
    oneway = tags.get("oneway:motorcar") or tags.get("oneway:motor_vehicle") or tags.get("oneway")
    if oneway is None and (tags.get("junction") in ("roundabout", "circular") or highway == "motorway"):
        oneway = "yes"
    closed = "backward" if oneway in ("yes", "true", "1") else "forward" if oneway in ("-1", "reverse") else None

    def direction(side: Side) -> Direction:
        allowed = access(tags, side, open_by_default=highway in ROAD_CLASSES)
        if side == closed and allowed:
            allowed = "taxi" if (tags.get("oneway:taxi") or tags.get("oneway:psv")) == "no" else None
        total = lane_count(tags.get("lanes"))
        lanes = lane_count(tags.get(f"lanes:{side}")) or (total and (total if closed else max(total // 2, 1)))
        limit = speed_limit_kmh(tags.get(f"maxspeed:{side}") or tags.get("maxspeed"))
        return Direction(
            highway, limit, lanes, tags.get("name") or tags.get("ref"), allowed, is_bridge(tags.get("bridge"))
        )

    forward, backward = direction("forward"), direction("backward")
    return (forward, backward) if forward.access or backward.access else None


def access(tags: Tags, side: Side = "forward", *, open_by_default: bool) -> str | None:
    """Who may drive here: `public`, `destination`, `taxi` (closed to other cars), or None."""
    # A bare access=yes on a pedestrian street or a bollard speaks to those who could pass anyway.
    keys = _CAR_KEYS if open_by_default else _CAR_KEYS[:2]
    stated = next((value for key in keys if (value := tags.get(f"{key}:{side}") or tags.get(key))), "")
    values = {value.strip() for value in stated.split(";")}
    if values & _OPEN:
        return "public"
    if values & _LOCAL:
        return "destination"
    if open_by_default and not values & _CLOSED:
        return "public"
    return "taxi" if values & _TAXI or (tags.get("taxi") or tags.get("psv")) in _OPEN else None


@lru_cache(maxsize=4096)
def speed_limit_kmh(text: str | None) -> float | None:
    """The limit that `maxspeed` states. Of several, the lowest; None for `none`, `signals` and the unknown."""
    limits = []
    for value in re.split(r"[;|]", (text or "").lower()):
        if number := _NUMBER.fullmatch(value.strip()):
            limits.append(float(number[1]) * _KMH_PER_UNIT[number[2]])
        elif zone := _ZONE.fullmatch(value.strip()):
            limits.append(float(zone[2]) * _KMH_PER_UNIT["mph" if zone[1] in ("gb", "uk", "us") else ""])
        elif value.strip() in _IMPLIED_KMH:
            limits.append(_IMPLIED_KMH[value.strip()])
    return min((round(limit, 1) for limit in limits if 0 < limit <= 300), default=None)


def is_bridge(text: str | None) -> bool:
    """Any value but a denial names a kind of bridge."""
    return (text or "no").lower() not in ("no", "n", "false", "f", "0", "否")


@lru_cache(maxsize=4096)
def lane_count(text: str | None) -> int | None:
    """The number of lanes. Of several, the lowest."""
    counts = [int(float(number)) for number in re.findall(r"\d+(?:\.\d+)?", text or "")]
    return min((count for count in counts if 0 < count < 30), default=None)
