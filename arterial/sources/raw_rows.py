"""One file's raw rows, as one Parquet file whose row groups are days or months."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np
import pyarrow as pa

from arterial.city.days import Period
from arterial.city.entries import Files
from arterial.lake.sql import Sql
from arterial.lake.store import Lake, Stored, Writer, digest
from arterial.sources.declaration import Source
from arterial.sources.index import DayOfFile, Forgotten, Member, RawFile
from arterial.sources.reading import values
from arterial.sources.reading.names import NameMask
from arterial.sources.reading.rows import with_days
from arterial.tables.declaration import with_columns
from arterial.threads import one_ahead

_ROWS_GATHERED = 200_000

# A file was corrected if the rows that it seems to have lost are there with other times, or in their places with other
# ids. Otherwise it has moved on if it has new readings after its old ones, or has none of the old, or has lost its
# first day, or has moved on before. Quantiles keep a few wild dates from deciding.
_HAS_MOVED_ON = """
    WITH lost AS (FROM old WHERE hash({series}, time) NOT IN (SELECT hash({series}, time) FROM new)),
    gained AS (FROM new WHERE hash({series}, time) NOT IN (SELECT hash({series}, time) FROM old)),
    olds AS (SELECT count(*) AS count, quantile_disc(day, 0.05) AS first_day, quantile_disc(filed_at,
        0.99) AS last FROM old),
    losts AS (
        SELECT count(*) AS lost_count, avg((
            {has_other_time} OR hash(row_number, item, time) IN (SELECT hash(row_number, item, time) FROM gained)
        )::INT) AS found_again FROM lost
    )
    SELECT strftime(last, '%Y-%m-%dT%H:%M:%SZ') AS until, found_again < 0.9 AND (
        $has_rolled OR lost_count > 0.99 * count OR EXISTS (FROM gained WHERE time > last)
        OR first_day < (SELECT quantile_disc(day, 0.01) FROM new)
    ) AS has_moved_on
    FROM olds, losts
"""
# A position is enough to know a row by. Speeds and counts recur, so they must stand in the same rows of the file, and
# vary enough for that to be no accident.
_SAME_PLACE = "hash({measured}) IN (SELECT hash({measured}) FROM gained)"
_SAME_ROW = """(
    SELECT avg((hash(row_number, item, {series}, {measured}) IN (
        SELECT hash(row_number, item, {series}, {measured}) FROM new
    ))::INT) >= 0.9 AND count(DISTINCT hash({series}, {measured})) >= 8 * count(DISTINCT hash({series})) FROM old
)"""
# A day is taken over from the first old reading that the new version still has, if it has most of those after it. A few
# late rows take nothing over. What the new version lacks within its own period was removed on purpose.
_LEFT_BEHIND = """
    WITH marked AS (
        SELECT *, time IS NOT NULL AND hash({series}, time) IN (SELECT hash({series}, time) FROM new) AS is_still_there
        FROM old
    ), firsts AS (SELECT day, min(filed_at) AS first FROM marked WHERE is_still_there GROUP BY day),
    taken_over AS (
        SELECT day, first FROM marked JOIN firsts USING (day) WHERE filed_at >= first
        GROUP BY ALL HAVING avg(is_still_there::INT) >= 0.5
    )
    SELECT marked.* REPLACE (file || $suffix AS file) FROM marked LEFT JOIN taken_over USING (day)
    WHERE NOT is_still_there AND (first IS NULL OR (
        filed_at < first AND NOT EXISTS (FROM taken_over AS earlier WHERE earlier.day = marked.day - 1)
    ))
    ORDER BY file, row_number, item
"""


@dataclass(frozen=True)
class RawRows:
    source: Source
    timezone: str
    lake: Lake
    sql: Sql

    def store(self, file: RawFile, pieces: Iterable[pa.Table]) -> RawFile:
        """`file` with these rows, and with the counts and digests of them."""
        with Writer(self.lake, self.source.raw) as writer:
            for rows in one_ahead(_gathered(pieces)):
                for part in _by_period(rows, self.source.period):
                    writer.write(part)
            file = file.model_copy(update={"data": writer.finish(), "members": {}, "days": {}})
        groups = self.sql.rows(
            f"""SELECT file, day, count(*) AS count, min(time) AS first, max(time) AS last,
                min(filed_at) AS start, max(filed_at) AS end, sum({self._hash})::VARCHAR AS values,
                sum(hash({self._hash}, row_number, item, problem))::VARCHAR AS rows FROM raw GROUP BY ALL
                ORDER BY ALL""",
            raw=self._stored(file),
        )
        for group in groups:
            day = file.days.setdefault(group["day"], DayOfFile(first=group["start"], last=group["end"]))
            day.first, day.last = min(day.first, group["start"]), max(day.last, group["end"])
            day.count, day.values = day.count + group["count"], day.values + int(group["values"])
            day.version = digest(day.version, group["file"], group["rows"])
            member = file.members.setdefault(group["file"], Member())
            member.rows_read += group["count"]
            member.first_time, member.last_time = member.first_time or group["first"], group["last"] or member.last_time
        return file

    def is_within(self, file: RawFile, other: RawFile) -> bool:
        """Whether another file has all its rows, as after it was renamed or compressed, or grew first."""
        if not (self._is_held(other) and file.days.keys() <= other.days.keys()):
            return False
        if all(part.values == other.days[day].values for day, part in file.days.items()):
            return True
        query = f"SELECT 1 FROM old WHERE {self._hash} NOT IN (SELECT {self._hash} FROM new) LIMIT 1"
        return self._is_held(file) and not self.sql.rows(query, old=self._stored(file), new=self._stored(other))

    def without_forgotten(self, file: RawFile, forgotten: Iterable[Forgotten]) -> RawFile:
        days = set()
        for gone in forgotten:
            part = file.days.get(gone.day)
            if not part or gone.place not in (None, file.place):
                continue
            if gone.content == file.content or gone.rows.values == part.values:
                days.add(gone.day)
            elif part.first <= gone.rows.last < part.last and gone.rows.first == part.first:
                span, named = "day = $day AND filed_at <= $last", {"day": gone.day, "last": gone.rows.last}
                (found,) = self.sql.rows(
                    f"SELECT sum({self._hash})::VARCHAR AS sum FROM old WHERE {span}", old=self._stored(file), **named
                )
                if found["sum"] == str(gone.rows.values):
                    file = self._rewritten(file, f"FROM old WHERE NOT ({span})", **named)
        return self.without_days(file, days)

    def with_ids_hashed(self, file: RawFile) -> RawFile:
        """For rows that were read with `keep_ids`, from a file that can no longer be read again."""
        personal = [column.name for column in self.source.columns if column.is_personal]
        names = NameMask(self.source, Files(path=file.pattern), self.lake.key)

        def hashed(rows: pa.Table) -> pa.Table:
            names.learn(rows.select(personal))
            labels = values.on_distinct(
                rows["file"].combine_chunks(), lambda found: pa.array(map(names.mask, found.to_pylist()))
            )
            return with_columns(
                rows, file=labels, **{n: values.Hasher(self.lake.key)(rows[n].combine_chunks()) for n in personal}
            )

        if not self._is_held(file):
            return file
        file = self.store(file, map(hashed, self.sql.chunks("FROM old", old=self._stored(file))))
        return file.model_copy(update={"label": names.mask(file.label), "keeps_ids": False})

    def refiled(self, file: RawFile) -> RawFile:
        """By the days of the city's present time zone."""
        return self._rewritten(file, "FROM old")

    def without_days(self, file: RawFile, days: Collection[date]) -> RawFile:
        if not days:
            return file
        if file.days.keys() <= set(days):  # this works even if the stored rows are lost
            return self.store(file, [])
        return self._rewritten(file, "FROM old WHERE NOT list_contains($days, day)", days=list(days))

    def rolled_away(self, old: RawFile, new: RawFile) -> list[RawFile]:
        """What a file has lost by moving on to another period; nothing if it was corrected."""
        if not self._is_held(old):
            return []
        series = (*self.source.series, *self.source.parts)
        measured = [column.name for column in self.source.columns if column.name not in (*series, "time")]
        names = {"series": ", ".join(series) or "0", "measured": ", ".join(measured)}
        is_placed = any(column.required and column.name.endswith("lon") for column in self.source.columns)
        names["has_other_time"] = (_SAME_PLACE if is_placed else _SAME_ROW).format(**names)
        (verdict,) = self.sql.rows(
            _HAS_MOVED_ON.format(**names), old=self._stored(old), new=self._stored(new), has_rolled=old.has_rolled
        )
        if not verdict["has_moved_on"]:
            return []
        suffix = f" (until {verdict['until']})"
        kept = self._rewritten(old, _LEFT_BEHIND.format(**names), suffix=suffix, new=self._stored(new))
        return (
            [kept.model_copy(update={"place": None, "label": old.label + suffix, "error": None})] if kept.data else []
        )

    def _rewritten(self, file: RawFile, query: str, **named: object) -> RawFile:
        if not self._is_held(file):
            return file
        rows = self.sql.chunks(query, old=self._stored(file), **named)
        return self.store(file, (with_days(chunk, self.timezone) for chunk in rows))

    @property
    def _hash(self) -> str:
        return f"hash({', '.join(column.name for column in self.source.columns)})"

    def _is_held(self, file: RawFile) -> bool:
        """Whether it has rows, and they are on the disk."""
        return file.data is not None and self.lake.holds(file.data)

    def _stored(self, file: RawFile) -> Stored:
        paths = (self.lake.root / file.data.path,) if file.data else ()
        return Stored(self.source.raw, paths, file.data.row_count if file.data else 0, file.content)


def _gathered(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """An archive may hold thousands of small tables, and each would be a row group."""
    held: list[pa.Table] = []
    count = 0
    for rows in pieces:
        held.append(rows)
        if (count := count + len(rows)) >= _ROWS_GATHERED:
            yield pa.concat_tables(held, promote_options="permissive")
            held, count = [], 0
    if count:
        yield pa.concat_tables(held, promote_options="permissive")


def _by_period(rows: pa.Table, period: Period | None) -> Iterator[pa.Table]:
    days = rows["day"].to_numpy().astype("datetime64[M]" if period == "month" else "datetime64[D]").view(np.int64)
    if (np.diff(days) < 0).any():
        order = np.argsort(days, kind="stable")
        rows, days = rows.take(order), days[order]
    cuts = np.r_[0, np.flatnonzero(np.diff(days)) + 1, len(days)]
    return (rows[start:end] for start, end in pairwise(cuts))
