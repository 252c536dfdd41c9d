"""Wide files, which have a column for each site, as a row for each cell."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arterial.city.entries import Files
from arterial.city.options import column_key
from arterial.errors import InputError
from arterial.sources.declaration import Source
from arterial.sources.reading.columns import names_used
from arterial.sources.reading.delimited import Block
from arterial.sources.reading.values import TOTALS, measured_text

_NO_SITES = {"", "no", "no.", "index", "weekday", "day_of_week", "序号", "星期", *TOTALS}


def melted(block: Block, source: Source, options: Files) -> Block:
    """Every named column is a site, unless a setting reads it or it has the name of one of the source's own."""
    cells, value, series = block.cells, str(options.wide), source.series[0]
    used = {*map(column_key, names_used(source, options)), *(column.name for column in source.columns)}
    own = [number for number, name in enumerate(cells.column_names) if column_key(name) in used]
    sites = [
        number
        for number, name in enumerate(cells.column_names)
        if number not in own and _is_named(name) and not _is_prose(cells.column(number))
    ]
    if not sites:
        raise InputError("`wide` is set, but it has no column that could be a site.")
    row, site = np.divmod(np.arange(len(cells) * len(sites)), len(sites))
    values = pa.concat_arrays([cells.column(number).combine_chunks().cast(pa.string()) for number in sites])
    long = {cells.column_names[number]: cells.column(number).take(row) for number in own}
    long |= {series: pa.array([cells.column_names[number] for number in sites]).take(site)}
    return block._replace(
        cells=pa.table(long | {value: values.take(site * len(cells) + row)}),
        is_malformed=np.broadcast_to(block.is_malformed, len(cells))[row],
        is_short=False,
        items=np.array(sites) + 1,
    )


def _is_prose(column: pa.ChunkedArray) -> bool:
    """Words and no digit, as in a column of remarks."""
    if not pa.types.is_string(column.type) or any(map(str.isdigit, column[0].as_py() or "" if len(column) else "0")):
        return False
    words = measured_text(column.unique()).drop_null()
    return bool(len(words)) and not pc.any(pc.match_substring_regex(words, r"\d|^#")).as_py()


def _is_named(name: str) -> bool:
    """Not a row number, a day of the week or a total, which spreadsheets and pandas put beside the sites."""
    return column_key(name) not in _NO_SITES and not name.startswith(("Unnamed: ", "__index_level_"))
