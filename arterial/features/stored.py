"""Between the lake's tables and the arrays of a panel."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import Array, Mask
from arterial.features.calendar import Clock
from arterial.features.panel import Panel


def labels(numbers: Array, names: Sequence[str], is_null: Mask | None = None) -> pa.Array:
    return pa.DictionaryArray.from_arrays(
        pa.array(numbers.astype(np.int32), mask=is_null), pa.array(names, pa.string())
    )


def timestamps(instants: Array) -> pa.Array:
    return pa.array(instants.astype(np.int64) * 10**6, pa.timestamp("us", "UTC"))


def instants_of(column: pa.ChunkedArray) -> Array:
    return np.asarray(column.cast(pa.int64()).to_numpy() // 10**6)


def numbers_in(column: pa.ChunkedArray, ids: Sequence[str]) -> Array:
    """Each id's position, or -1."""
    if not len(column):
        return np.zeros(0, np.int32)
    encoded = pc.dictionary_encode(column).combine_chunks()
    positions = (
        pc.index_in(encoded.dictionary, ids if isinstance(ids, pa.Array) else pa.array(ids, pa.string()))
        .fill_null(-1)
        .to_numpy()
    )
    return np.asarray(positions[encoded.indices.to_numpy()])


def cell_columns(panel: Panel, day: date, id_name: str, slots: Array | slice = slice(None)) -> Mapping[str, pa.Array]:
    """The keys of a day's cells, series by series."""
    clock, count = Clock(*(part[slots] for part in panel.calendar.clock_of(day))), len(panel.ids)
    return {
        id_name: labels(np.arange(count).repeat(len(clock.instants)), panel.ids),
        "slot": timestamps(np.tile(clock.instants, count)),
        "day": pa.repeat(day, count * len(clock.instants)),
        "hour": pa.array(np.tile(clock.of_day * panel.calendar.slot_minutes // 60, count), pa.int32()),
    }
