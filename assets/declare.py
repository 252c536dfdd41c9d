"""The decorators that make a function an asset. Their options are the fields of `Step`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from arterial.lake.steps import Compute, Step
from arterial.tables.declaration import Table


def asset(*tables: Table, **options: Any) -> Callable[[Compute], Step]:
    def declare(compute: Compute) -> Step:
        named: dict[str, Any] = {"name": compute.__name__, "layer": compute.__module__.rpartition(".")[2]}
        return Step(compute=compute, tables=tables, **(named | options))

    return declare


daily_asset = partial(asset, is_daily=True)
