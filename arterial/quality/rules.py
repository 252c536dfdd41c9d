"""What a clean row is."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from arterial.tables.declaration import Column


@dataclass(frozen=True)
class Test:
    """One expectation of one column. `between` lets NULL pass, and fails NaN."""

    column: str
    expects: Literal["value", "null", "between", "one_of"]
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()


READ = Test("problem", "null")  # of the rules that are broken as a row is read
FAULT = Test("fault", "null")  # of those that a cleaner finds broken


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
    clears: tuple[str, ...] = ()  # the values that it rejects, if not the one that it tests


def declared_rules(columns: Iterable[Column]) -> list[Rule]:
    """What the declarations themselves demand. A number that could not be read is NaN, so it is out of any bounds."""
    rules = []
    for column in columns:
        if column.required:
            rules.append(Rule(f"missing_{column.name}", f"It has no {column.name}.", Test(column.name, "value")))
        rejects: Literal["row", "value"] = "row" if column.required else "value"
        if column.choices:
            test, remedy = Test(column.name, "one_of", choices=column.choices), "Give the codes' meanings in `values`."
            description = f"Its {column.name} is not one of {', '.join(column.choices)}."
            rules.append(Rule(f"invalid_{column.name}", description, test, remedy, rejects))
        if column.type == "TIMESTAMPTZ":
            rules.append(
                Rule(f"invalid_{column.name}", f"Its {column.name} is not a time.", READ, "Check `time_format`.")
            )
        if bounds := (0, 1) if column.type == "BOOLEAN" else column.bounds:
            allowed = "yes or no" if column.type == "BOOLEAN" else f"a number from {bounds[0]:g} to {bounds[1]:,.10g}"
            rules.append(
                Rule(
                    f"invalid_{column.name}",
                    f"Its {column.name} is not {allowed}.",
                    Test(column.name, "between", *bounds),
                    "Check `columns`, and `crs` if the positions are not degrees."
                    if column.name.endswith(("lon", "lat"))
                    else "Check its `unit`, and list any code for no value in `missing`.",
                    rejects,
                )
            )
    return rules
