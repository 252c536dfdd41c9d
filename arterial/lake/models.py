"""The model store. A model is kept as rows of a table, so it is replaced, tidied and versioned as tables are."""

import threading
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from arterial.errors import LakeError
from arterial.lake.store import Stored
from arterial.storable import from_parts, to_parts
from arterial.tables.declaration import Table

MODEL_FORMAT = b"1"


class ModelStore:
    """A model is loaded once for all the days of a run."""

    def __init__(self) -> None:
        self._loaded: dict[str, tuple[Stored, Any]] = {}
        self._loading = threading.Lock()

    def rows(self, table: Table, fitted: object) -> Iterator[tuple[Table, pa.Table]]:
        for name, content in {"format": MODEL_FORMAT, **to_parts(fitted)}.items():
            yield table, pa.table({"part": [name], "content": [content]})

    def load(self, stored: Stored) -> Any:
        """The caller has imported the classes that it holds."""
        with self._loading:
            if self._loaded.get(stored.table.name, [None])[0] != stored:
                rows = stored.read()
                parts = dict(zip(rows["part"].to_pylist(), (one.as_buffer() for one in rows["content"]), strict=True))
                if (found := bytes(parts.get("format", b"none"))) != MODEL_FORMAT:
                    raise LakeError(f"{stored.table.name} has format {found.decode()}. Upgrade Arterial.")
                self._loaded[stored.table.name] = stored, from_parts(parts)
            return self._loaded[stored.table.name][1]
