"""Declarations as DuckDB's tables, views, macros and comments."""

from collections.abc import Mapping

import duckdb

from arterial.lake.sql import literal
from arterial.tables.declaration import Table


def macros(timezone: str) -> dict[str, tuple[str, str]]:
    """By signature: the definition, and its comment."""
    return {
        "local_time(instant)": (f"timezone({literal(timezone)}, instant)", "An instant on the city's clock."),
        "slot_of(instant, minutes)": (
            "to_timestamp(floor(epoch(instant)) - floor(epoch(local_time(instant)))::BIGINT % (60 * minutes))",
            "The start of the local slot of that many minutes, up to 60, in which an instant lies.",
        ),
    }


def create_all(
    db: duckdb.DuckDBPyConnection, timezone: str, queries: Mapping[Table, str], *, copy_rows: bool = False
) -> dict[str, str]:
    """Create each table from its query. Returns the kind of each thing created, by name."""
    kinds = {}
    db.execute("BEGIN")

    def create(kind: str, signature: str, definition: str, comment: str) -> None:
        name, verb = signature.partition("(")[0], "MACRO" if kind.startswith("MACRO") else kind
        db.execute(f"CREATE {verb} {signature} AS {definition}; COMMENT ON {kind} {name} IS {literal(comment)}")
        kinds[name] = kind

    for signature, (definition, comment) in macros(timezone).items():
        create("MACRO", signature, definition, comment)
    for table in sorted(queries, key=lambda table: table.query is not None):
        if table.parameters:
            create("MACRO TABLE", f"{table.name}({table.parameters})", f"TABLE {table.query}", table.description)
            continue
        # Before 1.5, DuckDB reads a file's geometry as another type, and then refuses a view of it.
        is_copied = not table.query and (copy_rows or any(column.type == "GEOMETRY" for column in table.columns))
        create("TABLE" if is_copied else "VIEW", table.name, queries[table], table.description)
        db.execute(
            "; ".join(f'COMMENT ON COLUMN {table.name}."{c.name}" IS {literal(c.description)}' for c in table.columns)
        )
    db.execute("COMMIT")
    return kinds


def drop_all(db: duckdb.DuckDBPyConnection, kinds: Mapping[str, str]) -> None:
    db.execute("; ".join(f"DROP {kind} IF EXISTS {name}" for name, kind in reversed(list(kinds.items()))))
