"""Removing what has been replaced, once nobody can still be reading it."""

import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import duckdb

from arterial.city.settings import City
from arterial.lake.analysts import own_objects, stamp
from arterial.lake.catalogue import WAREHOUSE, Manifest, catalogue_folders, read_manifest
from arterial.lake.store import Lake

_JUST_WRITTEN_S = 60  # another run may be about to record it, or an analyst to open it
_ABANDONED_S = 3 * 3600


def tidy(city: City, lake: Lake, raw_files: Iterable[str], *, at_once: bool = False) -> list[str]:
    """An open connection is a snapshot, so a catalogue's files stay for `grace_hours` after it is replaced.

    Returns a notice for each old catalogue that is kept because an analyst has work in it.
    """
    now = time.time()
    grace_s, young_s = (0, 0) if at_once else (city.storage.grace_hours * 3600, _JUST_WRITTEN_S)
    with lake.lock("publish"):
        used, notices = {*raw_files, *lake.recorded_files()}, []
        current = (city.folder / WAREHOUSE).resolve().parent
        folders = catalogue_folders(lake)
        for number, folder in enumerate(folders):
            manifest = read_manifest(folder)
            # One whose publisher was killed replaced nothing.
            successors = (later for later in folders[number + 1 :] if read_manifest(later))
            replaced_s = now - int(next(successors, folders[-1]).name) / 1e9
            if manifest and (folder == current or replaced_s < grace_s):
                used.update(manifest.files)
            if folder == current or (manifest and folder > current):
                continue
            if manifest and (work := _analysts_work(folder / WAREHOUSE, manifest)):
                notices.append(
                    f"The warehouse has moved on without {', '.join(work)}, made through a connection that was open "
                    f"then. Copy it from {folder / WAREHOUSE}, and delete that file."
                )
            elif not (manifest and _is_open_to_write(folder / WAREHOUSE)):
                if not manifest or replaced_s >= grace_s:
                    shutil.rmtree(folder, ignore_errors=True)
                elif replaced_s >= young_s:  # whoever has it open does not need its name
                    (folder / WAREHOUSE).unlink(missing_ok=True)

        for path in lake.root.glob("data/*/*.parquet"):
            if path.relative_to(lake.root).as_posix() not in used:
                _remove(path, now - young_s)
    matchers = sorted(lake.root.glob("cache/matcher-*"), key=lambda path: path.stat().st_mtime)
    for path in (*lake.root.glob("data/*/.*.draft"), *lake.root.glob("spill-*"), *matchers[:-1]):
        _remove(path, now if at_once else now - _ABANDONED_S)
    return notices


def _remove(path: Path, if_before: float) -> None:
    with suppress(FileNotFoundError):
        if path.stat().st_mtime <= if_before:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _analysts_work(catalogue: Path, manifest: Manifest) -> list[str]:
    if not catalogue.exists() or (stamp(catalogue) == manifest.stamp and not manifest.has_analysts_work):
        return []
    try:
        return own_objects(catalogue, manifest.kinds)
    except duckdb.Error:
        return ["what an analyst wrote to it"]


def _is_open_to_write(catalogue: Path) -> bool:
    try:
        if catalogue.exists():
            duckdb.connect(catalogue, read_only=True).close()
    except duckdb.Error:
        return True
    return False
