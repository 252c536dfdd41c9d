"""Tables, views and macros that an analyst has created in the warehouse, which a new catalogue must not lose."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from arterial.lake.sql import literal

_OBJECTS = """
    FROM (
        SELECT database_name, schema_name, type_name AS name FROM duckdb_types() WHERE NOT internal
        UNION ALL SELECT database_name, schema_name, table_name FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, function_name FROM duckdb_functions() WHERE NOT internal
        UNION ALL SELECT database_name, schema_name, view_name FROM duckdb_views() WHERE NOT internal
    ) WHERE database_name = 'warehouse'
"""
_EDITED = """
    SELECT DISTINCT t.table_name FROM duckdb_tables() AS t JOIN duckdb_columns() AS c USING (database_oid, table_oid)
    WHERE t.database_name = 'warehouse' AND t.schema_name = 'main' AND c.comment IS NULL
"""


def stamp(catalogue: Path) -> tuple[int, int]:
    """Changes when anything is written to it."""
    log = _log(catalogue)
    return catalogue.stat().st_mtime_ns, log.stat().st_size if log.exists() else 0


def own_objects(catalogue: Path, published: Collection[str]) -> list[str]:
    """The names of what Arterial did not put there."""
    with duckdb.connect() as db, tempfile.TemporaryDirectory(dir=catalogue.parent) as scratch:
        copy_with_log(catalogue, Path(scratch) / catalogue.name)
        with attached(db, Path(scratch) / catalogue.name):
            found, edited = db.execute(_OBJECTS).fetchall(), edited_tables(db, published)
    return sorted(
        {name if schema == "main" else f"{schema}.{name}" for *_, schema, name in found} - set(published) | {*edited}
    )


def edited_tables(db: duckdb.DuckDBPyConnection, published: Collection[str]) -> list[str]:
    """Arterial's tables to which an analyst has added a column, known by its having no comment."""
    return [name for (name,) in db.execute(_EDITED).fetchall() if name in published]


def copy_with_log(catalogue: Path, copy: Path) -> None:
    """An analyst may have it open, and so locked, with their latest work in its write-ahead log."""
    shutil.copyfile(catalogue, copy)
    if _log(catalogue).exists():
        shutil.copyfile(_log(catalogue), _log(copy))


@contextmanager
def attached(db: duckdb.DuckDBPyConnection, catalogue: Path) -> Iterator[None]:
    """A new file gets the oldest storage format, so that analysts on DuckDB 1.x can open it."""
    options = "" if catalogue.exists() else "(STORAGE_VERSION 'v1.0.0')"
    db.execute(f"ATTACH {literal(catalogue)} AS warehouse {options}; USE warehouse")
    yield
    db.execute("CHECKPOINT warehouse; USE memory; DETACH warehouse")


def _log(catalogue: Path) -> Path:
    return catalogue.with_name(f"{catalogue.name}.wal")
