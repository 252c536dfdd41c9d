"""`arterial init`: a `city.toml` from the files in a folder. What the files do not tell is left as a question."""

import glob
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from zoneinfo import available_timezones

import pyarrow as pa

from arterial.city.options import Speeds
from arterial.city.settings import CHINAS_TIME, SETTINGS_FILE
from arterial.errors import SettingsError
from arterial.lake.catalogue import WAREHOUSE
from arterial.onboarding.drafts import ASK, Draft, toml
from arterial.onboarding.formats import draft_format
from arterial.onboarding.names import UNCLEAR, recognise
from arterial.onboarding.peeking import peek_any
from arterial.onboarding.tables import column_settings, draft_table, place_of
from arterial.progress import with_progress
from arterial.sources.declaration import Source
from arterial.sources.reading import values
from arterial.sources.reading.members import ending, is_data

MAX_FILES = 1_000_000
PEEKED_IN_A_FOLDER = 60
_PASSED_BY = (
    ".md",
    ".pdf",
    ".doc",
    ".docx",
    ".html",
    ".toml",
    ".py",
    ".dbf",
    ".shx",
    ".prj",
    ".cpg",
    ".qmd",
    ".xml",
    ".mp4",
    ".npz",
    ".duckdb",
)
_HEAD = f"""# Written by `arterial init` from the files here. Answer each {ASK[:-1]}, then try it with `arterial check`.
# Paths are relative to this file. A column that is not listed under `columns` is read by its own name."""
_DATUM = (
    "say which coordinates it has: receivers and OpenStreetMap give wgs84; Amap, Tencent and Didi gcj02; Baidu bd09.",
    "\n".join(f'datum = "{name}"' for name in ("wgs84", "gcj02", "bd09")),
)


class Written(NamedTuple):
    text: str
    drafts: list[Draft]
    unknown: list[str]


def draft_settings(folder: Path, sources: Mapping[str, Source]) -> Written:
    names = _files(folder)
    feeds = {PurePosixPath(name).parent for name in names if name.lower().endswith("stop_times.txt")}
    names = [
        n
        for n in names
        if not (PurePosixPath(n).parent in feeds and n.endswith(".txt") and not n.endswith("stop_times.txt"))
    ]
    groups: list[tuple[Draft, list[str]]] = []
    others: dict[str, tuple[pa.Table | None, dict[str, Any]]] = {}
    looked_at = _spread(names)
    for name in with_progress(looked_at, "Looking at files"):
        found = [draft] if (draft := draft_format(folder / name)) else []
        if not found:
            cells, options = others[name] = peek_any(folder / name)
            found = draft_table(cells, name, sources) if cells else []
            for draft in found:
                draft.options |= options
                others.pop(name, None)
        for draft in found:
            _add(groups, draft, name)

    # An empty or damaged file does not break up a series: it is most likely one of it, and `check` names it.
    readable = [name for name in looked_at if name not in others or others[name][0]]
    unseen = sorted({*names} - {*looked_at})
    drafts = [entry for draft, own in groups for entry in _entries(draft, own, readable, unseen)]
    used = _attach_sites(drafts, others, sources)
    unknown = [
        name
        for name in others
        if name not in used
        and not any(d.source == "gbfs" and name.startswith(d.options["path"]) for d in drafts)
        and not any(_fitting(d.options["path"], [name]) for d in drafts)
    ]
    for single in ("roads", "districts"):
        for extra in [draft for draft in drafts if draft.source == single][1:]:
            drafts.remove(extra)
            unknown.append(extra.options["path"])
    if not any(draft.source != "districts" for draft in drafts):
        seen = f" Not recognised: {', '.join(unknown[:5])}." * bool(unknown)
        raise SettingsError(
            f"No file under {folder} looks like a source.{seen} Write {SETTINGS_FILE} yourself, as in the README."
        )
    return Written(_text(folder, drafts, unknown), drafts, unknown)


def _files(folder: Path) -> list[str]:
    names = []
    for place, folders, files in os.walk(folder):
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and Path(place, name) != folder / "report"
        )
        own = (name for name in sorted(files) if is_data(name) and ending(name) not in _PASSED_BY and name != WAREHOUSE)
        names += [Path(place, name).relative_to(folder).as_posix() for name in own if Path(place, name).is_file()]
        if len(names) > MAX_FILES:
            raise SettingsError(f"{folder} holds over {MAX_FILES:,} files, which is the limit. Name a smaller folder.")
    return names


def _shape(name: str) -> str:
    """Folders that are named by dates are one place."""
    return "/".join(
        "*" if re.fullmatch(r"(\w+=)?[\d_-]+", part) else glob.escape(part) for part in PurePosixPath(name).parent.parts
    )


def _spread(names: list[str]) -> list[str]:
    """Of many files side by side, some from first to last."""
    by_place = defaultdict(list)
    for name in names:
        by_place[_shape(name), ending(name)].append(name)
    chosen = []
    for own in by_place.values():
        kinds = list({re.sub(r"\d+", "", name): name for name in own}.values())
        chosen += [*own[:: -(-len(own) // 5)], own[-1], *kinds[:: -(-len(kinds) // PEEKED_IN_A_FOLDER)]]
    return sorted(set(chosen))


def _add(groups: list[tuple[Draft, list[str]]], draft: Draft, name: str) -> None:
    for known, own in groups:
        is_alike = ending(own[0]) == ending(name) or draft.source == "gbfs"
        is_beside = (_shape(own[0]) == _shape(name) and is_alike) or draft.source == "camera_images"
        if is_beside and known.same_as(draft) and draft.source not in ("roads", "districts"):
            known.merge(draft)
            own.append(name)
            return
    groups.append((draft, [name]))


def _entries(draft: Draft, own: list[str], looked_at: list[str], unseen: list[str]) -> Iterable[Draft]:
    """One pattern, which later files will fit too, if it takes in no other file. Otherwise an entry for each."""
    if not (draft.is_recent or draft.is_timeless):
        draft.options["max_silence_hours"] = 0
    folder, stems = _shape(own[0]), [PurePosixPath(name).name for name in own]
    if (
        draft.source in ("camera_images", "gbfs")
        and "*" not in (shared := os.path.commonpath([_shape(name) for name in own]).removesuffix("/*"))
        and shared
    ):
        paths = [os.path.commonpath([str(PurePosixPath(name).parent) for name in own]) if "*" not in folder else shared]
        draft.options |= {"name": PurePosixPath(shared).name} if draft.source == "gbfs" else {}
    elif draft.source == "gtfs" and own[0].endswith(".txt"):
        paths = [str(PurePosixPath(name).parent) for name in own]
    else:
        start = re.sub(r"\d.*$", "", _shared_start(stems)) if len(own) > 1 else re.sub(r"(19|20)\d\d.*$", "", stems[0])
        end = re.sub(r"^.*?(?=(\.[A-Za-z]\w*)*$)", "", stems[0], count=1)
        patterns = ["/".join(filter(None, (folder, f"{glob.escape(start)}{wild}{end}"))) for wild in ("*", "[0-9]*")]
        exact = [pattern for pattern in patterns if set(own) == _fitting(pattern, looked_at)]
        is_series = (len(own) > 1 or start != stems[0]) and draft.source not in ("roads", "districts")
        paths = exact[:1] if is_series and exact else own
        if is_series and not exact and (more := _fitting(patterns[0], unseen)):
            advice = (
                f"{len(more):,} more files like {toml(patterns[0])} are not listed, because that pattern also takes in "
                "files of another kind. Move those away, and write it as the `path` of one entry."
            )
            first, *rest = (draft.at(path) for path in paths)
            first.questions.append((advice, ""))
            return [first, *rest]
    return [draft.at(path) for path in paths]


def _fitting(pattern: str, names: Iterable[str]) -> set[str]:
    return {name for name in names if fnmatchcase(name, pattern) and name.count("/") == pattern.count("/")}


def _shared_start(names: list[str]) -> str:
    return "".join(letters[0] for letters in takewhile(lambda own: len(set(own)) == 1, zip(*names, strict=False)))


def _attach_sites(
    drafts: list[Draft], others: Mapping[str, tuple[pa.Table | None, dict[str, Any]]], sources: Mapping[str, Source]
) -> set[str]:
    """A file of places belongs to the readings whose ids one of its columns holds."""
    used = set()
    for draft in drafts:
        sites = sources[draft.source].sites if draft.source in sources else None
        fits = []
        for name, (cells, options) in others.items() if sites else ():
            for column, own in zip(cells.column_names, cells.columns, strict=True) if cells and sites else ():
                if shared := len(draft.ids.intersection(values.text(own.combine_chunks()).to_pylist())):
                    rest = [other for other in cells.column_names if other != column] if cells else []
                    found = (
                        {sites.series[0]: (column, None)} | recognise(rest, [c.name for c in sites.columns[1:]])
                        if sites
                        else {}
                    )
                    found = {name: origin for name, origin in found.items() if origin[1] != UNCLEAR}
                    if found.keys() & {"lon", "link_id", "capacity"}:
                        fits.append((shared, column == next(iter(found)), name, found, options, cells))
        if fits:
            *_, name, found, options, cells = max(fits, key=lambda fit: fit[:2])
            draft.sites = Draft("sites", {"path": name} | options, column_settings(found), has_places="lon" in found)
            if cells and {"lon", "lat"} <= {*found}:
                draft.place = place_of(
                    draft.sites,
                    *(cells.column(cells.column_names.index(found[key][0])).combine_chunks() for key in ("lon", "lat")),
                )
            used.add(name)
        if draft.source == "detectors" and (
            graph := next((name for name in others if re.search(r"(?i)adj|邻接", name)), None)
        ):
            draft.options["adjacency"] = graph
            used.add(graph)
    return used


def _timezone(drafts: list[Draft]) -> str | None:
    import tzfpy

    zones = [draft.timezone for draft in drafts] + [tzfpy.get_tz(*draft.place) for draft in drafts if draft.place]
    return next((zone for zone in zones if zone in available_timezones() and not zone.startswith("Etc/")), None)


def _text(folder: Path, drafts: list[Draft], unknown: list[str]) -> str:
    zone = _timezone(drafts)
    lines = [_HEAD, f"name = {toml(folder.name or 'City')}"]
    lines += (
        [f"timezone = {toml(zone)}"]
        if zone
        else [f"# {ASK} no file tells where the city is. Give its time zone.", '# timezone = "Europe/Helsinki"']
    )
    for draft in sorted(drafts, key=lambda draft: (draft.source != "roads", draft.source)):
        for own in filter(None, (draft, draft.sites)):
            own.questions += [_DATUM] * (own.has_places and zone in CHINAS_TIME)
        bare_units = [
            name
            for name in sorted(draft.found)
            if name.endswith(("_kmh", "_c", "_mm", "_ms")) and isinstance(draft.columns.get(name), str)
        ]
        if bare_units and zone and zone.startswith(("America/", "US/", "Europe/London")):
            draft.questions.append(
                (f"if {', '.join(bare_units)} is not metric, give its `unit` below: mph, F or inches.", "")
            )
        lines += ["", draft.text()]
    lines += _slots(drafts)
    if unknown:
        lines += ["", "# Not recognised:", *(f"#   {toml(name)}" for name in unknown[:50])]
    return "\n".join(lines) + "\n"


def _slots(drafts: list[Draft]) -> list[str]:
    """Where all speeds come from detectors, slots shorter than their interval would mostly be empty."""
    of_speeds = [draft for draft in drafts if draft.source in ("gps", "plate_reads", "detectors")]
    if not of_speeds or not all(draft.source == "detectors" and draft.interval_minutes for draft in of_speeds):
        return []
    minutes = math.gcd(60, *(draft.interval_minutes for draft in of_speeds))
    return ["", "[speeds]", f"slot_minutes = {minutes} # as the detectors report"] * (minutes > Speeds().slot_minutes)
