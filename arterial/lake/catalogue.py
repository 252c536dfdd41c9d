"""Publishing: `warehouse.duckdb` is a link to a small catalogue of commented views over explicit lists of files.

A DuckDB file admits one writer and no reader beside it, so a catalogue is never changed. A new one is built in a folder
of its own and the link is swapped; an open connection goes on seeing the old one, whole.
"""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from arterial.city.settings import City
from arterial.errors import LakeError
from arterial.lake.lineage import Lineage
from arterial.lake.sql import literal, scan
from arterial.lake.store import DataFile, Lake, digest, flush
from arterial.tables.accounts import HELD_BACK
from arterial.tables.declaration import Table

WAREHOUSE = "warehouse.duckdb"
MANIFEST = "manifest.json"


class Contents(NamedTuple):
    """`version` is the same wherever the city's folder lies."""

    files: dict[str, list[DataFile]]
    held_back: list[dict[str, object]]
    version: str


class Manifest(BaseModel):
    """Kept beside a catalogue, so that it need not be opened."""

    version: str
    lake: Path
    files: list[str]
    names: list[str]
    written_ns: int


def describe(city: City, lake: Lake, lineage: Lineage) -> Contents:
    """What the warehouse would hold if it were published now."""
    files = defaultdict(list)
    held_back: list[dict[str, object]] = []
    for step in lineage.steps:
        if step.outputs:
            for day, record in lake.records(step.name).items():
                for name, file in record.files.items():
                    files[name].append(file)
                if record.failure:
                    held_back.append({"asset": step.name, "day": day, "reason": record.failure.check.message})
    paths = sorted(file.path for listed in files.values() for file in listed)
    return Contents(files, held_back, digest(paths, held_back, lineage.tables, _macros(city)))


def publish(city: City, lake: Lake, lineage: Lineage) -> Path:
    """Point the warehouse at everything stored, unless it does already. Returns the catalogue's own path."""
    link = city.folder / WAREHOUSE
    with lake.lock("publish"):
        contents, current = describe(city, lake, lineage), link.resolve()
        manifest = read_manifest(current.parent)
        if manifest and current.exists() and (manifest.version, manifest.lake) == (contents.version, lake.root):
            return current
        if lost := [file.path for listed in contents.files.values() for file in listed if not lake.holds(file)]:
            raise LakeError(
                f"{lake.root / lost[0]} is missing or damaged. Run `arterial run` with no range to remake it."
            )

        path = lake.root / "catalogues" / str(time.time_ns()) / WAREHOUSE
        path.parent.mkdir(parents=True)
        manifest = Manifest(
            version=contents.version,
            lake=lake.root,
            files=[file.path for listed in contents.files.values() for file in listed],
            names=_write(path, city, lake, lineage, contents),
            written_ns=path.stat().st_mtime_ns,
        )
        path.with_name(MANIFEST).write_text(manifest.model_dump_json())
        flush(path)
        if link.exists() and not link.is_symlink():  # a copy of the folder has turned the link into a file
            _set_aside(link, lake)
        draft = path.with_name("link")
        draft.symlink_to(path.relative_to(city.folder))
        draft.replace(link)
        return path


def read_manifest(folder: Path) -> Manifest | None:
    with suppress(FileNotFoundError, ValidationError):
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    return None


def open_warehouse(city: City, path: Path | None = None) -> duckdb.DuckDBPyConnection:
    """A read-only connection that shows times in the city's zone."""
    path = (path or city.folder / WAREHOUSE).resolve()
    manifest = read_manifest(path.parent)
    if not path.exists():
        raise LakeError(f"{city.folder} has no warehouse yet. Make it with `arterial run`.")
    if not manifest or manifest.lake != Lake(city.folder).root:
        raise LakeError(f"{city.folder} was moved or copied. One `arterial run` points its warehouse here.")
    try:
        connection = duckdb.connect(path, read_only=True)
    except duckdb.IOException as error:
        raise LakeError(
            f"{city.folder / WAREHOUSE} cannot be opened. If another program has it open for writing, have that "
            f"program connect read-only. ({error})"
        ) from error
    return connection.execute(f"SET TimeZone = {literal(city.timezone)}")


def _set_aside(file: Path, lake: Lake) -> None:
    folder = lake.root / "catalogues" / f"{time.time_ns()}"
    folder.mkdir()
    os.link(file, folder / WAREHOUSE)


def _macros(city: City) -> dict[str, tuple[str, str]]:
    """By signature: the definition, and its comment."""
    return {
        "local_time(instant)": (f"timezone({literal(city.timezone)}, instant)", "An instant on the city's clock."),
        "slot_of(instant, minutes)": (
            "to_timestamp(floor(epoch(instant)) - floor(epoch(local_time(instant)))::BIGINT % (60 * minutes))",
            "The start of the local slot of that many minutes, up to 60, in which an instant lies.",
        ),
    }


def _write(path: Path, city: City, lake: Lake, lineage: Lineage, contents: Contents) -> list[str]:
    """Returns the names of all that it created."""
    tables = sorted([*lineage.tables.values(), HELD_BACK], key=lambda table: table.query is not None)
    names = [table.name for table in tables]
    with duckdb.connect() as db:
        # In the oldest storage format, so that analysts on DuckDB 1.x can open it.
        db.execute(f"ATTACH {literal(path)} AS warehouse (STORAGE_VERSION 'v1.0.0'); USE warehouse; BEGIN")
        for signature, (definition, comment) in _macros(city).items():
            names.append(signature.partition("(")[0])
            db.execute(f"CREATE MACRO {signature} AS {definition}; COMMENT ON MACRO {names[-1]} IS {literal(comment)}")
        for table in tables:
            # Before 1.5, DuckDB reads a file's geometry as another type, and then refuses a view of it.
            kind = "TABLE" if any(column.type == "GEOMETRY" for column in table.columns) else "VIEW"
            query = _query(table, lake, contents, path.parent)
            db.execute(f"CREATE {kind} {table.name} AS {query}; {comments(table, kind)}")
        db.execute("COMMIT; USE memory; DETACH warehouse")
    return names


def comments(table: Table, kind: str) -> str:
    on_columns = (f'COMMENT ON COLUMN {table.name}."{c.name}" IS {literal(c.description)}' for c in table.columns)
    return "; ".join([f"COMMENT ON {kind} {table.name} IS {literal(table.description)}", *on_columns])


def _query(table: Table, lake: Lake, contents: Contents, folder: Path) -> str:
    """A table with no stored files gets one beside the catalogue, so that its columns have their types."""
    if table.query:
        return table.query
    paths = [lake.root / file.path for file in contents.files.get(table.name, ())]
    if not paths:
        paths = [folder / f"{table.name}.parquet"]
        pq.write_table(pa.Table.from_pylist(contents.held_back if table is HELD_BACK else [], table.schema), paths[0])
    return f"SELECT {'DISTINCT' * table.repeats_daily} * FROM {scan(paths)}"
