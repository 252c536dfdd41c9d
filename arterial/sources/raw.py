"""Raw follows files: each new or changed one is read once.

A changed file is a correction, and replaces its old version, unless it has *rolled on*: it now covers a later time, as
a log that is overwritten every night does. Then the rows that it has lost stay, as do those of a file that is gone.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from arterial.city.entries import Files
from arterial.city.settings import City
from arterial.errors import InputError
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Check, Lake, digest, file_digest
from arterial.progress import with_progress
from arterial.sources.declaration import Source
from arterial.sources.history import worth_keeping
from arterial.sources.index import (
    READER_VERSION,
    SAMPLE_CHARS,
    Found,
    Index,
    Member,
    RawFile,
    find_files,
    load_index,
    place_of,
    present_files,
    require_matches,
    sample_sizes,
    save_index,
)
from arterial.sources.raw_rows import RawRows
from arterial.sources.reading.files import FileReader
from arterial.sources.reading.names import hide_name
from arterial.tables.accounts import FILES_READ

_SAVE_EVERY_S = 20
_THREADS = 2
_FILES_NAMED = 10


class Ingestion:
    """One pass over a source's files, under the lock of its raw step."""

    def __init__(self, source: Source, city: City, lake: Lake, sql: Sql) -> None:
        self._source, self._city, self._lake = source, city, lake
        self._rows = RawRows(source, city.timezone, lake, sql)
        self._before = load_index(lake, source)
        entries = (find_files(city, options, source.takes) for options in source.entries(city) if city.is_sample)
        self._samples = {name: size for files in entries for name, size in sample_sizes(files).items()}

    def run(self) -> Made:
        source, city = self._source, self._city
        found = {
            place_of(file.name, self._lake): file
            for file in present_files(city, source)
            if not city.is_sample or file.name in self._samples
        }
        if city.is_sample or not (found or self._before.files or self._before.forgotten):
            require_matches(city, source)
        files = (
            self._before.files
            if self._before.timezone == city.timezone
            else [*map(self._rows.refiled, self._before.files)]
        )
        current = {file.place: file for file in files if file.place}
        history = [file for file in files if not file.place]

        changed = [
            place for place, file in found.items() if file.is_settled and not self._is_read(file, current.get(place))
        ]
        pool, saved_at = ThreadPoolExecutor(_THREADS), time.monotonic()
        try:
            results = pool.map(lambda place: self._read(place, found[place], current.get(place)), changed)
            for new, rolled_away in with_progress(results, f"Reading {source.name} files", len(changed)):
                current[str(new.place)] = new
                history += rolled_away
                if time.monotonic() > saved_at + _SAVE_EVERY_S:
                    self._save([*history, *current.values()])
                    saved_at = time.monotonic()
        finally:
            pool.shutdown(cancel_futures=True)

        history += [current.pop(place) for place in current.keys() - found]
        return self._accounts(
            self._save([*worth_keeping(history, current.values(), city, self._rows), *current.values()])
        )

    def _save(self, files: list[RawFile]) -> Index:
        # Among files named after their vehicles, one with no rows is named after a vehicle too.
        by_id = {file.pattern for file in files if file.has_id_in_name}
        files = [
            hide_name(f, self._lake.key) if f.pattern in by_id and not (f.data or f.has_id_in_name) else f
            for f in files
        ]
        index = self._before.model_copy(update={"timezone": self._city.timezone, "files": files})
        save_index(self._lake, self._source, index)
        return index

    def _reading(self, options: Files) -> str:
        return digest(READER_VERSION, options.reading(), self._city.timezone)

    def _is_read(self, found: Found, old: RawFile | None, content: str | None = None) -> bool:
        if old is None or old.reading != self._reading(found.options) or (old.data and not self._lake.holds(old.data)):
            return False
        return old.content == content if content else old.stat == found.stat and old.pattern == found.options.path

    def _read(self, place: str, found: Found, old: RawFile | None) -> tuple[RawFile, list[RawFile]]:
        """The file as it is now, and what remains of a version that it has rolled on from."""
        reader = FileReader(
            self._source, found.options, self._city.timezone, self._lake.key, self._samples.get(found.name)
        )
        try:
            content = "sample" if self._samples else file_digest(found.path)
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
        new = RawFile.model_validate({"place": place, "label": "", "keeps_ids": found.options.keep_ids, **seen})
        try:
            new = self._rows.store(new, reader.read(found.path, found.name))
        except InputError as error:
            if self._samples.get(found.name, SAMPLE_CHARS) < SAMPLE_CHARS:  # more rows may show the order of its dates
                self._samples[found.name] = SAMPLE_CHARS
                return self._read(place, found, old)
            new, seen["error"] = old or new, str(error)
        if not new.label:
            new.label = reader.names.mask(found.name)
            new.has_id_in_name = new.label != found.name
        if "error" in seen:
            return new.model_copy(update=seen), []
        empty = {label: Member() for label in reader.labels or [new.label] if label not in new.members}
        new = self._rows.without_forgotten(new, self._before.forgotten)
        new.members |= empty
        rolled_away = self._rows.rolled_away(old, new) if old and old.content != content else []
        new.has_rolled = bool(rolled_away or (old and old.has_rolled))
        return new, rolled_away

    def _accounts(self, index: Index) -> Made:
        rows, problems = [], []
        for file in sorted(index.files, key=lambda file: file.label):
            error = file.error
            if file.data and not self._lake.holds(file.data):
                error = f"its stored rows, {file.data.path}, are lost. Put the file back, or `arterial forget` it."
            size = f" ({file.stat[0]:,} bytes)" if file.has_id_in_name else ""  # to know it by
            problems += [f"{file.label}{size}: {error}"] if error else []
            for label, member in (file.members or ({file.label: Member()} if error else {})).items():
                rows.append({"source": self._source.name, "file": label, "message": error, **member.model_dump()})
        yield FILES_READ, pa.Table.from_pylist(rows, FILES_READ.schema)
        empty = sum(not row["rows_read"] and not row["message"] for row in rows)
        counts = {"files": len(rows), "empty_files": empty, "unreadable_files": len(problems)}
        more = [f"`source_files` lists {len(problems) - _FILES_NAMED} more."] * (len(problems) > _FILES_NAMED)
        summary = f"{self._source.name} files: {len(rows):,}, with {sum(row['rows_read'] for row in rows):,} rows"
        summary += f"; empty: {empty:,}." if empty else "."
        if earlier := sum(not file.place for file in index.files):
            summary += (
                f" Kept from before a file moved on to a later period: {earlier:,} (`arterial forget` removes them)."
            )
        yield Check(passed=not problems, message="\n".join(problems[:_FILES_NAMED] + more) or summary, counts=counts)
