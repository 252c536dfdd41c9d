"""One table of a file into a source's raw rows. No row is dropped: one that cannot be used carries its `problem`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyproj

from arterial.city.options import Files
from arterial.errors import InputError
from arterial.network.datum import to_wgs84
from arterial.sources.declaration import Source
from arterial.sources.reading import values
from arterial.sources.reading.clock import Mask, local_days, read_clock, which_pass
from arterial.sources.reading.columns import POLYLINE, evaluate, origins, pick_columns
from arterial.sources.reading.delimited import Block, read_delimited
from arterial.sources.reading.members import DAMAGE, members
from arterial.sources.reading.names import NameMask
from arterial.sources.reading.times import NO_TIME, TimeReader
from arterial.tables.declaration import with_columns

_KMH = {None: 1.0, "km/h": 1.0, "mph": 1.609344, "m/s": 3.6, "knots": 1.852}
_POINT = r"\[[-+\d.eE]+,[-+\d.eE]+\]"
_INSTANT = pa.timestamp("us", "UTC")


class FileReader:
    """`labels` grows by each table's name as it is opened: the file's name, with any id in it hashed."""

    def __init__(self, source: Source, options: Files, timezone: str, key: bytes) -> None:
        self.source, self.options, self.timezone, self.key = source, options, timezone, key
        self.names = NameMask(source, options, key)
        self.labels: list[str] = []

    def read(self, path: Path, name: str) -> Iterator[pa.Table]:
        try:
            for member, stream in members(path):
                try:
                    yield from _TableReader(self, f"{name}/{member}" if member else name).read(stream)
                except InputError as error:
                    raise InputError(f"in {self.names.mask(member)}, {error}" if member else str(error)) from None
        except (*DAMAGE, pa.ArrowException) as error:
            cause = error.strerror if isinstance(error, OSError) and error.strerror else self.names.mask(str(error))
            raise InputError(f"it is cut short, damaged or closed to this user ({cause}). Copy it again.") from None


class _TableReader:
    def __init__(self, file: FileReader, name: str) -> None:
        self._file, self._source, self._options, self._name = file, file.source, file.options, name
        self._times = TimeReader(file.options.time_format)
        self._label = ""
        self._row_count, self._latest = 0, NO_TIME
        self._near_repeat: list[pa.Table] = []

    def read(self, stream: IO[bytes]) -> Iterator[pa.Table]:
        for block in self._blocks(stream):
            if len(block.cells) and not self._label:
                self._file.names.learn(block.cells)
                self._label = self._file.names.mask(self._name)
            picked = pick_columns(block.cells, self._source, self._options, self._name)
            if len(block.cells):
                yield self._filed(self._rows(block, picked))
        if self._near_repeat:
            yield self._filed(self._in_repeated_hour(pa.concat_tables(self._near_repeat)))
        self._file.labels.append(self._label or self._file.names.mask(self._name))

    def _blocks(self, stream: IO[bytes]) -> Iterator[Block]:
        if self._name.lower().endswith((".parquet", ".pq", ".parq")):
            parquet = pq.ParquetFile(stream)
            yield Block(parquet.schema_arrow.empty_table())
            yield from (Block(pa.Table.from_batches([batch])) for batch in parquet.iter_batches(500_000))
        else:
            wanted = [origin.name for origin in origins(self._source, self._options).values() if origin.name]
            yield from read_delimited(stream, self._options, wanted)

    def _rows(self, block: Block, picked: dict[str, pa.Array]) -> pa.Table:
        count, options = len(block.cells), self._options
        columns = {name: self._typed(name, picked.get(name), count) for name in self._source.raw.schema.names}
        columns["row_number"] = np.arange(self._row_count + 1, self._row_count + count + 1)
        columns["file"] = pa.repeat(self._label, count)
        self._row_count += count

        (micros, is_local), second = self._times.read(picked["time"]), None
        problems = {"malformed_row": block.is_malformed, "invalid_time": micros == NO_TIME}
        if options.where:
            problems["excluded"] = ~np.asarray(evaluate(block.cells, options.where, "BOOLEAN").fill_null(False))
        if self._latest == NO_TIME and (micros == NO_TIME).all():
            raise InputError(_no_times(picked["time"]))
        is_local, is_held = is_local & (micros != NO_TIME), np.zeros(count, bool)
        if is_local.any():
            clock = read_clock(np.where(is_local, micros, 0), options.timezone or self._file.timezone)
            columns["local"], second = micros, np.where(is_local, clock.second, micros)
            micros, is_held = np.where(is_local, clock.first, micros), is_local & clock.is_near_repeat
            problems["skipped_hour"] = is_local & clock.is_skipped & (options.skipped_hour == "reject")
        self._latest = micros[micros != NO_TIME][-1] if (micros != NO_TIME).any() else self._latest
        columns["time"] = _instants(micros)
        nearest = pc.fill_null_backward(pc.fill_null_forward(columns["time"]))
        columns["filed_at"] = nearest.fill_null(pa.scalar(int(self._latest), _INSTANT))
        for problem, rows in problems.items():
            columns["problem"] = _flag(columns["problem"], rows, problem)
        if POLYLINE in picked:
            columns[POLYLINE] = picked[POLYLINE]

        table = pa.table(columns)
        if is_held.any():
            self._near_repeat.append(table.append_column("second", _instants(second)).filter(is_held))
            table = table.filter(~is_held)
        return table

    def _typed(self, name: str, cells: pa.Array | None, count: int) -> pa.Array:
        if cells is None or name == "time":
            return pa.nulls(count, self._source.raw.schema.field(name).type)
        column = next(column for column in self._source.columns if column.name == name)
        if column.type == "VARCHAR":
            if column.is_personal and not self._options.keep_ids:
                return values.hashed(cells, self._file.key)
            return values.text(cells)
        if column.type == "BOOLEAN":
            return values.on_distinct(cells, values.flags)
        unit = self._options.columns[name].unit if name in self._options.columns else None
        return pc.multiply(values.numbers(cells), _KMH[unit]) if unit else values.numbers(cells)

    def _in_repeated_hour(self, rows: pa.Table) -> pa.Table:
        is_repeated = np.asarray(pc.not_equal(rows["time"], rows["second"]))
        passes = np.full(len(rows), {"first": 1, "second": 2}.get(self._options.repeated_hour, 0))
        if self._options.repeated_hour == "by_order":
            series = pd.factorize(pc.coalesce(*rows.select(self._source.series).columns).to_pandas())[0]
            passes = which_pass(rows["local"].to_numpy(), is_repeated, series)
        time = pc.if_else(passes == 2, rows["second"], rows["time"])
        problem = _flag(rows["problem"], is_repeated & (passes == 0), "repeated_hour")
        return with_columns(rows, time=time, filed_at=time, problem=problem)

    def _filed(self, rows: pa.Table) -> pa.Table:
        if self._options.polyline:
            rows = _unrolled(rows, self._options.polyline.interval_s)
        if "lon" in rows.column_names and (self._options.crs or self._options.datum):
            rows = _in_wgs84(rows, self._options)
        return with_days(rows, self._file.timezone)


def with_days(rows: pa.Table, timezone: str) -> pa.Table:
    return with_columns(rows, day=pa.array(local_days(rows["filed_at"].cast(pa.int64()).to_numpy(), timezone)))


def _instants(micros: object) -> pa.Array:
    return pa.array(np.asarray(micros).view("datetime64[us]"), from_pandas=True).cast(_INSTANT)


def _flag(problems: pa.Array, rows: Mask | bool, problem: str) -> pa.Array:
    """A row keeps its first problem, except that one which `where` excludes has no other."""
    if not np.any(rows):
        return problems
    flagged = pc.if_else(rows, problem, pa.scalar(None, pa.string()))
    return pc.coalesce(flagged, problems) if problem == "excluded" else pc.coalesce(problems, flagged)


def _no_times(cells: pa.Array) -> str:
    # Only what looks like a date is quoted: if `columns` is wrong, the cell may be an id.
    first = values.text(cells[:100]).drop_null().to_pylist()
    example = (
        f", such as {first[0]!r}," if first and re.fullmatch(r".{0,12}\d[-/.:]\w+[-/.:]\d.{0,25}", first[0]) else ""
    )
    return (
        f"none of its times{example} can be read as a moment between 1990 and 2100. Check that `time` is the right "
        'column, and give its spelling in `time_format`, as in "%d/%m/%y %H:%M".'
    )


def _unrolled(rows: pa.Table, interval_s: float) -> pa.Table:
    """A row for each point of each polyline. A polyline that cannot be read stays as one row."""
    text = pc.replace_substring_regex(rows[POLYLINE].cast(pa.string()).fill_null(""), r"\s+", "").combine_chunks()
    is_readable = pc.match_substring_regex(text, rf"^\[({_POINT}(,{_POINT})*)?\]$")
    lists = pc.split_pattern(pc.if_else(is_readable, pc.replace_substring_regex(text, r"[\[\]]", ""), ","), ",")
    sizes = pc.list_value_length(lists).to_numpy() // 2
    numbers = values.numbers(lists.filter(sizes > 0).flatten())
    row = np.repeat(np.arange(len(rows)), sizes)
    item = np.arange(len(row)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    rows = with_columns(rows, problem=_flag(rows["problem"], ~np.asarray(is_readable), "invalid_polyline"))
    rows = rows.drop_columns(POLYLINE).take(row)
    later = pa.array(np.round(item * interval_s * 1e6).astype("timedelta64[us]"))
    times = {name: pc.add(rows[name], later) for name in ("time", "filed_at")}
    return with_columns(rows, lon=numbers[0::2], lat=numbers[1::2], item=pa.array(item + 1), **times)


def _in_wgs84(rows: pa.Table, options: Files) -> pa.Table:
    lon, lat = rows["lon"].to_numpy(), rows["lat"].to_numpy()
    if options.crs:
        lon, lat = pyproj.Transformer.from_crs(options.crs, 4326, always_xy=True).transform(lon, lat)
    lon, lat = to_wgs84(lon, lat, options.datum or "wgs84")
    absent = {name: np.asarray(rows[name].is_null()) for name in ("lon", "lat")}
    return with_columns(rows, lon=pa.array(lon, mask=absent["lon"]), lat=pa.array(lat, mask=absent["lat"]))
