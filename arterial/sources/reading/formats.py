"""A table in any format, as blocks of cells under the file's own names."""

import csv
import io
import zipfile
from collections.abc import Collection, Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from arterial.city.entries import Files
from arterial.city.options import Layer, column_key
from arterial.errors import InputError, SettingsError
from arterial.lake.sql import literal
from arterial.sources.reading.delimited import BLOCK_CHARS, Block, read_delimited, read_texts
from arterial.sources.reading.expressions import sandbox
from arterial.sources.reading.members import ARCHIVES, MAX_WHOLE_BYTES, Allowance, ending, whole

PARQUET = (".parquet", ".pq", ".parq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON = (".jsonl", ".ndjson", ".json")
TABLES = (".csv", ".tsv", *PARQUET, *WORKBOOKS)
LAYERS = (".geojson", ".gpkg", ".shp")


def read_tables(
    stream: IO[bytes], name: str, options: Files, wanted: Collection[str], block_chars: int = BLOCK_CHARS
) -> Iterator[tuple[str, Iterator[Block]]]:
    """A workbook's sheets by name, or else the one table, with no name."""
    kind = ending(name)
    if kind in ARCHIVES:
        raise InputError("it is an archive within an archive, which is not opened. Unpack the outer one.")
    if kind in WORKBOOKS:
        yield from _sheets(whole(stream), options, wanted)
    elif kind in PARQUET:
        yield "", _parquet(stream if stream.seekable() else io.BytesIO(whole(stream)), block_chars)
    elif kind in JSON:
        yield "", _json(read_texts(stream, options.encoding, block_chars))
    else:
        yield "", read_delimited(stream, options, wanted, block_chars)


def read_layer_cells(path: Path, options: Files) -> Block:
    """A point gives `lon` and `lat`, an area those of its middle, and a line `end_lon` and `end_lat` too."""
    import shapely

    from arterial.network.layers import load_layer

    try:
        layer = load_layer(path, Layer(path=path.name, crs=options.crs, layer=options.sheet), "", None)
    except SettingsError as error:
        raise InputError(str(error).replace("`layer`", "`sheet`")) from None
    shapes = shapely.line_merge(np.asarray(layer.geometry.array), directed=True)
    is_line = shapely.get_type_id(shapes) == shapely.GeometryType.LINESTRING
    middles = np.where(layer.geometry.is_empty, None, shapely.centroid(np.asarray(layer.geometry.array)))
    first, last = np.where(is_line, shapely.get_point(shapes, 0), middles), shapely.get_point(shapes, -1)
    places = {"lon": shapely.get_x(first), "lat": shapely.get_y(first)}
    places |= {"end_lon": shapely.get_x(last), "end_lat": shapely.get_y(last)} if is_line.any() else {}
    own = [name for name in layer.columns if name != layer.geometry.name and column_key(str(name)) not in places]
    return Block(pa.Table.from_pandas(layer[own].convert_dtypes().astype("str").assign(**places), preserve_index=False))


def _parquet(stream: IO[bytes], block_chars: int) -> Iterator[Block]:
    parquet = pq.ParquetFile(stream)
    yield Block(parquet.schema_arrow.empty_table())
    rows = max(block_chars // 8 // len(parquet.schema_arrow), 1)
    yield from (Block(pa.Table.from_batches([batch])) for batch in parquet.iter_batches(rows))


def _sheets(data: bytes, options: Files, wanted: Collection[str]) -> Iterator[tuple[str, Iterator[Block]]]:
    """Each goes the way of a text file, so titles above the header and the rest are dealt with once."""
    import python_calamine as calamine

    if zipfile.is_zipfile(io.BytesIO(data)):
        Allowance(len(data)).admit(zipfile.ZipFile(io.BytesIO(data)))
    as_text = options.model_copy(update={"encoding": "utf-8", "separator": "\t"})
    try:
        book = calamine.load_workbook(io.BytesIO(data))
        if options.sheet and options.sheet not in book.sheet_names:
            raise InputError(f"it has no sheet {options.sheet!r}. Set `sheet` to one of its {len(book.sheet_names)}.")
        for name in [options.sheet] if options.sheet else book.sheet_names:
            text = io.StringIO()
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            csv.writer(text, delimiter="\t").writerows(map(_as_shown, row) for row in rows)
            if rows:
                blocks = read_delimited(io.BytesIO(text.getvalue().encode()), as_text, wanted)
                yield name if len(book.sheet_names) > 1 else "", (block._replace(decimal=".") for block in blocks)
    except calamine.CalamineError:
        raise InputError("it cannot be read as a workbook. Save it again, as .xlsx and without a password.") from None


def _as_shown(cell: object) -> object:
    """A workbook holds every number as a fraction, ids among them, and every time as a fraction of a day."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, timedelta):
        return f"{cell // timedelta(hours=1)}:{cell.seconds // 60 % 60:02}:{cell.seconds % 60:02}"
    return cell.isoformat() if isinstance(cell, datetime | time) else cell


def _json(texts: Iterator[str]) -> Iterator[Block]:
    """An object a line, or one list of objects. `a.b` is the key `b` of an object under `a`."""
    names: dict[str, str] = {}
    for text in texts:
        if not names and text.lstrip().startswith("["):
            lines = _listed(text, texts)
        else:
            lines = pc.utf8_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
            lines = lines.filter(pc.not_equal(lines, ""))
        with sandbox().cursor() as db:
            db.register("file", pa.table({"line": lines}))
            db.execute(
                "CREATE TEMP VIEW objects AS SELECT if(json_valid(line) AND line ^@ '{', line, NULL) AS line FROM file"
            )
            for (key,) in db.execute("SELECT DISTINCT unnest(json_keys(line)) FROM objects ORDER BY 1").fetchall():
                names[key] = _pointer(key)
            for key, path in list(names.items()):
                if "." not in key and len(names) < 500:
                    query = "SELECT DISTINCT unnest(json_keys(line, $1)) FROM (FROM objects LIMIT 1000) ORDER BY 1"
                    names |= {
                        f"{key}.{inner}": path + _pointer(inner) for (inner,) in db.execute(query, [path]).fetchall()
                    }
            if not names and len(lines):
                raise InputError("it is neither JSON Lines, with an object on each line, nor a list of objects.")
            if names:
                paths = ", ".join(map(literal, names.values()))
                found = db.sql(
                    f"SELECT json_extract_string(coalesce(line, '{{}}'), [{paths}]) AS cells, line IS NULL AS "
                    f"bad FROM objects"
                ).to_arrow_table()
                cells = [pc.list_element(found["cells"], number).fill_null("") for number in range(len(names))]
                yield Block(pa.table(cells, list(names)), np.asarray(found["bad"]), decimal=".")


def _pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


def _listed(first: str, rest: Iterator[str]) -> pa.Array:
    for text in rest:
        if len(first := first + text) > MAX_WHOLE_BYTES:
            raise InputError("it is a JSON list of over 1 GB, which is the limit. Save it as JSON Lines.")
    with sandbox().cursor() as db:
        query = "SELECT unnest(json_extract(if(json_valid($text), $text, '[0]'), '$[*]'))::VARCHAR"
        return db.sql(query, params={"text": first}).to_arrow_table().column(0).combine_chunks()
