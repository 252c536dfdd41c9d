"""Times as people write them.

What a file does not prove, such as whether the day or the month comes first, is asked for.
"""

import calendar
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arterial.errors import InputError
from arterial.sources.reading.values import measured_text, on_distinct

NO_TIME = np.iinfo(np.int64).min
_FIRST_S, _LAST_S = 631_152_000, 4_102_444_800  # 1990 and 2100: outside them, a device's clock was not set
_MONTHS = {name.lower(): n for names in (calendar.month_name, calendar.month_abbr) for n, name in enumerate(names) if n}
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[T _]?(\d\d)(\d\d)(\d\d)?(?:\.?(\d{3}))?)?(Z|[+-]\d{4})?$"
_RANGE = (
    r"(?P<start_hour>\d\d?):(?P<start_minute>\d\d)(?::00)? ?[-~\x{2013}至] "
    r"?(?P<end_hour>\d\d?):(?P<end_minute>\d\d)(?::\d\d)?$"
)
_WRITTEN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})[-/. 年]+(?P<b>\d{1,2}|[a-z]{3,9})[-/., 月]+(?P<c>\d{1,4})[日.,]?"
    r"(?:(?:[T _]+|日)(?P<hour>\d{1,2})[:.时](?P<minute>\d{1,2})"
    r"(?:[:.分](?P<second>\d{1,2})(?:[.,](?P<part>\d{1,9}))?)?[分秒]?)?"
    r" ?(?P<half>[AP]M)? ?(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?$"
)


class Times(NamedTuple):
    """Microseconds since 1970: in UTC, or where `is_local`, on a local clock."""

    micros: NDArray[np.int64]
    is_local: NDArray[np.bool_]


class TimeReader:
    """For one file, so that what its first rows prove holds for the rest."""

    def __init__(self, time_format: str | None) -> None:
        self._format = time_format
        self._day_first: bool | None = None

    def read(self, values: pa.Array) -> Times:
        micros, is_local = self._read(values)
        return Times(np.where((micros >= _FIRST_S * 10**6) & (micros < _LAST_S * 10**6), micros, NO_TIME), is_local)

    def _read(self, values: pa.Array) -> Times:
        if pa.types.is_timestamp(values.type):
            micros = values.cast(pa.timestamp("us", values.type.tz), safe=False).cast(pa.int64()).fill_null(NO_TIME)
            return Times(micros.to_numpy(), np.full(len(values), values.type.tz is None))
        if pa.types.is_floating(values.type):  # as text, large ones would take an exponent
            values = pc.if_else(pc.less(pc.abs(values), 1e19), values, None).cast(pa.decimal128(26, 6), safe=False)
        values = values.cast(pa.string()) if self._format else _starts_of_ranges(values.cast(pa.string()))
        for plain in () if self._format else (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.int64()):
            try:
                typed = values[:100].cast(plain) and values.cast(plain)
            except pa.ArrowInvalid:
                continue
            if plain != pa.int64():
                return self._read(typed)
            if (micros := _unix(typed.fill_null(0).to_numpy(), 0)).min(initial=0) != NO_TIME:
                return Times(micros, np.zeros(len(values), bool))
        encoded = values.fill_null("").dictionary_encode()
        distinct = measured_text(encoded.dictionary)
        times = self._formatted(distinct, self._format) if self._format else self._written(distinct)
        return Times(*(part[encoded.indices.to_numpy()] for part in times))

    def _formatted(self, text: pa.Array, time_format: str) -> Times:
        try:
            parsed = pd.to_datetime(text.to_pandas(), format=time_format, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise InputError(f"`time_format` cannot be used ({error}).") from error
        is_local = "%z" not in time_format.lower()
        return Times(parsed.dt.as_unit("us").array.asi8, np.full(len(text), is_local))

    def _written(self, text: pa.Array) -> Times:
        spelled = _rewritten(
            text, (r" ?上午 ?(.*)", r" \1 AM"), (r" ?下午 ?(.*)", r" \1 PM"), (r"(\d)[时点]( [AP]M)?$", r"\1:00\2")
        )
        spelled = pc.replace_substring_regex(spelled, _COMPACT, r"\1-\2-\3 \4:\5:\6.\7 \8")
        spelled = pc.replace_substring_regex(spelled, r"( ::|:)?\. (Z|[+-]\d{4})?$", r"\2")
        parts = pc.extract_regex(pc.utf8_trim_whitespace(spelled), _WRITTEN)

        def field(name: str) -> pa.Array:
            return pc.struct_field(parts, name).fill_null("")

        def number(name: str) -> NDArray[np.int64]:
            """0 if absent; a month's name gives its number, negated."""
            encoded = pc.utf8_lower(field(name)).dictionary_encode()
            values = [
                int(v) if v.isdigit() else -_MONTHS.get(v, 99) if v else 0 for v in encoded.dictionary.to_pylist()
            ]
            return np.array(values, np.int64).take(np.asarray(encoded.indices))

        def present(name: str) -> NDArray[np.bool_]:
            return np.asarray(pc.not_equal(field(name), ""))

        a, b, c = number("a"), number("b"), number("c")
        year_first = a > 999
        day_first = (b < 0) | ((a > 0) & self._order(text, (c > 999) & (a > 0) & (b > 0) & (a != b), a, b))
        year, day = np.where(year_first, a, c), np.where(year_first, c, np.where(day_first, a, b))
        month = np.abs(np.where(year_first | day_first, b, a))
        hour, minute, second = number("hour"), number("minute"), number("second")
        is_afternoon = np.asarray(pc.equal(pc.utf8_upper(field("half")), "PM"))
        hour = np.where(present("half") & (hour <= 12), hour % 12 + 12 * is_afternoon, hour)

        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        dates = months.astype("datetime64[D]") + (day - 1)
        seconds = hour * 3600 + minute * 60 + second
        is_real = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
        is_real &= (seconds <= 86_400) & (minute < 60) & (second <= 60)
        east = np.where(np.asarray(pc.equal(field("sign"), "-")), -1, 1)
        seconds += dates.astype(np.int64) * 86_400 - east * (number("zone_hour") * 3600 + number("zone_minute") * 60)
        micros = np.where(is_real, seconds * 10**6 + _millionths(field("part")), NO_TIME)

        counted = pc.extract_regex(text, r"^(?P<whole>\d{9,18}|[1-4]\d{18})(?:[.,](?P<part>\d+))?$")
        whole = pc.struct_field(counted, "whole").fill_null("0").cast(pa.int64()).to_numpy()
        unix = _unix(whole, _millionths(pc.struct_field(counted, "part").fill_null("")))
        return Times(np.where(unix != NO_TIME, unix, micros), (unix == NO_TIME) & ~present("utc") & ~present("sign"))

    def _order(self, text: pa.Array, matters: NDArray[np.bool_], a: NDArray[np.int64], b: NDArray[np.int64]) -> bool:
        if self._day_first is None and matters.any():
            day_first, month_first = (matters & (a > 12) & (b <= 12)).any(), (matters & (b > 12) & (a <= 12)).any()
            if day_first == month_first:
                raise InputError(
                    f"the date in {text[int(matters.argmax())].as_py()!r} could have the day or the month "
                    f"first. Say which "
                    'with `time_format`, as in "%d/%m/%Y %H:%M:%S" or "%m/%d/%Y %H:%M:%S".'
                )
            self._day_first = bool(day_first)
        return bool(self._day_first)


def _starts_of_ranges(values: pa.Array) -> pa.Array:
    """08:00-09:00 is an hour, and not a time nine hours west, if every row's end lies just after its start."""
    if not pc.any(pc.match_substring_regex(values[:20], _RANGE)).as_py():
        return values
    distinct = values.unique()
    parts = pc.extract_regex(distinct, _RANGE).drop_null()
    start, end = (
        np.asarray(parts.field(f"{side}_hour").cast(pa.int32())) * 60
        + np.asarray(parts.field(f"{side}_minute").cast(pa.int32()))
        for side in ("start", "end")
    )
    is_iso = pc.any(pc.match_substring_regex(distinct, r"\dT\d|:\d\d:\d\d-\d\d:\d\d$")).as_py()
    if is_iso or ((end - start - 1) % 1440 >= (180 if len(set(end)) < 3 else 1440)).any():
        return values
    return pc.replace_substring_regex(values, _RANGE, r"\1:\2")


def joined(parts: list[pa.Array], *, as_written: bool) -> pa.Array:
    """A date, or a year, a month and a day; and then a time of day, or an hour, a minute and a second."""
    texts = [on_distinct(part.cast(pa.string()), _tidy_part) for part in parts]
    if as_written:
        return pc.binary_join_element_wise(*texts, " ")
    is_date = pc.any(pc.greater(pc.utf8_length(texts[0]), 4)).as_py() or len(texts) < 3
    day, clock = (texts[0], texts[1:]) if is_date else (pc.binary_join_element_wise(*texts[:3], "-"), texts[3:])
    if not clock:
        return day
    day = on_distinct(
        day, lambda cells: _rewritten(cells, (r"[T ]00:00(:00(\.0+)?)?$", ""), (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"))
    )
    given = pc.binary_join_element_wise(*clock, ":")
    # Spreadsheets drop leading zeros, so among 0, 100 and 2300 a 30 is half past midnight.
    longest = (
        pc.max(
            pc.utf8_length(pc.struct_field(pc.extract_regex(given.unique(), r"^(?P<n>\d{1,6})(?: ?[A-Z]+)?$"), "n"))
        ).as_py()
        or 0
    )
    width = longest + longest % 2
    padded = rf"^0*(\d{{{width}}})( ?[A-Z]+)?$"
    shapes = {2: r"\1:00", 4: r"\1:\2", 6: r"\1:\2:\3"}.get(width)

    def tidy(cells: pa.Array) -> pa.Array:
        cells = _rewritten(cells, (r"^(1899|190[04])-\d\d-\d\d[T ]", ""))
        if shapes:
            cells = _rewritten(
                cells,
                (r"^(\d{1,6}( ?[A-Z]+)?)$", r"00000\1"),
                (padded, r"\1\2"),
                ("^" + r"(\d\d)" * (width // 2) + r"( ?[A-Z]+)?$", shapes + rf"\{width // 2 + 1}"),
            )
        return cells

    clock_text = on_distinct(given, tidy)
    is_whole = on_distinct(
        clock_text,
        lambda cells: pc.match_substring_regex(cells, r"^\d+[-/]\w+[-/]\d|\d{4}\D|^\d{8}|^\d\d?\.\d\d?\.\d{4}"),
    )
    return pc.if_else(is_whole, clock_text, pc.binary_join_element_wise(day, clock_text, " "))


def _tidy_part(cells: pa.Array) -> pa.Array:
    return _rewritten(measured_text(cells), (r"^(\d+)\.0$", r"\1"))


def _rewritten(cells: pa.Array, *changes: tuple[str, str]) -> pa.Array:
    for pattern, replacement in changes:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _millionths(decimals: pa.Array) -> NDArray[np.int64]:
    return np.asarray(pc.utf8_slice_codeunits(pc.utf8_rpad(decimals, 6, "0"), 0, 6).cast(pa.int64()))


def _unix(whole: NDArray[np.int64], millionths: NDArray[np.int64] | int) -> NDArray[np.int64]:
    """Seconds, milli-, micro- or nanoseconds. At most one of them, or a compact date, gives a plausible year."""
    micros = np.full(len(whole), NO_TIME)
    for per_second in (1, 10**3, 10**6, 10**9):
        fits = (whole >= _FIRST_S * per_second) & (whole < _LAST_S * per_second)
        if fits.any():
            scaled = whole * (10**6 // per_second) + millionths // per_second if per_second < 10**9 else whole // 1000
            micros = np.where(fits, scaled, micros)
    return micros
