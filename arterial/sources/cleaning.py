"""One day of a source's raw rows into clean ones, the account of the rest, and the verdict on its contract."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arterial.compiled import Array
from arterial.errors import ContractError
from arterial.lake.sql import Sql, whole_groups
from arterial.lake.steps import Made
from arterial.lake.store import Check, Stored
from arterial.quality.rules import Rule, Test, declared_rules
from arterial.quality.validator import Validator
from arterial.sources.declaration import Source
from arterial.tables.accounts import CLEANING_RULES, REJECTED_ROWS, REJECTED_VALUES, ROW_COUNTS
from arterial.tables.declaration import Column, Table, with_columns

MIN_ROWS_FOR_SHARE = 100
_EXAMPLES = 3
_KEPT = -1

_READ = Test("problem", "null")
_READING_RULES = (
    Rule("excluded", "The `where` setting leaves it out.", _READ, counts_toward_breach=False),
    Rule("malformed_row", "It has more cells than the header has names.", _READ, "Check `separator`, and the quoting."),
    Rule(
        "invalid_time", "Its time is missing, unreadable, or not between 1990 and 2100.", _READ, "Check `time_format`."
    ),
    Rule("invalid_polyline", "Its polyline is not a list of [lon, lat] pairs.", _READ),
    Rule("skipped_hour", "The clocks skipped its local time.", _READ, "Check `timezone`, or set `skipped_hour`."),
    Rule(
        "repeated_hour",
        "Its local time came twice, and the file's order does not say which.",
        _READ,
        "Set `repeated_hour`.",
    ),
)


class Cleaner(Protocol):
    """What a source adds to the rules that its declaration implies. Rows come in whole series, in order of time."""

    source: Source
    table: Table
    columns: Sequence[Column]  # the source's, with any bounds that depend on settings
    rules: Sequence[Rule]

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        """The further columns that `rules` test."""

    def derive(self, kept: pa.Table) -> dict[str, pa.Array]:
        """The columns that the clean table has and files do not."""

    def breach(self, rejected: Counter[str], row_count: int) -> str | None:
        """What else, at the day's end, keeps it from being published."""


def clean_day(
    cleaner: Cleaner, raw: Stored | None, day: date, max_rejected_share: float, sql: Sql, validator: Validator
) -> Made:
    """Raises ContractError after the last row, so the caller keeps nothing until the end."""
    source = cleaner.source
    ids = " or ".join(source.series)
    nameless = Rule(f"missing_{source.series[0]}", f"It has no {ids}.", Test("series", "value"))
    declared = declared_rules(column for column in cleaner.columns if column.name != "time")
    rules = [*_READING_RULES, nameless, *declared, *cleaner.rules]
    ledger = _Ledger(source.name, day, rules)
    # The values come before the file, so which of two rival rows is kept does not depend on the files' names.
    order = ", ".join(
        [*source.series, *(c.name for c in source.columns if c.name not in source.series), "file, row_number, item"]
    )
    chunks = sql.chunks(f"FROM raw WHERE day = $day ORDER BY {order}", raw=raw, day=day) if raw else ()
    for rows in whole_groups(chunks, source.series):
        judged = with_columns(rows, series=pc.coalesce(*rows.select(source.series).columns), **cleaner.measure(rows))
        absent = {c.name for c in source.columns if not c.required and rows[c.name].null_count == len(rows)}
        failures = validator.failures(judged, [rule.test for rule in rules if rule.test.column not in absent])
        broken = _first_broken(judged, rules, failures)
        yield REJECTED_ROWS, ledger.reject_rows(rows, broken)
        for rule in rules:
            if rule.rejects == "value" and rule.test in failures:
                is_bad = np.bincount(failures[rule.test], minlength=len(rows)).astype(bool) & (broken == _KEPT)
                yield REJECTED_VALUES, ledger.reject_values(rows.filter(is_bad), rule)
                rows = with_columns(rows, **{rule.test.column: pc.if_else(is_bad, None, rows[rule.test.column])})
        kept = rows.filter(broken == _KEPT)
        yield cleaner.table, with_columns(kept, **cleaner.derive(kept))

    if cause := cleaner.breach(ledger.rejected, ledger.row_count) or ledger.excess(max_rejected_share):
        message = f"{source.name} on {day}: {cause} {ledger.examples()}".strip()
        raise ContractError(message, dict(ledger.rejected), ledger.bad_files(max_rejected_share))
    yield from ledger.close()


def _first_broken(rows: pa.Table, rules: Sequence[Rule], failures: dict[Test, Array]) -> Array:
    """The position among `rules` of the first that rejects each row."""
    broken = np.full(len(rows), _KEPT)
    for number, rule in reversed(list(enumerate(rules))):
        if rule.rejects == "row" and rule.test in failures:
            failing = failures[rule.test]
            if rule.test.expects == "null":
                failing = failing[np.asarray(pc.equal(rows[rule.test.column].take(failing), rule.name))]
            broken[failing] = number
    return broken


class _Ledger:
    def __init__(self, source: str, day: date, rules: Sequence[Rule]) -> None:
        self._source, self._day, self._rules = source, day, {rule.name: rule for rule in rules}
        self.rejected, self._values = Counter[str](), Counter[str]()
        self._read, self._lost, self._counted = Counter[str](), Counter[str](), Counter[str]()  # by file
        self._examples: dict[str, list[str]] = defaultdict(list)

    @property
    def row_count(self) -> int:
        return self._read.total() - self.rejected["excluded"]

    def reject_rows(self, rows: pa.Table, broken: Array) -> pa.Table:
        rejected = self._stamped(
            rows.filter(broken != _KEPT), rule=pa.array(list(self._rules)).take(broken[broken != _KEPT])
        )
        counting = pa.array([name for name, rule in self._rules.items() if rule.counts_toward_breach])
        for counter, column in (
            (self._counted, rejected["file"].filter(pc.is_in(rejected["rule"], counting))),
            (self._read, rows["file"]),
            (self._lost, rejected["file"]),
            (self.rejected, rejected["rule"]),
        ):
            counter.update({found["values"]: found["counts"] for found in column.value_counts().to_pylist()})
        for name in rejected["rule"].unique().to_pylist():
            first = rejected.filter(pc.equal(rejected["rule"], name))[:_EXAMPLES].select(["file", "row_number"])
            self._examples[name] += [f"{row['file']} row {row['row_number']}" for row in first.to_pylist()]
        return rejected

    def reject_values(self, rows: pa.Table, rule: Rule) -> pa.Table:
        self._values[rule.name] += len(rows)
        value = pc.if_else(pc.is_finite(rows[rule.test.column]), rows[rule.test.column], None)
        return self._stamped(rows, value=value, rule=rule.name, column_name=rule.test.column)

    def excess(self, max_share: float) -> str | None:
        counted = self._counted.total()
        if self.row_count < MIN_ROWS_FOR_SHARE or counted <= max_share * self.row_count:
            return None
        return (
            f"{counted:,} of {self.row_count:,} rows break a rule, more than `max_rejected_share` ({max_share:g}) "
            f"allows."
        )

    def bad_files(self, max_share: float) -> list[str]:
        return sorted(file for file, count in self._counted.items() if count > max_share * self._read[file])

    def examples(self) -> str:
        """The three rules that rejected most, those that count toward a breach first."""
        worst = sorted(
            self.rejected, key=lambda name: (not self._rules[name].counts_toward_breach, -self.rejected[name])
        )
        return " ".join(
            f"Rule {name}, {self.rejected[name]:,} rows, such as {', '.join(self._examples[name][:_EXAMPLES])}: "
            f"{self._rules[name].description} {self._rules[name].remedy}".strip()
            for name in worst[:_EXAMPLES]
        )

    def close(self) -> Iterator[tuple[Table, pa.Table] | Check]:
        files = sorted(self._read)
        read, lost = (np.array([counter[file] for file in files], int) for counter in (self._read, self._lost))
        yield (
            ROW_COUNTS,
            self._stamped(pa.table({"file": files}), rows_read=read, rows_kept=read - lost, rows_rejected=lost),
        )
        rules = [{**vars(rule), "source": self._source, "rule": name} for name, rule in self._rules.items()]
        yield CLEANING_RULES, pa.Table.from_pylist(rules, CLEANING_RULES.schema)
        message = f"{read.sum() - lost.sum():,} of {read.sum():,} rows kept." if files else "No rows."
        yield Check(passed=True, message=message, counts=dict(self.rejected + self._values))

    def _stamped(self, rows: pa.Table, **columns: object) -> pa.Table:
        return with_columns(rows, source=self._source, day=self._day, **columns)
