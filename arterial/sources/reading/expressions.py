"""Users' DuckDB expressions over a file's cells."""

from functools import cache

import duckdb
import pyarrow as pa

from arterial.errors import InputError


@cache
def sandbox() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"enable_external_access": False})
    return connection.execute("SET GLOBAL TimeZone = 'UTC'")


def evaluate(cells: pa.Table, expression: str, kind: str | None = None) -> pa.Array:
    """A row on which the expression fails gets NULL: DuckDB's message would show its values, ids included."""
    with sandbox().cursor() as db:
        db.register("file", cells.rename_columns([name or f"column{n}" for n, name in enumerate(cells.column_names)]))
        try:
            parsed = duckdb.SQLExpression(expression)
            result = db.sql(f"SELECT TRY(({parsed}){f'::{kind}' if kind else ''}) FROM file").to_arrow_table()
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise InputError(
                f"the expression {expression!r} cannot be used ({cause}). In a text file every column is text, so "
                "cast numbers, as in speed::DOUBLE > 0."
            ) from None
    if len(result) != len(cells):
        raise InputError(f"the expression {expression!r} must give one value for each row.")
    return result.column(0).combine_chunks()
