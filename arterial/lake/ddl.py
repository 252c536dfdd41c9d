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
    kinds: dict[str, str] = {}
    db.execute("BEGIN")
    for signature, (definition, comment) in macros(timezone).items():
        kinds |= _create(db, "MACRO", signature, definition, comment)
    for table in sorted(queries, key=lambda table: table.query is not None):
        if table.parameters:
            kinds |= _create(
                db, "MACRO TABLE", f"{table.name}({table.parameters})", f"TABLE {table.query}", table.description
            )
        else:
            kinds |= _create_table(
                db, "TABLE" if is_copied(table) or (copy_rows and not table.query) else "VIEW", table, queries[table]
            )
    db.execute("COMMIT")
    return kinds


def replace_views(db: duckdb.DuckDBPyConnection, queries: Mapping[Table, str]) -> None:
    db.execute("BEGIN")
    for table, query in queries.items():
        db.execute(f"DROP VIEW {table.name}")
        _create_table(db, "VIEW", table, query)
    db.execute("COMMIT")


def is_copied(table: Table) -> bool:
    """Before 1.5, DuckDB reads a file's geometry as another type, and then refuses a view of it."""
    return not table.query and any(column.type == "GEOMETRY" for column in table.columns)


def _create_table(db: duckdb.DuckDBPyConnection, kind: str, table: Table, query: str) -> dict[str, str]:
    created = _create(db, kind, table.name, query, table.description)
    db.execute(
        "; ".join(f'COMMENT ON COLUMN {table.name}."{c.name}" IS {literal(c.description)}' for c in table.columns)
    )
    return created


def _create(db: duckdb.DuckDBPyConnection, kind: str, signature: str, definition: str, comment: str) -> dict[str, str]:
    name, verb = signature.partition("(")[0], "MACRO" if kind.startswith("MACRO") else kind
    db.execute(f"CREATE {verb} {signature} AS {definition}; COMMENT ON {kind} {name} IS {literal(comment)}")
    return {name: kind}


def drop_all(db: duckdb.DuckDBPyConnection, kinds: Mapping[str, str]) -> None:
    db.execute("; ".join(f"DROP {kind} IF EXISTS {name}" for name, kind in reversed(list(kinds.items()))))
