"""A file into a source's raw rows, table by table."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa

from arterial.city.entries import Files
from arterial.errors import InputError
from arterial.sources.declaration import Source
from arterial.sources.reading import delimited, values
from arterial.sources.reading.columns import MissingColumnError, names_used
from arterial.sources.reading.delimited import Block
from arterial.sources.reading.formats import LAYERS, PARQUET, TABLES, read_layer_cells, read_tables
from arterial.sources.reading.members import DAMAGE, ending, members
from arterial.sources.reading.names import NameMask
from arterial.sources.reading.rows import TableReader

SAMPLED_MEMBERS = 10


class FileReader:
    """`labels` grows by each table's name as it is opened: the file's name, with any id in it hashed.

    Given `sample_chars`, it reads about that much of a file, in at most `SAMPLED_MEMBERS` tables.
    """

    def __init__(
        self, source: Source, options: Files, timezone: str, key: bytes, sample_chars: int | None = None
    ) -> None:
        self.source, self.options, self.timezone, self.key = source, options, timezone, key
        self.names, self._sample_chars = NameMask(source, options, key), sample_chars
        self.labels: list[str] = []
        self.hasher = values.Hasher(key)

    def read(self, path: Path, name: str) -> Iterator[pa.Table]:
        try:
            if path.suffix.lower() in LAYERS:
                if path.suffix.lower() == ".shp" and self.source.period:
                    raise InputError("a Shapefile cannot hold times of day. Save it as a GeoPackage.")
                yield from TableReader(self, name, is_layer=True).read([read_layer_cells(path, self.options)])
                return
            taken = ((member, stream) for member, stream in members(path) if not member or self.source.takes(member))
            for member, stream in islice(taken, SAMPLED_MEMBERS if self._sample_chars else None):
                try:
                    yield from self._read_member(stream, f"{name}/{member}" if member else name)
                except InputError as error:
                    raise InputError(f"in {self.names.mask(member)}, {error}" if member else str(error)) from None
        except (*DAMAGE, pa.ArrowException) as error:
            cause = error.strerror if isinstance(error, OSError) and error.strerror else self.names.mask(str(error))
            raise InputError(f"it is cut short, damaged or closed to this user ({cause}). Copy it again.") from None

    def _read_member(self, stream: IO[bytes], name: str) -> Iterator[pa.Table]:
        """Beside a workbook's sheets of data, those with none of the needed columns are notes."""
        if self.source.parse and ending(name) not in TABLES:
            yield from TableReader(self, name).read(
                Block(cells, decimal=".") for cells in self.source.parse(stream, name)
            )
            return
        wanted, notes, has_data = names_used(self.source, self.options), [], False
        for sheet, blocks in read_tables(
            stream, name, self.options, wanted, self._sample_chars or delimited.BLOCK_CHARS
        ):
            if self._sample_chars:
                blocks = islice(blocks, 1 + (ending(name) in PARQUET))
            try:
                yield from TableReader(self, name, sheet).read(blocks)
                has_data = True
            except MissingColumnError as error:
                if not sheet:
                    raise
                notes.append(InputError(f"in one of its sheets, {error} Or name the right one in `sheet`."))
                if error.has_others:
                    raise notes[-1] from None
                self.labels.append(self.names.mask(f"{name}/{sheet}"))
        if notes and not has_data:
            raise notes[0]
