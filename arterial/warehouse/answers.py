"""A query's answer, for a terminal or a spreadsheet."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import duckdb

from arterial.city.settings import City
from arterial.errors import LakeError, SettingsError
from arterial.lake.catalogue import open_warehouse
from arterial.lake.sql import identifier, literal

_ROWS_SHOWN = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def asking(city: City) -> Iterator[duckdb.DuckDBPyConnection]:
    """The warehouse, for a query that a user wrote."""
    with open_warehouse(city) as db:
        try:
            yield db
        except duckdb.IOException as error:
            raise LakeError(f"{error}\nIf that is one of Arterial's own files, `arterial run` remakes it.") from None
        except duckdb.Error as error:
            raise SettingsError(str(error)) from None


def print_answer(city: City, query: str, *, as_csv: bool) -> None:
    with asking(city) as db:
        answer = db.sql(query)
        if answer is not None:
            write_csv(answer, sys.stdout.buffer) if as_csv else answer.show(max_rows=_ROWS_SHOWN)


def write_csv(rows: duckdb.DuckDBPyRelation, file: IO[bytes]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. A number, even as text, does not."""
    starts, cells = ", ".join(map(literal, _FORMULA_STARTS)), []
    for number, (name, kind) in enumerate(zip(rows.columns, rows.types, strict=True), 1):
        cell, text = f"#{number}", f"#{number}::VARCHAR"
        if kind.id in ("varchar", "enum"):
            is_formula = f"left({text}, 1) IN ({starts}) AND NOT regexp_full_match({text}, '[-+]?[0-9.]+')"
            cell = f"if({is_formula}, '''' || {text}, {text})"
        cells.append(f"{cell} AS " + identifier(f"'{name}" if name.startswith(_FORMULA_STARTS) else name))
    with tempfile.TemporaryDirectory() as scratch:
        rows.project(", ".join(cells)).to_csv(f"{scratch}/rows.csv", header=True)
        with Path(scratch, "rows.csv").open("rb") as written:
            shutil.copyfileobj(written, file)
