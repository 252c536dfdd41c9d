"""A city's steps as a graph."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from arterial.errors import SettingsError
from arterial.lake.steps import Step
from arterial.tables.declaration import Table


class Lineage:
    """`steps` come after those whose tables they read."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = list(steps)
        self.tables: dict[str, Table] = {table.name: table for step in self.steps for table in step.outputs}
        self._makers: dict[str, list[Step]] = {}
        for step in self.steps:
            for name in (*step.assets, *(table.name for table in step.also)):
                self._makers.setdefault(name, []).append(step)

    def makers(self, name: str) -> list[Step]:
        return self._makers.get(name, [])

    def upstream(self, step: Step) -> list[Step]:
        """The steps that it reads from. One that reads the warehouse follows all before it, by way of the last ones."""
        if "warehouse" in step.parameters:
            before = self.steps[: self.steps.index(step)]
            read = {maker for other in before for maker in self.upstream(other)}
            return [last for last in before if last not in read]
        return list(dict.fromkeys(maker for name in (*step.inputs, *step.after) for maker in self.makers(name)))

    def needed_for(self, name: str) -> list[Step]:
        """The steps that make a table, and all that they need."""
        needed = set(self.makers(name))
        if not needed:
            names = sorted({*self.tables, *(step.name for step in self.steps)})
            close = get_close_matches(name, names, 1)
            advice = f"Did you mean `{close[0]}`?" if close else f"It has {', '.join(names)}."
            raise SettingsError(f"This city has no table `{name}`. {advice}")
        for step in reversed(self.steps):
            if step in needed:
                needed.update(self.upstream(step))
        return [step for step in self.steps if step in needed]

    def plan(self, until: str | None) -> list[list[Step]]:
        """The steps of each phase, of all or of those that one table needs."""
        wanted = self.needed_for(until) if until else self.steps
        return [[step for step in steps if step in wanted] for steps in self.phases()]

    def phases(self) -> list[Sequence[Step]]:
        """The steps that come first, the monthly ones, the daily ones, and those that read many days."""
        later: list[Step] = []
        for step in self.steps:
            if not step.period and any(
                maker.period or maker in later or "warehouse" in step.parameters for maker in self.upstream(step)
            ):
                later.append(step)
        first = [step for step in self.steps if not step.period and step not in later]
        return [first, *([step for step in self.steps if step.period == period] for period in ("month", "day")), later]
