"""What is stale, and making it fresh.

A result's fingerprint holds its code version, its settings and the content of its inputs. So a change goes only as far
as it alters rows, and the order in which days are run makes no difference.
"""

import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal

from arterial.city.settings import City
from arterial.errors import ContractError, InputError, SettingsError
from arterial.lake.catalogue import describe, publish
from arterial.lake.lineage import Lineage
from arterial.lake.steps import Step
from arterial.lake.store import Check, Failure, Lake, Record, Stored, Writer, digest

_DAYS_AT_ONCE = 2
_CHANGES = {
    "code": "Arterial's method changed",
    "settings": "its settings changed",
    "files": "its files changed",
    "lost": "a stored input is lost",
}


@dataclass(frozen=True)
class State:
    """`blocked` means that something it needs has failed."""

    step: Step
    day: date | None
    status: Literal["fresh", "stale", "failed", "blocked"]
    reason: str = ""
    record: Record = Record()  # noqa: RUF009 (it is frozen)
    was_computed: bool = False

    @property
    def check(self) -> Check | None:
        return self.record.failure.check if self.status == "failed" and self.record.failure else self.record.check

    @property
    def problem(self) -> str | None:
        """What fails a run: a result held back, or one that was stored but failed its check."""
        if self.status in ("fresh", "failed") and self.check and not self.check.passed:
            return self.check.message
        return None


class Builder:
    """One pass over a city. It remembers what it has seen, so make a new one to see later changes."""

    def __init__(self, city: City, lineage: Lineage) -> None:
        self.city, self.lineage, self.lake = city, lineage, Lake(city.folder)
        self.built: dict[tuple[Step, date | None], State] = {}
        self.tools: dict[str, Any] = {"city": city, "lake": self.lake}  # to build, add the rest of TOOLS
        self._states: dict[tuple[Step, date | None], State] = {}
        self._building: dict[tuple[Step, date | None], threading.Lock] = {}
        self._days: dict[Step, frozenset[date]] = {}

    def days(self, step: Step) -> frozenset[date]:
        """The days on which a step has, or had, rows."""
        if step.by_day:
            return frozenset(step.by_day(self.lake))
        if step.is_daily and step not in self._days:
            own = frozenset(self.lake.recorded_days(step.name))
            self._days[step] = own.union(*map(self.days, self.lineage.upstream(step)))
        return self._days.get(step, frozenset())

    def state(self, step: Step, day: date | None = None) -> State:
        """Look, and change nothing."""
        if (step, day) not in self._states:
            waiting = self._held_up(step, day, self.state)
            own = self._own_state(step, day, self._fingerprint(step, day)[0])
            self._states[step, day] = waiting if waiting and (waiting.status, own.status) != ("stale", "stale") else own
        return self._states[step, day]

    def build(self, step: Step, day: date | None = None) -> State:
        """Make a result fresh, and first whatever it reads, neighbouring days included."""
        with self._building.setdefault((step, day), threading.Lock()):
            if (step, day) not in self.built:
                self.built[step, day] = self._held_up(step, day, self.build) or self._build(step, day)
            return self.built[step, day]

    def build_days(self, steps: Sequence[Step], days: Sequence[date | None]) -> Generator[list[State], None, None]:
        """Each day's results, in order. Two days are under way at once, since much of each uses only one core."""
        for needed in (needed for step in steps for needed in self.lineage.needed_for(step.name)):
            if needed.by_day:  # it says which days there are
                self.build(needed)
        pool = ThreadPoolExecutor(_DAYS_AT_ONCE)
        try:
            yield from pool.map(lambda day: [self.build(step, day) for step in steps], days)
        finally:
            pool.shutdown(cancel_futures=True)

    def _needs(self, step: Step, day: date | None) -> Iterator[tuple[Step, date | None]]:
        """Whole steps come first, because they find the days. A step that reads all days takes them as they are."""
        makers = [(name, maker) for name in step.inputs for maker in self.lineage.makers(name)]
        yield from ((maker, None) for _, maker in makers if not maker.is_daily)
        if day and day in self.days(step):
            for name, maker in makers:
                if maker.is_daily:
                    yield from ((maker, other) for other in _around(step, name, day) if other in self.days(maker))

    def _held_up(self, step: Step, day: date | None, look: Callable[[Step, date | None], State]) -> State | None:
        """A bad neighbouring day holds nothing up: its last good version is read."""
        held_up = None
        for maker, other in self._needs(step, day):
            needed = look(maker, other)
            if needed.status in ("failed", "blocked") and other in (day, None):
                return State(step, day, "blocked", needed.reason)
            if needed.status == "stale" and not held_up:
                held_up = State(step, day, "stale", f"it follows {maker.name}, which is stale")
        return held_up

    def _fingerprint(self, step: Step, day: date | None) -> tuple[dict[str, str], dict[str, Stored | None]]:
        inputs = {name: self._input(step, name, day) for name in step.inputs}
        fingerprint = {
            "code": digest(step.version, [table.schema.to_string() for table in step.outputs if not table.query]),
            "settings": digest(step.settings(self.city), self.city.timezone if step.is_daily else None),
            **{name: stored.version for name, stored in inputs.items() if stored},
        }
        if lost := [path for stored in inputs.values() if stored for path in stored.paths if not path.exists()]:
            fingerprint["lost"] = lost[0].relative_to(self.lake.root).as_posix()
        if step.files:
            fingerprint["files"] = digest(step.files(self.city, self.lake))
        if "warehouse" in step.parameters:
            fingerprint["warehouse"] = describe(self.city, self.lake, self.lineage).version
        return fingerprint, inputs

    def _input(self, step: Step, name: str, day: date | None) -> Stored | None:
        makers, files = self.lineage.makers(name), []
        if not makers:
            return None
        for maker in makers:
            if maker.by_day and day:
                return maker.by_day(self.lake).get(day)
            days = [None] if not maker.is_daily else _around(step, name, day) if day else sorted(self.days(maker))
            records = filter(None, (self.lake.record(maker.name, other) for other in days))
            files += [record.files[name] for record in records if name in record.files]
        paths = tuple(self.lake.root / file.path for file in files)
        version = digest(*(file.path for file in files))
        return Stored(self.lineage.tables[name], paths, sum(file.row_count for file in files), version)

    def _own_state(self, step: Step, day: date | None, fingerprint: dict[str, str]) -> State:
        if day and day not in self.days(step):
            return State(step, day, "fresh")
        record = self.lake.record(step.name, day)
        if record is None:
            return State(step, day, "stale", "it has not been made yet")
        written = not step.writes or (self.city.folder / step.writes).exists()
        if not (written and all(map(self.lake.holds, record.files.values()))):
            return State(step, day, "stale", "a stored file is missing or damaged")
        if record.failure and record.failure.fingerprint == fingerprint:
            return State(step, day, "failed", record.failure.check.message, record)
        last = record.failure.fingerprint if record.failure else record.fingerprint
        changed = [part for part in fingerprint | last if fingerprint.get(part) != last.get(part)]
        if changed:
            return State(step, day, "stale", _CHANGES.get(changed[0], f"{changed[0]} changed"), record)
        return State(step, day, "fresh", record=record)

    def _build(self, step: Step, day: date | None) -> State:
        self.lake.create()
        with self.lake.lock(f"{step.name}-{day.day}" if day else step.name):
            fingerprint, inputs = self._fingerprint(step, day)
            state = self._own_state(step, day, fingerprint)
            if state.status != "stale":
                return state
            try:
                record = self._compute(step, day, fingerprint, inputs)
            except (ContractError, InputError, SettingsError) as error:
                counts, files = (error.counts, error.files) if isinstance(error, ContractError) else ({}, [])
                failure = Failure(
                    fingerprint=fingerprint,
                    check=Check(passed=False, message=str(error), counts=counts),
                    is_in_settings=isinstance(error, SettingsError),
                    files=files,
                )
                record = state.record.model_copy(update={"failure": failure})
            self.lake.commit(step.name, day, record)
        if record.failure:
            return State(step, day, "failed", record.failure.check.message, record, was_computed=True)
        return State(step, day, "fresh", record=record, was_computed=True)

    def _compute(
        self, step: Step, day: date | None, fingerprint: dict[str, str], inputs: Mapping[str, Stored | None]
    ) -> Record:
        if "lost" in fingerprint:
            raise InputError(
                f"{step.name} needs {fingerprint['lost']}, which is lost. `arterial status` says whose it is."
            )
        given = {**self.tools, **inputs, "day": day}
        if "warehouse" in step.parameters:
            given["warehouse"] = publish(self.city, self.lake, self.lineage)
        if "previous" in step.parameters:
            given["previous"] = self._previous(step, day, fingerprint)
        check, writers = None, {}
        with ExitStack() as drafts:
            for made in step.compute(**{name: given[name] for name in step.parameters}):
                if isinstance(made, Check):
                    check = made
                elif len(made[1]):
                    table, rows = made
                    if table.name not in writers:
                        writers[table.name] = drafts.enter_context(Writer(self.lake, table, day))
                    writers[table.name].write(rows)
            files = {name: file for name, writer in writers.items() if (file := writer.finish())}
        return Record(fingerprint=fingerprint, files=files, check=check, made_at=datetime.now(UTC))

    def _previous(self, step: Step, day: date | None, fingerprint: dict[str, str]) -> Stored | None:
        record = self.lake.record(step.name, day) or Record()
        file = record.files.get(step.tables[0].name)
        lasting = [part for part in fingerprint if not any(maker.is_daily for maker in self.lineage.makers(part))]
        if (
            file
            and self.lake.holds(file)
            and all(fingerprint[part] == record.fingerprint.get(part) for part in lasting)
        ):
            return Stored(step.tables[0], (self.lake.root / file.path,), file.row_count, file.path)
        return None


def _around(step: Step, name: str, day: date) -> list[date]:
    return [day + timedelta(offset) for offset in step.reach.get(name, [0])]
