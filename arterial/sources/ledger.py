"""The count of what became of a source's rows, by day, file and rule, and the verdict that follows from it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import Array, Mask, as_before
from arterial.lake.store import Breach, Check
from arterial.quality.rules import Rule
from arterial.tables.accounts import CLEANING_RULES, ROW_COUNTS
from arterial.tables.declaration import Table, constant, with_columns

KEPT = -1
MIN_ROWS_FOR_SHARE = 100
_EXAMPLES = 3
_PLACE = ["file", "row_number", "item", "day"]


class Ledger:
    def __init__(self, source: str, rules: Sequence[Rule]) -> None:
        self._source, self._rules = source, rules
        self._counts = defaultdict[date | None, Counter[tuple[str, int]]](Counter)  # by file, and rule or KEPT
        self._values = Counter[str]()
        self._examples = defaultdict[tuple[date | None, int], list[str]](list)

    def reject_rows(self, rows: pa.Table, broken: Array) -> pa.Table:
        """`broken` is the position of the first rule that each row breaks, or KEPT."""
        rows = with_columns(rows.select(_PLACE), broken=broken)
        changes = np.flatnonzero(~as_before(rows, ["day", "file", "broken"]))
        runs = with_columns(rows.take(changes), size=np.diff(changes, append=len(rows)))
        for group in runs.group_by(["day", "file", "broken"]).aggregate([("size", "sum")]).to_pylist():
            self._counts[group["day"]][group["file"], group["broken"]] += group["size_sum"]
        rejected = rows.filter(broken != KEPT)
        kinds = (
            rejected["day"].cast(pa.int32()).fill_null(0).to_numpy().astype(np.int64) * len(self._rules)
            + broken[broken != KEPT]
        )
        order = np.argsort(kinds, kind="stable")
        early = order[np.arange(len(order)) - np.searchsorted(kinds[order], kinds[order]) < _EXAMPLES]
        for row in rejected.take(early).to_pylist():
            self._examples[row["day"], row["broken"]].append(f"{row['file']} row {row['row_number']}")
        return with_columns(
            rejected, source=self._source, rule=pa.array([rule.name for rule in self._rules]).take(rejected["broken"])
        )

    def reject_values(self, rows: pa.Table, is_bad: Mask, rule: Rule, column: str) -> pa.Table:
        rows = rows.select([*_PLACE, column]).filter(is_bad)
        self._values.update({rule.name: len(rows)} if len(rows) else {})
        named = {"source": self._source, "rule": rule.name, "column_name": column}
        is_number = pa.types.is_floating(rows[column].type)
        value = pc.if_else(pc.is_finite(rows[column]), rows[column], None) if is_number else pa.nulls(len(rows))
        return with_columns(rows, value=value, **{name: constant(text, len(rows)) for name, text in named.items()})

    def accounts(self) -> Iterator[tuple[Table, pa.Table]]:
        rows = []
        for day in sorted(self._counts, key=str):
            for file, read in sorted(self._by_file(day, lambda broken: True).items()):
                kept = self._counts[day][file, KEPT]
                rows.append((self._source, file, day, read, kept, read - kept))
        names = ROW_COUNTS.schema.names
        yield ROW_COUNTS, pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows], ROW_COUNTS.schema)
        rules = [{**vars(rule), "source": self._source, "rule": rule.name} for rule in self._rules]
        yield CLEANING_RULES, pa.Table.from_pylist(rules, CLEANING_RULES.schema)

    def verdict(
        self,
        other_breach: Callable[[Counter[str], int], str | None],
        suspects: Collection[tuple[date, str]],
        max_share: float,
    ) -> Check:
        breaches, (total, judged_count) = {}, self._rejected(self._counts)
        shared_cause = other_breach(total, judged_count)
        for day in sorted(self._counts, key=str):
            rejected, row_count = self._rejected([day])
            counted = self._by_file(day, lambda broken: broken != KEPT and self._rules[broken].counts_toward_breach)
            blamed = {file for its_day, file in suspects if its_day == day}
            cause = shared_cause if blamed or not suspects else None
            if not cause and row_count >= MIN_ROWS_FOR_SHARE and counted.total() > max_share * row_count:
                cause = (
                    f"{counted.total():,} of {row_count:,} rows break a rule, more than `max_rejected_share` "
                    f"({max_share:g}) allows."
                )
            if cause:
                read = self._by_file(day, lambda broken: True)
                breaches[day] = Breach(
                    message=(
                        f"{self._source}{f' on {day}' if day else ''}: {cause} {self._worst(day, rejected)}"
                    ).strip(),
                    files=sorted(blamed)
                    or sorted(file for file, count in counted.items() if count > max_share * read[file]),
                )
        read_count = sum(counts.total() for counts in self._counts.values())
        message = f"{read_count - total.total():,} of {read_count:,} rows kept." if read_count else "No rows."
        if breaches:
            more = f" {len(breaches) - 1} more days of that month are held back." * (len(breaches) > 1)
            message = next(iter(breaches.values())).message + more
        held_back = {day: breach for day, breach in breaches.items() if day}
        return Check(passed=not breaches, message=message, counts=dict(total + self._values), held_back=held_back)

    def _rejected(self, days: Iterable[date | None]) -> tuple[Counter[str], int]:
        """By rule; and the number of rows that there was anything to judge in."""
        counts = Counter[str]()
        for day in days:
            for (_, broken), count in self._counts[day].items():
                counts["" if broken == KEPT else self._rules[broken].name] += count
        judged_count = counts.total() - counts["excluded"] - counts["empty"]
        del counts[""]
        return counts, judged_count

    def _by_file(self, day: date | None, is_counted: Callable[[int], bool]) -> Counter[str]:
        counts = Counter[str]()
        for (file, broken), count in self._counts[day].items():
            counts.update({file: count} if is_counted(broken) else {})
        return counts

    def _worst(self, day: date | None, rejected: Counter[str]) -> str:
        """The three rules that rejected most, those that count toward a breach first."""
        rules = self._rules
        by_rule = {number: rejected[rule.name] for number, rule in enumerate(rules) if rule.name in rejected}
        worst = sorted(by_rule, key=lambda n: (not rules[n].counts_toward_breach, -by_rule[n], n))
        return " ".join(
            f"Rule {rules[n].name}, {by_rule[n]:,} rows, such as {', '.join(self._examples[day, n][:_EXAMPLES])}: "
            f"{rules[n].description} {rules[n].remedy}".strip()
            for n in worst[:_EXAMPLES]
        )
