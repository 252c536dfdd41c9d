"""One file's raw rows, as one Parquet file whose row groups are days."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np
import pyarrow as pa

from arterial.lake.sql import Sql
from arterial.lake.store import Lake, Stored, Writer, digest
from arterial.sources.declaration import Source
from arterial.sources.index import DayOfFile, Member, RawFile
from arterial.sources.reading.rows import with_days

# A file was corrected if its rows are still in their places, each with its time or its measurements. Otherwise it has
# moved on if it has new readings after its old ones (the last hundredth aside, which may be wild), or none of them.
_HAS_MOVED_ON = """
    WITH olds AS (
        SELECT quantile_disc(filed_at, 0.99) AS last, avg(stays::INT) AS in_place, avg(is_still_there::INT) AS shared
        FROM (
            SELECT filed_at, hash({series}, time) IN (SELECT hash({series}, time) FROM new) AS is_still_there,
                hash(row_number, item, time) IN (SELECT hash(row_number, item, time) FROM new)
                OR hash(row_number, item, {measured}) IN (SELECT hash(row_number, item, {measured}) FROM new) AS stays
            FROM old
        )
    )
    SELECT strftime(last, '%Y-%m-%dT%H:%M:%SZ') AS until, in_place < 0.9 AND (shared < 0.01 OR EXISTS (
        FROM new WHERE time > last AND hash({series}, time) NOT IN (SELECT hash({series}, time) FROM old)
    )) AS has_moved_on
    FROM olds
"""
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
            for rows in pieces:
                for day in _by_day(rows):
                    writer.write(day)
            file = file.model_copy(update={"data": writer.finish(), "members": {}, "days": {}})
        values = ", ".join(column.name for column in self.source.columns)
        groups = self.sql.rows(
            f"""SELECT file, day, count(*) AS count, min(time) AS first, max(time) AS last,
                sum(hash({values}))::VARCHAR AS values, sum(hash({values}, row_number, item, problem))::VARCHAR AS rows
                FROM raw GROUP BY ALL ORDER BY ALL""",
            raw=self._stored(file),
        )
        for group in groups:
            day = file.days.setdefault(group["day"], DayOfFile())
            day.count += group["count"]
            day.version = digest(day.version, group["file"], group["rows"])
            day.values = digest(day.values, group["values"])
            member = file.members.setdefault(group["file"], Member())
            member.rows_read += group["count"]
            member.first_time, member.last_time = member.first_time or group["first"], group["last"] or member.last_time
        file.rows = digest(sum(int(group["rows"]) for group in groups))
        return file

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
        if not (old.data and self.lake.holds(old.data)):
            return []
        measured = [column.name for column in self.source.columns if column.name not in (*self.source.series, "time")]
        names = {"series": ", ".join(self.source.series), "measured": ", ".join(measured)}
        (verdict,) = self.sql.rows(_HAS_MOVED_ON.format(**names), old=self._stored(old), new=self._stored(new))
        if not verdict["has_moved_on"]:
            return []
        suffix = f" (until {verdict['until']})"
        kept = self._rewritten(old, _LEFT_BEHIND.format(**names), suffix=suffix, new=self._stored(new))
        return (
            [kept.model_copy(update={"place": None, "label": old.label + suffix, "error": None})] if kept.data else []
        )

    def _rewritten(self, file: RawFile, query: str, **named: object) -> RawFile:
        if not (file.data and self.lake.holds(file.data)):
            return file
        rows = self.sql.chunks(query, old=self._stored(file), **named)
        return self.store(file, (with_days(chunk, self.timezone) for chunk in rows))

    def _stored(self, file: RawFile) -> Stored:
        paths = (self.lake.root / file.data.path,) if file.data else ()
        return Stored(self.source.raw, paths, file.data.row_count if file.data else 0, file.rows)


def _by_day(rows: pa.Table) -> Iterator[pa.Table]:
    days = rows["day"].cast(pa.int32()).to_numpy()
    if (np.diff(days) < 0).any():
        order = np.argsort(days, kind="stable")
        rows, days = rows.take(order), days[order]
    cuts = np.r_[0, np.flatnonzero(np.diff(days)) + 1, len(days)]
    return (rows[start:end] for start, end in pairwise(cuts))
