"""What a clean row is."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from arterial.tables.declaration import Column


@dataclass(frozen=True)
class Test:
    """One expectation of one column. `between` lets NULL pass, and fails NaN."""

    column: str
    expects: Literal["value", "null", "between"]
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Rule:
    """`description` says what is wrong with a row that fails the test, and `remedy` what to do if many do.

    Rules may share a test that expects NULL. Its column then holds the name of the rule that a row breaks.
    """

    name: str
    description: str
    test: Test
    remedy: str = ""
    rejects: Literal["row", "value"] = "row"
    counts_toward_breach: bool = True


def declared_rules(columns: Iterable[Column]) -> list[Rule]:
    """What the declarations themselves demand. A number that could not be read is NaN, so it is out of any bounds."""
    rules = []
    for column in columns:
        if column.required:
            rules.append(Rule(f"missing_{column.name}", f"It has no {column.name}.", Test(column.name, "value")))
        if bounds := (0, 1) if column.type == "BOOLEAN" else column.bounds:
            allowed = "yes or no" if column.type == "BOOLEAN" else f"a number from {bounds[0]:g} to {bounds[1]:g}"
            rules.append(
                Rule(
                    f"invalid_{column.name}",
                    f"Its {column.name} is not {allowed}.",
                    Test(column.name, "between", *bounds),
                    "Check `columns`, and `crs` if the positions are not degrees.",
                    "row" if column.required else "value",
                )
            )
    return rules
