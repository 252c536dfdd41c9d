"""A source's raw rows into clean ones, the account of the rest, and the verdict on its contract."""

from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from datetime import date
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import Array, Mask, as_before, first_true, numbers_of
from arterial.city.days import period_of
from arterial.city.settings import City
from arterial.errors import ContractError
from arterial.lake.sql import Sql, whole_groups
from arterial.lake.steps import Made
from arterial.lake.store import Check, Stored
from arterial.quality.rules import FAULT, READ, Rule, Test, declared_rules
from arterial.quality.validator import Validator
from arterial.sources.declaration import Source
from arterial.sources.ledger import KEPT, Ledger
from arterial.tables.accounts import REJECTED_ROWS, REJECTED_VALUES
from arterial.tables.declaration import Column, Table, with_columns

if TYPE_CHECKING:
    from arterial.network.model import Network

_READING_RULES = (
    Rule("excluded", "The `where` setting leaves it out.", READ, counts_toward_breach=False),
    Rule(
        "malformed_row",
        "Its cells do not fit the header, or it is not JSON.",
        READ,
        "Check `separator`, and the quoting.",
    ),
)
_TIME_RULES = (
    Rule(
        "invalid_time", "Its time is missing, unreadable, or not between 1990 and 2100.", READ, "Check `time_format`."
    ),
    Rule("skipped_hour", "The clocks skipped its local time.", READ, "Check `timezone`, or set `skipped_hour`."),
    Rule(
        "repeated_hour",
        "Its local time came twice, and the file's order does not say which.",
        READ,
        "Set `repeated_hour`.",
    ),
)
_EMPTY = Rule("empty", "It holds no measurement.", READ, counts_toward_breach=False)
REPEAT = Rule(
    "repeat", "Another row says the same, or has been given its measurements.", FAULT, counts_toward_breach=False
)


def conflict(remedy: str = "") -> Rule:
    return Rule("conflict", "Another row has the same id and time, and other values.", FAULT, remedy)


class Cleaner:
    """What a source adds to the rules that its declaration implies. Rows come in whole series, in order of time."""

    source: Source
    table: Table
    also: ClassVar[tuple[Table, ...]] = ()  # views of the table, and what `traces` yields
    uses_roads: ClassVar[bool] = False
    keeps_empty_rows: ClassVar[bool] = False
    completes: ClassVar[tuple[str, ...]] = ()  # the columns that go with the measurements
    rules: Sequence[Rule] = (REPEAT, conflict())

    def __init__(self, city: City, roads: Network | None = None) -> None:
        self.city, self.roads = city, roads
        self.suspects: set[tuple[date, str]] = set()  # the days and files that a `breach` lies in, if not all
        self.columns: Sequence[Column] = self.source.columns  # with any bounds that depend on settings

    @staticmethod
    def settings(city: City) -> object:
        """Those that its rules depend on, beside `[cleaning]`."""

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        """The further columns that `rules` test. The clean table may keep some."""
        return {"fault": first_true(self.repeats(rows))}

    def derive(self, kept: pa.Table) -> dict[str, pa.Array]:
        """The columns that the clean table has and files do not."""
        return {}

    def traces(self, rejected: pa.Table, rules: pa.ChunkedArray | str) -> Iterable[tuple[Table, pa.Table]]:
        """What later steps must know of the rows that were rejected or lost a value, beyond the accounts."""
        return ()

    def breach(self, rejected: Counter[str], row_count: int) -> str | None:
        """What else, once every row has been seen, keeps the whole day or month from being published."""
        return None

    def nearest_links(
        self, rows: pa.Table, within_m: float, prefix: str = "", heading_deg: Array | None = None
    ) -> pa.Array:
        """The id of the link nearest to each row's `lon` and `lat`, if the city has a road map."""
        if not self.roads:
            return pa.nulls(len(rows), pa.string())
        from arterial.network.placing import nearest_link_ids

        lon, lat = (numbers_of(rows, prefix + name) for name in ("lon", "lat"))
        return pa.array(nearest_link_ids(self.roads, lon, lat, within_m, heading_deg), pa.string())

    def completed(self, rows: pa.Table) -> pa.Table:
        """Rows with one id and time may each hold some of its measurements, as with a file for each.

        All get them all.
        """
        names = [name for name in (*self.source.measures, *self.completes) if 0 < rows[name].null_count < len(rows)]
        if not (names and self.source.keys and (is_rival := as_before(rows, [*self.source.keys, "problem"])).any()):
            return rows
        group, filled = np.cumsum(~is_rival), {}
        for name in names:
            known, giver = np.flatnonzero(rows[name].is_valid())[::-1], np.full(group[-1] + 1, -1)
            giver[group[known]] = known
            filled[name] = pc.coalesce(rows[name], rows[name].take(pa.array(giver[group], mask=giver[group] < 0)))
        return with_columns(rows, **filled)

    def repeats(self, rows: pa.Table) -> dict[str, Mask]:
        """Of rows with one id and time, the first stays: the one with the lowest values, and fewest gaps."""
        is_rival = as_before(rows, [*self.source.keys, "problem"])
        is_repeat = is_rival & as_before(rows, self.source.others) if is_rival.any() else is_rival
        return {"repeat": is_repeat, "conflict": is_rival & ~is_repeat}


def clean_period(cleaner: Cleaner, raw: Stored | None, start: date, sql: Sql, validator: Validator) -> Made:
    """A day that breaks its contract raises ContractError after the last row, so the caller keeps nothing until then.

    Of a month, just the bad days are held back.
    """
    days = period_of(start, cleaner.source.period)
    query = f"FROM raw WHERE day BETWEEN $first AND $last ORDER BY {sort_order(cleaner.source)}"
    check = yield from judge(
        cleaner, sql.chunks(query, raw=raw, first=days[0], last=days[-1]) if raw else (), validator
    )
    if cleaner.source.period == "day" and check.held_back:
        raise ContractError(check.message, check.counts, check.held_back[start].files)
    yield check


def sort_order(source: Source) -> str:
    """The values come before the file, so which of two rival rows is kept does not depend on the files' names."""
    return ", ".join(f'"{name}"' for name in (*source.keys, "problem", *source.others, "file", "row_number", "item"))


def judge(
    cleaner: Cleaner, chunks: Iterable[pa.Table], validator: Validator
) -> Generator[tuple[Table, pa.Table], None, Check]:
    """`chunks` are raw rows, in `sort_order`."""
    source, rules = cleaner.source, rules_of(cleaner)
    ledger = Ledger(source.name, rules)
    choices = {"empty": source.measures, **{f"missing_{name}": source.series for name in source.series[:1]}}
    needs = {rule.name: choices[rule.name] for rule in rules if rule.test == READ and rule.name in choices}
    for rows in whole_groups(chunks, source.series):
        rows = cleaner.completed(rows)
        rows = with_columns(rows, **cleaner.measure(rows))
        lacks = {
            name: np.all([np.asarray(rows[column].is_null()) for column in choice], axis=0)
            for name, choice in needs.items()
        }
        rows = with_columns(rows, problem=pc.coalesce(rows["problem"], first_true(lacks))) if needs else rows
        # An expectation costs the same however few the rows, so none is spent on a column that the files lack.
        absent = {c.name for c in source.columns if not c.required and rows[c.name].null_count == len(rows)}
        failures = validator.failures(rows, [rule.test for rule in rules if rule.test.column not in absent])
        broken = np.full(len(rows), KEPT)
        for number, rule in reversed(list(enumerate(rules))):
            if rule.rejects == "row":
                broken[_breaking(rule, rows, failures)] = number
        yield REJECTED_ROWS, (rejected := ledger.reject_rows(rows, broken))
        if len(rejected):
            yield from cleaner.traces(rows.filter(broken != KEPT), rejected["rule"])
        for rule in rules:
            if rule.rejects == "value" and len(breaking := _breaking(rule, rows, failures)):
                is_bad = np.bincount(breaking, minlength=len(rows)).astype(bool) & (broken == KEPT)
                yield from cleaner.traces(rows.filter(is_bad), rule.name)
                for name in rule.clears or [rule.test.column]:
                    yield (
                        REJECTED_VALUES,
                        ledger.reject_values(rows, is_bad & np.asarray(rows[name].is_valid()), rule, name),
                    )
                    rows = with_columns(rows, **{name: pc.if_else(is_bad, None, rows[name])})
        kept = rows if (broken == KEPT).all() else rows.filter(broken == KEPT)
        if len(kept):
            yield cleaner.table, with_columns(kept, **cleaner.derive(kept))
    yield from ledger.accounts()
    return ledger.verdict(cleaner.breach, cleaner.suspects, cleaner.city.cleaning.max_rejected_share)


def rules_of(cleaner: Cleaner) -> list[Rule]:
    """In the order in which they are tried."""
    source = cleaner.source
    rules = [*_READING_RULES, *(_TIME_RULES if source.period else ())]
    rules += [rule for rule in cleaner.rules if rule.test == READ]
    if (
        source.series
        and not source.may_be_anonymous
        and not any(column.required and column.name in source.series for column in source.columns)
    ):
        rules.append(Rule(f"missing_{source.series[0]}", f"It has no {' or '.join(source.series)}.", READ))
    rules += declared_rules(column for column in cleaner.columns if column.name != "time")
    return [
        *rules,
        *[_EMPTY] * bool(source.measures and not cleaner.keeps_empty_rows),
        *(rule for rule in cleaner.rules if rule.test != READ),
    ]


def _breaking(rule: Rule, rows: pa.Table, failures: dict[Test, Array]) -> Array:
    failing = failures.get(rule.test, np.zeros(0, np.int64))
    if rule.test.expects == "null" and len(failing):
        return np.asarray(failing[np.asarray(pc.equal(rows[rule.test.column], rule.name).fill_null(False))[failing]])
    return failing
