"""A file's columns as a source's: by name, as a constant, from the file's name, or by a DuckDB expression."""

import re
from functools import cache

import duckdb
import pyarrow as pa

from arterial.city.options import ColumnOrigin, Files, column_key
from arterial.errors import InputError
from arterial.sources.declaration import Source
from arterial.sources.reading import values

POLYLINE = "polyline"


def origins(source: Source, options: Files) -> dict[str, ColumnOrigin]:
    """Where each column is to be looked for. A polyline stands in for `lon` and `lat`."""
    found = {}
    for column in source.columns:
        origin = options.columns.get(column.name, ColumnOrigin())
        if origin.name is None and (origin.constant, origin.file_name, origin.sql) == (None, None, None):
            origin = origin.model_copy(update={"name": column.name})
        if not (options.polyline and column.name in ("lon", "lat")):
            found[column.name] = origin
    return found | ({POLYLINE: ColumnOrigin(name=options.polyline.column)} if options.polyline else {})


def pick_columns(cells: pa.Table, source: Source, options: Files, file_name: str) -> dict[str, pa.Array]:
    """The columns that the file has, not yet typed."""
    keys = [column_key(name) for name in cells.column_names]
    needed = {*options.columns, POLYLINE, *(column.name for column in source.columns if column.required)}
    picked, absent = {}, []
    for name, origin in origins(source, options).items():
        if origin.name is None:
            picked[name] = _made(cells, origin, file_name)
        elif keys.count(column_key(origin.name)) > 1:
            raise InputError(f"it has two columns named {origin.name!r}. Rename one.")
        elif column_key(origin.name) in keys:
            picked[name] = cells.column(keys.index(column_key(origin.name))).combine_chunks()
        elif name in needed:
            absent.append(origin.name)
        if name in picked:
            picked[name] = _plain(picked[name], {**dict.fromkeys(options.missing), **origin.values})
    if not picked.keys() & source.series and not options.columns.keys() & source.series:
        absent.append(" or ".join(source.series))
    if absent:
        raise InputError(f"it has no column {', '.join(absent)}. {_remedy(cells.column_names, absent)}")
    return picked


def search_name(pattern: str, file_name: str) -> re.Match[str] | None:
    """A `file_name` pattern is tried on the name alone, and then with its folders."""
    return re.search(pattern, file_name.rpartition("/")[2]) or re.search(pattern, file_name)


def evaluate(cells: pa.Table, expression: str, kind: str | None = None) -> pa.Array:
    """A row on which the expression fails gets NULL: DuckDB's message would show its values, ids included."""
    with _sandbox().cursor() as db:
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


@cache
def _sandbox() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"enable_external_access": False})
    return connection.execute("SET GLOBAL TimeZone = 'UTC'")


def _made(cells: pa.Table, origin: ColumnOrigin, file_name: str) -> pa.Array:
    if origin.sql:
        return evaluate(cells, origin.sql)
    value = origin.constant
    if origin.file_name:
        if not (found := search_name(origin.file_name, file_name)):
            raise InputError(f"its name does not fit the `file_name` pattern {origin.file_name!r}.")
        value = found[1]
    return pa.repeat(pa.scalar(str(value)), len(cells))


def _plain(column: pa.Array, meanings: dict[str, object]) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_nested(column.type):
        column = evaluate(pa.table({"value": column}), "value", "VARCHAR")
    return values.replaced(column, meanings) if meanings and not pa.types.is_timestamp(column.type) else column


def _remedy(names: list[str], absent: list[str]) -> str:
    # A first row of data is not quoted, because it may hold an id.
    if sum(bool(re.fullmatch(r"[-+\d.,:/ T]+", name)) for name in names) > 1 or re.search(
        r"\d\d:\d\d|\d{6}", "".join(names)
    ):
        return 'It seems to have no header. Name its columns in order, as in header = ["vehicle_id", "time", ...].'
    listed = ", ".join(name[:40] for name in names[:40] if name)
    return f'Its columns are {listed}. Say which is which, as in columns = {{ {absent[0].split()[0]} = "..." }}.'
