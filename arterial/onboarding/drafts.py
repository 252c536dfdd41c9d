"""A section of `city.toml` in the making, and its text."""

import json
import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

ASK = "TO DO:"
_REMARKS = {
    "max_silence_hours": " # an archive; remove this line to be told when a live feed stops",
    "encoding": " # a guess",
}


@dataclass
class Draft:
    """`questions` are lines that the user must choose from, with what to go by. They are written as comments."""

    source: str
    options: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)
    questions: list[tuple[str, str]] = field(default_factory=list)
    place: tuple[float, float] | None = None  # somewhere in it, to tell the time zone by
    timezone: str | None = None
    has_places: bool = False
    found: set[str] = field(default_factory=set)  # the source's columns that it has
    is_recent: bool = False
    interval_minutes: int = 0  # between its times, if the sample shows one
    ids: set[str] = field(default_factory=set)  # of its sites, to find their file by
    sites: Draft | None = None

    def same_as(self, other: Draft) -> bool:
        """But for its encoding, which a file that is all ASCII does not show."""
        fits = len({self.options.get("encoding"), other.options.get("encoding")} - {None}) < 2
        return fits and (self.source, self.columns, self.found) == (other.source, other.columns, other.found)

    def merge(self, other: Draft) -> None:
        self.options |= other.options
        self.ids |= other.ids
        self.is_recent |= other.is_recent
        self.interval_minutes = math.gcd(self.interval_minutes, other.interval_minutes)
        self.place = self.place or other.place
        self.questions = list((dict(other.questions) | dict(self.questions)).items())

    def at(self, path: str) -> Draft:
        return replace(self, options=self.options | {"path": path}, questions=[*self.questions])

    @property
    def is_timeless(self) -> bool:
        return self.source in (
            "roads",
            "districts",
            "road_rules",
            "land_use",
            "rasters",
            "gtfs",
            "crashes",
            "text_labels",
        )

    def text(self, within: str = "") -> str:
        name = f"{within}.sites" if within else self.source
        lines = [f"[{name}]" if within or name in ("roads", "districts") else f"[[{name}]]"]
        lines += [
            f"{key} = {toml(self.options[key])}{_REMARKS.get(key, '')}"
            for key in sorted(self.options, key=lambda key: key != "path")
        ]
        for advice, line in self.questions:
            lines += [f"# {ASK} {advice}", *(f"# {one}" for one in line.splitlines())]
        if self.columns:
            lines += [f"\n[{name}.columns]", *(f"{key} = {toml(value)}" for key, value in self.columns.items())]
        return "\n".join([*lines, *(["", self.sites.text(name)] if self.sites else [])])


def toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (
            f"{key if re.fullmatch(r'[A-Za-z0-9_]+', key) else toml(key)} = {toml(one)}" for key, one in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
