"""Raw follows files: each new or changed one is read once, into one Parquet file whose row groups are days.

A changed file is a correction, and replaces its old version, unless it has *rolled on*: it now covers a later time, as
a log that is overwritten every night does. Then the rows that it has lost stay, as do those of a file that is gone.
"""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from arterial.city.options import Files
from arterial.city.settings import City
from arterial.errors import InputError, SettingsError
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Check, Lake, Stored, Writer, digest, file_digest
from arterial.progress import with_progress
from arterial.sources.declaration import Source
from arterial.sources.index import (
    READER_VERSION,
    Found,
    Index,
    Member,
    RawFile,
    find_files,
    load_index,
    place_of,
    present_files,
    save_index,
)
from arterial.sources.reading.rows import FileReader, with_days
from arterial.tables.accounts import FILES_READ

_SAVE_EVERY_S = 20
_THREADS = 2
_FILES_NAMED = 10


@dataclass(frozen=True)
class RawStore:
    """One source's raw rows. Whoever changes them holds the lock of its raw step."""

    source: Source
    city: City
    lake: Lake
    sql: Sql

    def ingest(self) -> Made:
        found = {place_of(file.name, self.lake): file for file in present_files(self.city, self.source)}
        index = load_index(self.lake, self.source)
        if not found and not index.files:
            paths = " or ".join(str(self.city.locate(options.path)) for options in getattr(self.city, self.source.name))
            raise SettingsError(f"[[{self.source.name}]]: no file matches {paths}. Correct `path`.")
        files = [self._rezoned(file) if index.timezone != self.city.timezone else file for file in index.files]
        current = {file.place: file for file in files if file.place}
        history = [file for file in files if not file.place]

        def save() -> None:
            save_index(self.lake, self.source, Index(timezone=self.city.timezone, files=[*history, *current.values()]))

        changed, saved_at = (
            [place for place in found if not self._is_read(found[place], current.get(place))],
            time.monotonic(),
        )
        pool = ThreadPoolExecutor(_THREADS)
        try:
            results = pool.map(lambda place: self._refresh(place, found[place], current.get(place)), changed)
            for new, rolled_away in with_progress(results, f"Reading {self.source.name} files", len(changed)):
                current[str(new.place)] = new
                history += rolled_away
                if time.monotonic() > saved_at + _SAVE_EVERY_S:
                    save()
                    saved_at = time.monotonic()
        finally:
            pool.shutdown(cancel_futures=True)

        history = self._worth_keeping(
            [*history, *(current.pop(place) for place in current.keys() - found)], current.values()
        )
        current |= {file.place: file for file in history if file.place}
        history = [file for file in history if not file.place]
        save()
        yield from self.accounts()

    def accounts(self) -> Made:
        files = sorted(load_index(self.lake, self.source).files, key=lambda file: file.label)
        rows, problems = [], []
        for file in files:
            error = file.error
            if file.data and not self.lake.holds(file.data):
                error = f"its stored rows, {file.data.path}, are lost. Put the file back, or `arterial forget` it."
            problems += [f"{file.label}: {error}"] if error else []
            for label, member in (file.members or {file.label: Member()}).items():
                rows.append({"source": self.source.name, "file": label, "message": error, **member.model_dump()})
        yield FILES_READ, pa.Table.from_pylist(rows, FILES_READ.schema)
        empty = sum(not row["rows_read"] and not row["message"] for row in rows)
        counts = {"files": len(rows), "empty_files": empty, "unreadable_files": len(problems)}
        more = [f"`source_files` lists {len(problems) - _FILES_NAMED} more."] * (len(problems) > _FILES_NAMED)
        summary = f"{sum(row['rows_read'] for row in rows):,} rows in {len(rows):,} files, {empty} of them empty."
        yield Check(passed=not problems, message="\n".join(problems[:_FILES_NAMED] + more) or summary, counts=counts)

    def rewritten(self, file: RawFile, query: str, **named: object) -> RawFile:
        """A file with its rows, `old` in the query, changed or thinned."""
        if not (file.data and self.lake.holds(file.data)):
            return file
        rows = self.sql.chunks(query, old=self._stored(file), **named)
        return self._store(file, (with_days(chunk, self.city.timezone) for chunk in rows))

    def _rezoned(self, file: RawFile) -> RawFile:
        return self.rewritten(file, "FROM old")

    def _reading(self, options: Files) -> str:
        return digest(READER_VERSION, options.model_dump(exclude={"path"}, exclude_defaults=True), self.city.timezone)

    def _is_read(self, found: Found, old: RawFile | None, content: str | None = None) -> bool:
        if old is None or old.reading != self._reading(found.options) or (old.data and not self.lake.holds(old.data)):
            return False
        return old.content == content if content else old.stat == found.stat and old.pattern == found.options.path

    def _refresh(self, place: str, found: Found, old: RawFile | None) -> tuple[RawFile, list[RawFile]]:
        """The file as it is now, and what remains of a version that it has rolled on from."""
        reader = FileReader(self.source, found.options, self.city.timezone, self.lake.key)
        try:
            content = file_digest(found.path)
        except OSError:  # reading it will say why
            content = "unread"
        seen = {
            "pattern": found.options.path,
            "stat": found.stat,
            "content": content,
            "reading": self._reading(found.options),
        }
        if old and self._is_read(found, old, content):
            return old.model_copy(update=seen), []
        new = RawFile.model_validate({"place": place, "label": reader.mask(found.name), **seen})
        try:
            new = self._store(new, reader.read(found.path, found.name))
        except InputError as error:
            return (old or new).model_copy(update={**seen, "error": str(error)}), []
        new.members = {label: new.members.get(label, Member()) for label in reader.labels}
        if len(reader.labels) == 1 and reader.labels[0].count("/") == found.name.count("/"):
            new.label = reader.labels[0]
        return new, self._rolled_away(old, new) if old and old.content != content else []

    def _store(self, file: RawFile, pieces: Iterable[pa.Table]) -> RawFile:
        with Writer(self.lake, self.source.raw) as writer:
            for rows in pieces:
                for day in _by_day(rows):
                    writer.write(day)
            file = file.model_copy(update={"data": writer.finish(), "members": {}, "days": {}})
        values = ", ".join(column.name for column in self.source.columns)
        groups = self.sql.rows(
            f"""SELECT file, day, count(*) AS count, sum(hash({values}, row_number, item, problem))::VARCHAR AS sum,
                min(time) AS first, max(time) AS last FROM raw GROUP BY ALL ORDER BY ALL""",
            raw=self._stored(file),
        )
        for group in groups:
            count, version = file.days.get(group["day"], (0, ""))
            file.days[group["day"]] = (count + group["count"], digest(version, group["file"], group["sum"]))
            member = file.members.setdefault(group["file"], Member())
            member.rows_read += group["count"]
            member.first_time, member.last_time = member.first_time or group["first"], group["last"] or member.last_time
        file.rows = digest(sum(int(group["sum"]) for group in groups))
        return file

    def _stored(self, file: RawFile) -> Stored:
        paths = (self.lake.root / file.data.path,) if file.data else ()
        return Stored(self.source.raw, paths, file.data.row_count if file.data else 0, file.rows)

    def _rolled_away(self, old: RawFile, new: RawFile) -> list[RawFile]:
        """Spans leave out the first and last hundredth of the rows, so that a few wild dates do not decide."""
        if not (old.data and self.lake.holds(old.data)):
            return []
        same = " AND ".join(
            f"old.{column.name} IS NOT DISTINCT FROM new.{column.name}" for column in self.source.columns
        )
        lost = f"FROM old ANTI JOIN new ON {same}"
        (verdict,) = self.sql.rows(
            f"""WITH was AS (SELECT quantile_disc(filed_at, [0.01, 0.99]) AS was FROM old),
                now AS (SELECT quantile_disc(filed_at, [0.01, 0.99]) AS now FROM new)
                SELECT strftime(max(filed_at), '%Y-%m-%dT%H:%M:%SZ') AS until,
                    any_value(now IS NULL OR now[2] > was[2] OR now[2] < was[1]) AS has_moved,
                    avg(coalesce(filed_at BETWEEN now[1] AND now[2], false)::INT) < 0.05 AS loses_only_outside
                FROM ({lost}), was, now""",
            old=self._stored(old),
            new=self._stored(new),
        )
        if not (verdict["has_moved"] and verdict["loses_only_outside"]):
            return []
        suffix = f" (until {verdict['until']})"
        kept = self.rewritten(
            old,
            f"SELECT * REPLACE (file || $suffix AS file) {lost} ORDER BY file, row_number, item",
            suffix=suffix,
            new=self._stored(new),
        )
        return [kept.model_copy(update={"place": None, "label": old.label + suffix, "error": None})]

    def _worth_keeping(self, absent: list[RawFile], present: Iterable[RawFile]) -> list[RawFile]:
        """Of the files that no entry finds: not one that was renamed, nor one still there that the settings now pass
        by.
        """
        seen = {file.rows for file in present if file.data and self.lake.holds(file.data)}
        passed_by = {
            place_of(found.name, self.lake)
            for pattern in {file.pattern for file in absent}
            for found in find_files(self.city, Files(path=pattern))
        }
        kept = []
        for file in sorted(absent, key=lambda file: file.label):
            if file.data and file.rows not in seen and file.place not in passed_by:
                seen.add(file.rows)
                kept.append(file.model_copy(update={"error": None}))
        return kept


def _by_day(rows: pa.Table) -> Iterator[pa.Table]:
    days = rows["day"].cast(pa.int32()).to_numpy()
    if (np.diff(days) < 0).any():
        order = np.argsort(days, kind="stable")
        rows, days = rows.take(order), days[order]
    cuts = np.r_[0, np.flatnonzero(np.diff(days)) + 1, len(days)]
    return (rows[start:end] for start, end in pairwise(cuts))
