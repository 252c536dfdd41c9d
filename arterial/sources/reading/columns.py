"""A file's columns as a source's: by name, as a constant, from the file's name, or by a DuckDB expression."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from arterial.city.entries import ColumnOrigin, Files
from arterial.city.options import column_key
from arterial.errors import InputError
from arterial.sources.declaration import Cells, Source
from arterial.sources.reading import values
from arterial.sources.reading.expressions import evaluate
from arterial.sources.reading.times import joined

POLYLINE = "polyline"
# Columns that together are the time, where no setting names it. The longest list that a file has is taken.
_TIME_PARTS = (
    *(["year", "month", "day", "hour", "minute", "second"][:count] for count in (6, 5, 4)),
    *(["date", "hour", "minute"], ["date", "time"], ["date", "hour"]),
)


class MissingColumnError(InputError):
    """`has_others` is whether the table has any column that is needed, or dates, as a sheet of notes does not."""

    def __init__(self, message: str, has_others: bool) -> None:
        super().__init__(message)
        self.has_others = has_others


def origins(source: Source, options: Files) -> dict[str, ColumnOrigin]:
    """Where each column is to be looked for. A polyline stands in for `lon` and `lat`, and `start` for `time`."""
    absent = {*source.stamps, *(("lon", "lat") if options.polyline else ()), *(["time"] if options.start else ())}
    found, other_names = {}, dict(source.other_names)
    for name in (column.name for column in source.columns if column.name not in absent):
        origin = options.columns.get(name) or options.columns.get(other_names.get(name, "")) or ColumnOrigin()
        found[name] = origin if origin.origin_count else origin.model_copy(update={"name": name})
    return found | ({POLYLINE: ColumnOrigin(name=options.polyline.column)} if options.polyline else {})


def names_used(source: Source, options: Files) -> list[str]:
    """The names that a header may be known by."""
    names = [
        name for origin in origins(source, options).values() for name in origin.parts or [origin.name or ""] if name
    ]
    expressions = " ".join(origin.sql for origin in options.columns.values() if origin.sql)
    names += [
        quoted or bare
        for quoted, bare in re.findall(r"""'[^']*'|"([^"]+)"|([^\W\d]\w*)""", expressions)
        if quoted or bare
    ]
    parts = [name for parts in _TIME_PARTS for name in parts] if "time" in names else []
    return [*names, *parts, *dict(source.other_names).values()]


def pick_columns(cells: pa.Table, source: Source, options: Files, file_name: str) -> Cells:
    """The columns that the file has, not yet typed."""
    keys = [column_key(name) for name in cells.column_names]

    def column(name: str) -> pa.Array | None:
        if keys.count(column_key(name)) > 1:
            raise InputError(f"it has two columns named {name!r}. Rename one.")
        return cells.column(keys.index(column_key(name))).combine_chunks() if column_key(name) in keys else None

    needed = {
        *options.columns,
        POLYLINE,
        *(c.name for c in source.columns if c.required and c.name not in source.stamps),
    }
    picked, absent, named = {}, [], set()
    for name, origin in origins(source, options).items():
        wanted = origin.parts or [origin.name or ""]
        if name == "time" and not options.columns.get(name, ColumnOrigin()).origin_count:
            wanted = next(
                (parts for parts in _TIME_PARTS if {*parts} <= {*keys} and ("time" in parts or "time" not in keys)),
                wanted,
            )
        elif origin.name == name and name not in keys and dict(source.other_names).get(name) in keys:
            wanted = [dict(source.other_names)[name]]
        if not (origin.name or origin.parts):
            picked[name] = _made(cells, origin, file_name)
        elif lacking := [one for one in wanted if column(one) is None]:
            absent += lacking if name in needed else []
            continue
        else:
            parts = [_plain(column(one), {}) for one in wanted]
            picked[name] = (
                joined(parts, as_written=bool(options.time_format) or name != "time") if parts[1:] else parts[0]
            )
            named.add(name)
        picked[name] = _plain(picked[name], {**dict.fromkeys(options.missing), **origin.values})
    for choice in (source.series * (not source.may_be_anonymous), source.measures):
        if choice and not {*choice} & {*picked, *options.columns, *source.stamps, *needed}:
            absent.append(" or ".join(choice[:3]) + " or the like" * (len(choice) > 3))
    if absent:
        message = f"it has no column {', '.join(absent)}. {_remedy(cells.column_names, absent, source)}"
        raise MissingColumnError(
            message, has_others=bool(named & {*needed, *source.series}) or bool(source.period and _has_dates(cells))
        )
    return picked


def _has_dates(cells: pa.Table) -> bool:
    texts = (column[:20].cast(pa.string()) for column in cells.columns if pa.types.is_string(column.type))
    return any(pc.sum(pc.match_substring_regex(own, r"^\d+[-/.]\d+[-/.]\d+")).as_py() or 0 for own in texts)


def search_name(pattern: str, file_name: str) -> re.Match[str] | None:
    """A `file_name` pattern is tried on the name alone, and then with its folders."""
    return re.search(pattern, file_name.rpartition("/")[2]) or re.search(pattern, file_name)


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


def is_data_row(names: list[str]) -> bool:
    """Whether what was taken for a header is the first row of a file that has none."""
    numbers = sum(bool(re.fullmatch(r"[-+\d.,:/ T]+", name)) for name in names)
    return numbers > 1 or bool(re.search(r"\d:\d\d|\d{6}|\d[-/.年]\d+[-/.月]\d", " ".join(names)))


def _remedy(names: list[str], absent: list[str], source: Source) -> str:
    # A first row of data is not quoted, because it may hold an id.
    if is_data_row(names):
        example = ", ".join(f'"{name}"' for name in (*source.series[:1], "time"))
        wide = " If it has a column for each site, set `wide`." * bool(source.measures)
        return f"It seems to have no header. Name its columns in order, as in header = [{example}, ...].{wide}"
    has_ids = any(column.is_personal for column in source.columns)
    listed = ", ".join(
        "..." if has_ids and re.search(r"(\d\D*){3}", name) else name[:40] for name in names[:40] if name
    )
    example = next((c.name for c in source.columns if c.name == absent[0].split()[0]), source.columns[0].name)
    wide = " If it has a column for each site, set `wide`." * bool(source.measures and len(absent) > 1)
    return f'Its columns are {listed}. Say which is which, as in columns = {{ {example} = "..." }}.{wide}'
