"""The engine that assets compute with."""

from collections.abc import Iterator
from contextlib import contextmanager

from dagster_duckdb import DuckDBResource

from arterial.lake.sql import Sql
from arterial.lake.store import Lake


class WarehouseResource(DuckDBResource):
    """DuckDB in memory, over the lake's files.

    No asset opens `warehouse.duckdb` to write, so no reader is in its way.
    """

    database: str = ":memory:"

    @contextmanager
    def session(self, lake: Lake) -> Iterator[Sql]:
        with self.get_connection() as connection:
            yield Sql(connection, lake)
