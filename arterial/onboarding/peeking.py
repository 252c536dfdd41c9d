"""The first rows of a table, before anything is known of it."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from arterial.city.entries import Files
from arterial.errors import InputError
from arterial.sources.reading.formats import LAYERS, read_layer_cells, read_tables
from arterial.sources.reading.members import DAMAGE, members

PEEK_CHARS = 200_000


def peek(path: Path, options: Files, chars: int = PEEK_CHARS) -> pa.Table | None:
    """The first rows, as text; of a workbook, those of its longest sheet."""
    if path.suffix.lower() in LAYERS:
        return _as_text(read_layer_cells(path, options).cells)
    with closing(members(path)) as inside:
        for member, stream in inside:
            tables = read_tables(stream, member or path.name, options, (), chars)
            firsts = [next((block.cells for block in blocks if len(block.cells)), None) for _, blocks in tables]
            if found := [cells for cells in firsts if cells]:
                return _as_text(max(found, key=len))
    return None


def _as_text(cells: pa.Table) -> pa.Table:
    own = [
        number
        for number, column in enumerate(cells.columns)
        if not pa.types.is_nested(column.type) and not pa.types.is_binary(column.type)
    ]
    return pa.table(
        [cells.column(number).cast(pa.string()).combine_chunks() for number in own],
        [cells.column_names[number] for number in own],
    )


def peek_any(path: Path) -> tuple[pa.Table | None, dict[str, Any]]:
    """With the encoding that it took."""
    options: dict[str, Any] = {}
    with suppress(*DAMAGE, InputError, pa.ArrowException):
        try:
            return peek(path, Files(path=""), 4_000_000), options
        except InputError as error:
            if not isinstance(error.__cause__, UnicodeError):
                raise
        from charset_normalizer import from_bytes

        with closing(members(path)) as inside:
            lines = next(inside)[1].read(4_000_000).splitlines(keepends=True)
        odd = b"".join([line for line in lines if not line.isascii()][:500])
        guess = from_bytes(
            b"".join(lines[:50]) if b"\0" in odd else odd, cp_isolation=["gb18030", "cp1252", "utf_16"]
        ).best()
        options["encoding"] = guess.encoding.replace("_", "-") if guess else "cp1252"
        return peek(path, Files(path="", **options)), options
    return None, options
