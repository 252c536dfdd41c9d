"""Cells into numbers, flags and hashed ids. Empty is NULL, and a value that cannot be read is NaN."""

import hashlib
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NO_VALUE = ["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "--"]
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "是"), "1"),
    **dict.fromkeys(("false", "f", "no", "n", "否"), "0"),
}


def on_distinct(values: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    encoded = values.dictionary_encode()
    return convert(encoded.dictionary).take(encoded.indices)


def text(values: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def measured_text(values: pa.Array) -> pa.Array:
    """Without the usual spellings of nothing. Ids do not come this way, since `NA` may be one."""
    plain = text(pc.utf8_normalize(values.cast(pa.string()), "NFKC"))
    return pc.if_else(pc.is_in(pc.utf8_lower(plain), pa.array(_NO_VALUE)), None, plain)


def replaced(values: pa.Array, meanings: Mapping[str, object]) -> pa.Array:
    """With each cell that is a key of `meanings`, in any letter case, replaced by its meaning."""
    lowered = {key.strip().casefold(): None if value is None else str(value) for key, value in meanings.items()}

    def convert(distinct: pa.Array) -> pa.Array:
        return pa.array([lowered.get(cell.strip().casefold(), cell) for cell in distinct.to_pylist()], pa.string())

    return on_distinct(values.cast(pa.string()), convert)


def numbers(values: pa.Array) -> pa.Array:
    """A comma is a decimal mark."""
    try:
        parsed = values.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        plain = pc.replace_substring(pc.replace_substring(measured_text(values), ",", "."), "\N{MINUS SIGN}", "-")
        return pc.if_else(pc.match_substring_regex(plain, _NUMBER), plain, "nan").cast(pa.float64())
    return pc.if_else(pc.is_nan(parsed), None, parsed)


def flags(values: pa.Array) -> pa.Array:
    parsed = numbers(replaced(values, _FLAGS))
    return pc.if_else(pc.or_(pc.equal(parsed, 0), pc.equal(parsed, 1)), parsed, np.nan)


def keyed_hash(value: str, key: bytes) -> str:
    """64 bits of keyed BLAKE2b: among ten million ids, the chance that any two collide is three in a million."""
    return hashlib.blake2b(value.encode(), key=key, digest_size=8).hexdigest()


def hashed(ids: pa.Array, key: bytes) -> pa.Array:
    def convert(distinct: pa.Array) -> pa.Array:
        return pa.array([value and keyed_hash(value, key) for value in text(distinct).to_pylist()], pa.string())

    return on_distinct(ids, convert)
