"""Delimited text into blocks of text columns. It finds the header and the separator, and loses no row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from arterial.city.entries import Files
from arterial.city.options import column_key
from arterial.errors import InputError
from arterial.threads import one_ahead

MAX_LINE_CHARS = 16_000_000
BLOCK_CHARS = 16_000_000
_WORTH_A_THREAD = 4_000_000
_HEAD_LINES = 60
_SEPARATORS = ",;\t| "


class Block(NamedTuple):
    cells: pa.Table
    is_malformed: NDArray[np.bool_] | bool = False  # rows with more cells than the header has names
    is_short: NDArray[np.bool_] | bool = False  # and with fewer
    decimal: str | None = None  # the mark, where the format fixes it
    items: NDArray[np.int64] | None = None  # of a wide file: the positions of the cells that each row became


def read_delimited(
    stream: IO[bytes], options: Files, wanted: Collection[str], block_chars: int = BLOCK_CHARS
) -> Iterator[Block]:
    """The header is the line near the top that holds most of the `wanted` names.

    A header alone gives one empty block.
    """
    texts = read_texts(stream, options.encoding, block_chars)
    first = next(texts, "")
    if first.strip():
        names, separator, first = _find_header(first, options, {column_key(name) for name in wanted})
        blocks = (_split(text, names, separator) for text in chain([first], texts))
        # Where a row's position gives its time, an empty one holds its place.
        blocks = blocks if options.start else (_without_blank_rows(block) for block in blocks)
        yield from one_ahead(blocks) if len(first) > _WORTH_A_THREAD else blocks


def read_texts(stream: IO[bytes], encoding: str, block_chars: int) -> Iterator[str]:
    try:
        yield from _texts(io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding), block_chars)
    except UnicodeError as error:
        raise InputError(
            f'it is not {encoding} text. Set `encoding` to what it was saved in, such as "gb18030" (Chinese '
            'Excel), "cp1252" (Western Excel) or "utf-16".'
        ) from error


def _texts(file: IO[str], block_chars: int) -> Iterator[str]:
    """Large pieces that end with a line, and not inside quotes."""
    while text := file.read(block_chars):
        rest: list[str] = []
        quotes = text.count('"') if '"' in text else 0
        while len(rest) < 1000 and (not rest or quotes % 2) and (line := file.readline(MAX_LINE_CHARS)):
            if len(line) == MAX_LINE_CHARS:
                raise InputError(f"it has a line of more than {MAX_LINE_CHARS:,} characters, which is the limit.")
            rest.append(line)
            quotes += line.count('"')
        yield text + "".join(rest)


def _cells(line: str, separator: str) -> list[str]:
    """Of a very long line, only as much as the csv module takes."""
    return next(csv.reader([line[:100_000]], delimiter=separator), [])


def _find_header(text: str, options: Files, wanted: set[str]) -> tuple[list[str], str, str]:
    """The names, the separator, and the text after the header."""
    lines = list(islice(re.finditer(r"[^\n]*\S[^\n]*", text), _HEAD_LINES))
    choices = []
    for separator in options.separator or _SEPARATORS:
        rows = [_cells(line[0], separator) for line in lines]
        width, agreeing = Counter(map(len, rows)).most_common(1)[0]
        if options.header:
            fit = sum(len(row) == len(options.header) for row in rows)
            choices.append(((fit, agreeing * (width > 1)), options.header, width, separator, 0))
            continue
        for line, row in zip(lines, rows, strict=True):
            found = len(wanted.intersection(map(column_key, row)))
            is_full = 1 < width <= len(row) and not any(row[width:]) and sum(map(bool, row)) > 1
            choices.append(((found * (len(row) > 1), is_full * agreeing), row, width, separator, line.end()))
    _, header, width, separator, start = max(choices, key=lambda choice: choice[0])
    # Rows may end with a separator that the header lacks.
    tails = [row[-1].strip() for line in lines if len(row := _cells(line[0], separator)) == width]
    names = [name.strip() for name in header] + [""] * (width - len(header) == 1 and tails.count("") > len(tails) / 2)
    return names, separator, text[start:]


def _split(text: str, names: list[str], separator: str) -> Block:
    keys, ragged = [str(number) for number in range(len(names))], {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = _cells(row.text, separator)
        return "skip"

    data = text.encode()
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(data or b"\n"),
            arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(data) + 2),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values='"' in text, invalid_row_handler=set_aside),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        raise InputError("it cannot be split into rows. Look for a quotation mark that is never closed.") from None
    is_malformed, is_short = np.zeros((2, len(cells) + len(ragged)), bool)
    if ragged:
        positions = np.array(list(ragged))
        is_malformed[positions] = [any(cell.strip() for cell in row[len(names) :]) for row in ragged.values()]
        is_short[positions] = [any(names[len(row) :]) for row in ragged.values()]
        padded = [dict(zip(keys, row + [""] * len(names), strict=False)) for row in ragged.values()]
        order = np.argsort(np.r_[np.delete(np.arange(len(is_malformed)), positions), positions])
        cells = pa.concat_tables([cells, pa.Table.from_pylist(padded, cells.schema)]).take(order)
    if '"' in text and len(cells) < text.strip("\n").count("\n") + 1:
        for column in cells.columns:
            _refuse_open_quote(column, separator, len(names))
    return Block(cells.rename_columns(names), is_malformed, is_short)


def _without_blank_rows(block: Block) -> Block:
    cells, is_malformed = block.cells, np.asarray(block.is_malformed)
    filled = _is_filled(cells.column(0))
    for column in cells.columns[1:]:
        filled = filled if filled.all() else filled | _is_filled(column)
    return (
        block
        if (filled := filled | is_malformed).all()
        else Block(cells.filter(filled), is_malformed[filled], np.asarray(block.is_short)[filled])
    )


def _is_filled(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(pc.and_not(pc.greater(pc.binary_length(column), 0), pc.utf8_is_space(column)))


def _refuse_open_quote(values: pa.Array, separator: str, width: int) -> None:
    """A quote left open swallows the rows after it. They show as a line, within one cell, that is a whole row."""
    escaped = re.escape(separator)
    if pc.any(pc.match_substring_regex(values, rf"\n([^\n{escaped}]*{escaped}){{{min(width - 1, 50)}}}")).as_py():
        raise InputError("a quotation mark opens a cell and is never closed, so it would swallow rows. Remove it.")
