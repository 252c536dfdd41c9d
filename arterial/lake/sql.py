"""Queries over stored files and Arrow tables, in an in-memory DuckDB that no analyst has open."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from arterial.lake.store import Lake, Stored

ROWS_A_CHUNK = 1_000_000


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def scan(paths: Iterable[Path]) -> str:
    """SQL that reads exactly these files, even under a folder named like a pattern or like `key=value`."""
    exact = (literal("".join(f"[{c}]" if c in "[*?" else c for c in str(path))) for path in paths)
    return f"read_parquet([{', '.join(exact)}], hive_partitioning = false)"


@lru_cache(maxsize=4)
def day_marks(stored: Stored) -> list[str]:
    """For each day in a table, the day and a digest of its rows."""
    with closing(duckdb.connect()) as db:
        rows = db.sql(f"SELECT day || '-' || sum(hash(rows)) FROM (FROM {scan(stored.paths)}) AS rows GROUP BY day")
        return [mark for (mark,) in rows.fetchall()]


class Sql:
    """Of a query's keyword arguments, tables become views of that name, and other values fill in `$name`."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, lake: Lake) -> None:
        self._connection = connection
        # Sorts beyond the limit go to disk, so memory does not grow with the size of a day.
        spill = lake.root / f"spill-{secrets.token_hex(8)}"
        settings = {
            "TimeZone": "UTC",
            "memory_limit": "1GB",
            "temp_directory": str(spill),
            "enable_external_file_cache": "false",
            "parquet_metadata_cache": "true",
        }
        connection.execute("; ".join(f"SET GLOBAL {name} = {literal(value)}" for name, value in settings.items()))

    def table(self, query: str, /, **named: Any) -> pa.Table:
        with self._running(query, named) as result:
            return result.to_arrow_table()

    def rows(self, query: str, /, **named: Any) -> list[dict[str, Any]]:
        return list(self.table(query, **named).to_pylist())

    def chunks(self, query: str, /, **named: Any) -> Iterator[pa.Table]:
        with self._running(query, named) as result:
            for batch in result.to_arrow_reader(ROWS_A_CHUNK):
                yield pa.Table.from_batches([batch])

    @contextmanager
    def _running(self, query: str, named: dict[str, Any]) -> Iterator[duckdb.DuckDBPyRelation]:
        values = {}
        with self._connection.cursor() as cursor:
            for name, value in named.items():
                if isinstance(value, Stored) and value.paths:
                    cursor.execute(f"CREATE TEMP VIEW {name} AS FROM {scan(value.paths)}")
                elif isinstance(value, Stored | pa.Table):
                    cursor.register(name, value.read() if isinstance(value, Stored) else value)
                else:
                    values[name] = value
            yield cursor.sql(query, params=values)


def whole_groups(chunks: Iterable[pa.Table], keys: Sequence[str]) -> Iterator[pa.Table]:
    """Cut sorted chunks anew, so that rows with the same value in the first of `keys` that they fill stay together."""
    held = None
    for chunk in chunks:
        if held is not None:
            group, following = (pc.coalesce(*rows.select(keys).columns) for rows in (held, chunk[:1]))
            cut = pc.index(group, following[0]).as_py() if group[-1] == following[0] else -1
            cut = len(held) if cut < 0 else cut
            if cut:
                yield held[:cut]
            chunk = pa.concat_tables([held[cut:], chunk]).combine_chunks()
        held = chunk
    if held is not None:
        yield held
