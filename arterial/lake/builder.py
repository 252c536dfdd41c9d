"""What is stale, and making it fresh.

A result's fingerprint holds its code version, its settings and the content of its inputs. So a change goes only as far
as it alters rows, and the order in which days are run makes no difference.
"""

import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal

from arterial.city.days import period_of
from arterial.city.settings import City
from arterial.errors import ContractError, InputError, SettingsError, UnavailableError
from arterial.lake.catalogue import describe, publish
from arterial.lake.lineage import Lineage
from arterial.lake.models import ModelStore
from arterial.lake.sql import day_marks
from arterial.lake.steps import Step
from arterial.lake.store import Check, DataFile, Failure, Lake, Record, Stored, Writer, digest
from arterial.threads import one_ahead, stop_if_asked, workers

_AT_ONCE = 2
_ROWS_BESIDE_ANOTHER = 10_000_000  # a model with more to learn from has the memory to itself
_FEW_DAYS = 7
_CHANGES = {
    "code": "Arterial's method changed",
    "settings": "its settings changed",
    "files": "its files changed",
    "training": "training was asked for",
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
    def is_due(self) -> bool:
        """Whether a run would compute it."""
        return self.status == "stale" or (
            self.status == "failed" and bool(self.record.failure and self.record.failure.may_pass)
        )

    @property
    def problem(self) -> str | None:
        """What fails a run: a result held back, or one that was stored but failed its check."""
        if self.status in ("fresh", "failed") and self.check and not self.check.passed:
            return self.check.message
        return None


class Builder:
    """One pass over a city. It remembers what it has seen, so make a new one to see later changes."""

    def __init__(self, city: City, lineage: Lineage, lake: Lake | None = None) -> None:
        self.city, self.lineage, self.lake = city, lineage, lake or Lake(city.folder)
        self.built: dict[tuple[Step, date | None], State] = {}
        self.tools: dict[str, Any] = {"city": city, "lake": self.lake, "models": ModelStore()}  # and to build, the rest
        self._states: dict[tuple[Step, date | None], State] = {}
        self._building: dict[tuple[Step, date | None], threading.Lock] = {}
        self._days: dict[Step, frozenset[date]] = {}

    def days(self, step: Step) -> frozenset[date]:
        """The days on which a step has, or had, rows. Monthly inputs give a daily step no days."""
        if step.by_day:
            return frozenset(step.by_day(self.lake))
        if step.period and step not in self._days:
            own = frozenset(self.lake.recorded_days(step.name))
            makers = [
                maker for maker in self.lineage.upstream(step) if step.period == "month" or maker.period != "month"
            ]
            self._days[step] = own.union(step.start_of(day) for maker in makers for day in self.days(maker))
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

    def build_days(self, steps: Sequence[Step], days: Sequence[date | None]) -> Generator[list[State]]:
        """Each day's results, in order. Two days or two models are under way at once, as much of each uses one core."""
        for needed in (needed for step in steps for needed in self.lineage.needed_for(step.name)):
            if needed.by_day:  # it says which days there are
                self.build(needed)
        with workers(_AT_ONCE) as pool:
            if all(self._rows_to_learn(step) <= _ROWS_BESIDE_ANOTHER for step in steps):
                list(pool.map(self.build, [step for step in steps if step.learns_from]))
            yield from pool.map(lambda day: [self.build(step, day) for step in steps], days)

    def _rows_to_learn(self, step: Step) -> int:
        return sum(stored.row_count for name in step.learns_from if (stored := self._input(step, name, None)))

    def _needs(self, step: Step, day: date | None) -> Iterator[tuple[Step, date | None]]:
        """Whole steps come first, because they find the days.

        A step that reads all days takes them as they are, and so does an estimate, but for its own.
        """
        makers = [(name, maker) for name in step.inputs for maker in self.lineage.makers(name)]
        yield from ((maker, None) for _, maker in makers if not maker.period)
        if day and day in self.days(step):
            for name, maker in makers:
                if maker.period:
                    others = [day] if step.outlasts else _around(step, name, maker, day)
                    yield from ((maker, other) for other in others if other in self.days(maker))

    def _held_up(self, step: Step, day: date | None, look: Callable[[Step, date | None], State]) -> State | None:
        """A bad neighbouring day holds nothing up: its last good version is read."""
        stale, failed, has_input = None, None, False
        spared = {maker for name in step.spares for maker in self.lineage.makers(name)}
        for maker, other in self._needs(step, day):
            needed, is_own = look(maker, other), other is None or (day is not None and other == maker.start_of(day))
            if needed.status in ("failed", "blocked") and is_own and maker not in spared:
                failed = failed or State(step, day, "blocked", needed.reason)
                if not step.merges:
                    return failed
            elif is_own and other:
                has_input = True
            if needed.status == "stale" and not stale:
                stale = State(step, day, "stale", f"it follows {maker.name}, which is stale")
        return failed if failed and not has_input else stale

    def _fingerprint(self, step: Step, day: date | None) -> tuple[dict[str, str], dict[str, Stored | None]]:
        inputs = {name: self._input(step, name, day) for name in step.inputs}
        fingerprint = {
            "code": digest(step.version, [table.schema.to_string() for table in step.outputs if not table.query]),
            "settings": digest(step.settings(self.city), self.city.timezone if step.period else None),
            **{name: stored.version for name, stored in inputs.items() if stored},
        }
        if lost := [path for stored in inputs.values() if stored for path in stored.paths if not path.exists()]:
            fingerprint["lost"] = lost[0].relative_to(self.lake.root).as_posix()
        if step.files:
            fingerprint["files"] = digest(step.files(self.city, self.lake))
        if step.learns_from:
            fingerprint["training"] = self.lake.training_request()
        if "warehouse" in step.parameters:
            fingerprint["warehouse"] = describe(self.city, self.lake, self.lineage).version
        return fingerprint, inputs

    def _input(self, step: Step, name: str, day: date | None) -> Stored | None:
        makers, files = self.lineage.makers(name), []
        if not makers:
            return None
        for maker in makers:
            if maker.by_day:
                by_day = maker.by_day(self.lake)
                wanted = period_of(day, step.period) if day else sorted(by_day)
                return _together([by_day[other] for other in wanted if other in by_day])
            days = [None] if not maker.period else _around(step, name, maker, day) if day else sorted(self.days(maker))
            records = filter(None, (self.lake.record(maker.name, other) for other in days))
            files += [record.files[name] for record in records if name in record.files]
        return self.lake.stored(self.lineage.tables[name], *files)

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
        if changed and step.outlasts and not record.failure and self._outlasts(step, day, record):
            changed = [part for part in changed if not (part in step.outlasts and part in last and part in fingerprint)]
        if changed:
            return State(step, day, "stale", _CHANGES.get(changed[0], f"{changed[0]} changed"), record)
        return State(step, day, "fresh", record=record)

    def _outlasts(self, step: Step, day: date | None, record: Record) -> bool:
        """What was learned lasts while most of the recent days are as it saw them, unless it saw only a few."""
        history = self.city.models.history_days
        if day:
            return sum(other > day for other in self.days(step)) >= history and not self.lake.days_to_purge()
        now, seen = self._learned_from(step)[-history:], record.learned_from
        return len({*now} & {*seen}) > len(now) / 2 and len(seen) >= min(len(now), _FEW_DAYS)

    def _learned_from(self, step: Step) -> list[str]:
        marks: dict[str, str] = {}
        for name in step.learns_from:
            if (stored := self._input(step, name, None)) and stored.paths:
                is_daily = all(maker.period == "day" for maker in self.lineage.makers(name))
                for mark in [path.name for path in stored.paths] if is_daily else day_marks(stored):
                    marks[mark[:10]] = marks.get(mark[:10], "") + mark
        return sorted(marks.values())

    def _build(self, step: Step, day: date | None) -> State:
        self.lake.create()
        with self.lake.lock(f"{step.name}-{day.day}" if day else step.name):
            fingerprint, inputs = self._fingerprint(step, day)
            state = self._own_state(step, day, fingerprint)
            if not state.is_due:
                return state
            try:
                record = self._compute(step, day, fingerprint, inputs)
            except (ContractError, InputError, SettingsError) as error:
                counts, files = (error.counts, error.files) if isinstance(error, ContractError) else ({}, [])
                failure = Failure(
                    fingerprint=fingerprint,
                    check=Check(passed=False, message=str(error), counts=counts),
                    is_in_settings=isinstance(error, SettingsError),
                    may_pass=isinstance(error, UnavailableError),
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
        given, started = {**self.tools, **inputs, "day": day}, time.monotonic()
        given |= {name: {table: inputs[table] for table in tables} for name, tables in step.gathers.items()}
        learned_from = self._learned_from(step)
        if "warehouse" in step.parameters:
            given["warehouse"] = publish(self.city, self.lake, self.lineage)
        if "previous" in step.parameters:
            given["previous"] = self._previous(step, day, fingerprint)
        check, writers = None, {}
        with ExitStack() as drafts:
            results = one_ahead(
                step.compute(**{name: given.get(step.reads.get(name, name) or "") for name in step.parameters})
            )
            for made in drafts.enter_context(closing(results)):
                stop_if_asked()
                if isinstance(made, Check):
                    check = made
                elif len(made[1]):
                    table, rows = made
                    if table.name not in writers:
                        writers[table.name] = drafts.enter_context(Writer(self.lake, table, day))
                    writers[table.name].write(rows)
            files = {name: file for name, writer in writers.items() if (file := writer.finish())}
        if check and check.held_back:
            files = dict(self._with_last_good(step, day, files, list(check.held_back)))
        return Record(
            fingerprint=fingerprint,
            files=files,
            check=check,
            made_at=datetime.now(UTC),
            duration_s=round(time.monotonic() - started, 3),
            learned_from=learned_from,
        )

    def _with_last_good(
        self, step: Step, month: date | None, files: dict[str, DataFile], bad_days: list[date]
    ) -> Iterator[tuple[str, DataFile]]:
        """A month's files, with the rows that some of its days had before in place of their new ones."""
        before = (self.lake.record(step.name, month) or Record()).files
        for table in step.outputs:
            new, old = files.get(table.name), before.get(table.name)
            if "day" in table.schema.names and not table.query:
                with Writer(self.lake, table, month) as writer:
                    for rows in self.tools["sql"].chunks(
                        "FROM new WHERE NOT list_contains($days, day) "
                        "UNION ALL BY NAME FROM old WHERE list_contains($days, day) AND NOT "
                        "list_contains($purged::DATE[], day)",
                        purged=self.lake.days_to_purge(),
                        new=self.lake.stored(table, new),
                        old=self.lake.stored(table, old if old and self.lake.holds(old) else None),
                        days=bad_days,
                    ):
                        writer.write(rows)
                    new = writer.finish()
            if new:
                yield table.name, new

    def _previous(self, step: Step, day: date | None, fingerprint: dict[str, str]) -> Stored | None:
        record = self.lake.record(step.name, day) or Record()
        file = record.files.get(step.tables[0].name)
        lasting = [part for part in fingerprint if not any(maker.period for maker in self.lineage.makers(part))]
        if (
            file
            and self.lake.holds(file)
            and (step.remembers or all(fingerprint[part] == record.fingerprint.get(part) for part in lasting))
        ):
            return self.lake.stored(step.tables[0], file)
        return None


def _around(step: Step, name: str, maker: Step, day: date) -> list[date]:
    own = period_of(day, step.period)
    return sorted({maker.start_of(one + timedelta(offset)) for one in own for offset in step.reach.get(name, [0])})


def _together(days: Sequence[Stored]) -> Stored | None:
    if len(days) < 2:
        return next(iter(days), None)
    paths = tuple(dict.fromkeys(path for day in days for path in day.paths))
    return Stored(days[0].table, paths, sum(day.row_count for day in days), digest(*(day.version for day in days)))
