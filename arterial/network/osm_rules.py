"""The rules in OpenStreetMap's tags that hold only at some times or for some vehicles, and those on parking."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import osmium

from arterial.network import tags
from arterial.network.model import Network
from arterial.network.restrictions import banned_turns, read_restriction

Found = dict[str, Any]  # columns of `road_rules`, with `when` for the text after the @

_VEHICLES = {
    "access": None,
    "vehicle": None,
    "motor_vehicle": None,
    "motorcar": None,
    "hgv": "hgv",
    "goods": "goods",
    "motorcycle": "motorcycle",
}
_PARKING = {
    **dict.fromkeys(("no", "no_parking", "loading_only", "loading", "fire_lane"), "no_parking"),
    **dict.fromkeys(("no_stopping", "no_standing"), "no_stopping"),
    **dict.fromkeys(("ticket", "fee"), "paid_parking"),
    **dict.fromkeys(("disc", "residents", "customers", "private", "permit", "disabled"), "limited_parking"),
}
_PARKING_KEY = re.compile(
    r"parking:(?:lane:|condition:)?(left|right|both)(?::(restriction|fee|access|maxstay))?(:conditional)?"
)


def osm_rules(path: Path, network: Network) -> Iterator[Found]:
    ways = network.links.groupby(network.links["link_id"].str.replace(r"-\d+(:r)?$", "", regex=True)).indices
    wanted = osmium.FileProcessor(path, osmium.osm.WAY | osmium.osm.RELATION).with_filter(
        osmium.filter.KeyFilter("highway", "restriction", "restriction:conditional")
    )
    for item in wanted:
        if item.is_way() and str(item.id) in ways:
            if any(":" in tag.k or tag.k in _VEHICLES for tag in item.tags):
                for sides, rule in _way_rules(dict(item.tags)):
                    own = network.link_ids[ways[str(item.id)]]
                    yield from (
                        rule | {"link_id": link}
                        for link in own
                        if ("backward" if link.endswith(":r") else "forward") in sides
                    )
        elif item.is_relation():
            yield from _timed_turns(dict(item.tags), [(m.role, m.type, m.ref) for m in item.members], network)


def conditions(text: str) -> Iterator[tuple[str, str]]:
    """Each value and its condition, from `30 @ (Mo-Fr 07:00-09:00; Sa 08:00-10:00); 50 @ wet`."""
    for value, bracketed, bare in re.findall(
        r"([^;@()]+)@\s*(?:\(((?:[^()]|\([^()]*\))*)\)(?=\s*(?:;|$))|([^;]+))", text[:1000]
    ):
        yield value.strip(), (bracketed or bare).strip()


def _way_rules(found: tags.Tags) -> Iterator[tuple[tuple[str, ...], Found]]:
    """Where a conditional tag lifts a standing rule, that is the rule's condition."""
    for key, text in found.items():
        parts = key.split(":")
        sides = tuple({"forward", "backward"}.intersection(parts)) or ("forward", "backward")
        is_timed = parts[-1] == "conditional"
        for value, when in conditions(text) if is_timed else [(text, "")]:
            if key.startswith("oneway:") and is_timed and len(parts) == 2 and value in ("yes", "-1"):
                yield ("backward" if value == "yes" else "forward",), {"kind": "ban", "when": when}
            elif rule := _rule(key, value):
                if "kerb" in rule and not is_timed:
                    intervals = (f"{key}:time_interval", f"parking:condition:{rule['kerb']}:time_interval")
                    is_shared = found.get(f"parking:condition:{rule['kerb']}", value) == value or "maxstay" in key
                    when = found.get(intervals[0]) or found.get(intervals[1], "") * is_shared
                lifted = [
                    other
                    for value, other in conditions(found.get(f"{key}:conditional", ""))
                    if _rule(key, value) != rule
                ]
                yield sides, rule | {"when": when, "unless": " or ".join(lifted)}


def _rule(key: str, value: str) -> Found | None:
    is_timed = key.endswith(":conditional")
    about = [part for part in key.split(":") if part not in ("forward", "backward", "conditional")]
    if parking := _PARKING_KEY.fullmatch(key):
        kinds = {"fee": "paid_parking" * (value == "yes"), "maxstay": "limited_parking" * (value not in ("no", "none"))}
        kind = kinds.get(parking[2], _PARKING.get(value))
        return {"kind": kind, "kerb": parking[1]} if kind else None
    if about[:1] == ["maxspeed"] and (is_timed or len(about) == 2) and all(part in _VEHICLES for part in about[1:]):
        limit = tags.speed_limit_kmh(value)
        return (
            {"kind": "speed_limit", "speed_limit_kmh": limit, "vehicles": _VEHICLES.get(about[-1])} if limit else None
        )
    if len(about) == 1 and about[0] in _VEHICLES and (is_timed or _VEHICLES[about[0]]):
        closed = "closure" if about[0] in ("access", "vehicle") else "ban"
        kind = {"destination": "no_through", "public": None}.get(
            tags.access({"access": value}, open_by_default=True) or "", closed
        )
        return {"kind": kind, "vehicles": _VEHICLES[about[0]]} if kind else None
    return None


def _timed_turns(found: dict[str, str], members: list[tuple[str, str, int]], network: Network) -> Iterator[Found]:
    timed = list(conditions(found.get("restriction:conditional", "")))
    if "restriction" in found and ("hour_on" in found and "hour_off" in found):  # the older spelling
        days = f"{found['day_on']}-{found['day_off']} " if found.keys() >= {"day_on", "day_off"} else ""
        first, last = (hour if ":" in hour else f"{hour}:00" for hour in (found["hour_on"], found["hour_off"]))
        timed.append((found["restriction"], f"{days}{first}-{last}"))
    for kind, when in timed:
        if restriction := read_restriction({"restriction": kind, "except": found.get("except", "")}, members):
            for turn in banned_turns(network.links, [restriction], []):
                yield {"kind": "turn_ban", "link_id": turn[0], "then_link_ids": list(turn[1:]), "when": when}
