"""A query's answer, for a terminal or a spreadsheet."""

import csv
import sys
from typing import IO

import duckdb

from arterial.city.settings import City
from arterial.errors import SettingsError
from arterial.lake.catalogue import open_warehouse

_ROWS_SHOWN = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def print_answer(city: City, query: str, *, as_csv: bool) -> None:
    with open_warehouse(city) as db:
        try:
            answer = db.sql(query)
            if answer is not None:
                write_csv(answer, sys.stdout) if as_csv else answer.show(max_rows=_ROWS_SHOWN)
        except duckdb.Error as error:
            raise SettingsError(str(error)) from None


def write_csv(rows: duckdb.DuckDBPyRelation, file: IO[str]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. A number, even as text, does not."""
    starts = ", ".join(f"chr({ord(start)})" for start in _FORMULA_STARTS)
    cells = []
    for number, kind in enumerate(rows.types, 1):
        text = f"#{number}::VARCHAR"
        is_formula = f"left({text}, 1) IN ({starts}) AND NOT regexp_full_match({text}, '[-+]?[0-9.]+(:r)?')"
        cells.append(f"if({is_formula}, '''' || {text}, {text})" if kind.id in ("varchar", "enum") else text)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(f"'{name}" if name.startswith(_FORMULA_STARTS) else name for name in rows.columns)
    for batch in rows.project(", ".join(cells)).to_arrow_reader(100_000):
        writer.writerows(zip(*(column.to_pylist() for column in batch.columns), strict=True))
