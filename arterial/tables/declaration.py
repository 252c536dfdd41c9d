"""What a declaration can say."""

import json
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

import pyarrow as pa

_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "VARCHAR[]": pa.list_(pa.string()),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "DOUBLE[]": pa.list_(pa.float64()),
    "FLOAT[]": pa.list_(pa.float32()),
    "INTEGER[]": pa.list_(pa.int32()),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
    "TIMESTAMPTZ": pa.timestamp("us", "UTC"),
    "BLOB": pa.binary(),
    "GEOMETRY": pa.binary(),
}


@dataclass(frozen=True)
class Column:
    """`type` is DuckDB's.

    In a source, a row without a `required` value is rejected, and so is a value out of `bounds`, or not among
    `choices`.
    """

    name: str
    type: str
    description: str
    required: bool = True
    bounds: tuple[float, float] | None = None
    is_personal: bool = False  # hashed as it is read, and left out of previews
    choices: tuple[str, ...] = ()
    is_count: bool = False  # so 1,234 is over a thousand
    is_rounded: bool = False  # so its values repeat, and are stored as a dictionary

    def optional(self) -> Self:
        return replace(self, required=False)

    def named(self, name: str, description: str) -> Self:
        return replace(self, name=name, description=description)

    def meaning(self, description: str) -> Self:
        return replace(self, description=description)


@dataclass(frozen=True)
class Table:
    """A table of the warehouse: stored, or, given a `query` over other tables, a view."""

    name: str
    description: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    query: str | None = None
    parameters: str | None = None  # of the query, which make it a table macro
    is_internal: bool = False  # kept in the lake, and left out of the warehouse
    repeats_daily: bool = False  # days store the same rows again, and the warehouse shows each once

    @cached_property
    def schema(self) -> pa.Schema:
        fields = [(column.name, _ARROW_TYPES[column.type]) for column in self.columns]
        shapes = {c.name: {"encoding": "WKB", "geometry_types": []} for c in self.columns if c.type == "GEOMETRY"}
        geoparquet = {"version": "1.1.0", "primary_column": next(iter(shapes), None), "columns": shapes}
        return pa.schema(fields, {"geo": json.dumps(geoparquet)} if shapes else None)

    def conform(self, rows: pa.Table, schema: pa.Schema | None = None) -> pa.Table:
        """The declared columns of `rows`, in the declared order and types."""
        return rows.select(self.schema.names).cast(schema or self.schema, safe=False)


def measure(name: str, description: str, low: float, high: float, *, is_count: bool = False) -> Column:
    """A number that a row may lack."""
    return Column(name, "DOUBLE", description, required=False, bounds=(low, high), is_count=is_count)


def label(name: str, description: str, *choices: str) -> Column:
    """Text that a row may lack."""
    listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    return Column(name, "VARCHAR", description + listed, required=False, choices=choices)


def constant(text: str, count: int) -> pa.Array:
    """Held once, which also spares Parquet the search for repeats."""
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), count), [text])


def with_columns(rows: pa.Table, /, **columns: object) -> pa.Table:
    """`rows` with these columns added or replaced. Text or a date stands for a column of it."""
    whole = {
        name: pa.repeat(value, len(rows)) if isinstance(value, str | date) else value for name, value in columns.items()
    }
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | whole)
