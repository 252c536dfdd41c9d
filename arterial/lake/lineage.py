"""A city's steps as a graph."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from arterial.city.days import Period
from arterial.errors import SettingsError
from arterial.lake.steps import Step
from arterial.tables.declaration import Table

# Each is a Dagster run of its own, since steps with different periods cannot share one.
PHASES: dict[str, Period | None] = {
    "sources": None,
    "months": "month",
    "days": "day",
    "models": None,
    "estimates": "day",
    "results": None,
}


class Lineage:
    """`steps` come after those whose tables they read."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = list(steps)
        self.tables: dict[str, Table] = {table.name: table for step in self.steps for table in step.outputs}
        self.published = {name: table for name, table in self.tables.items() if not table.is_internal}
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
        """The steps of each of PHASES. A step goes in the first that follows all it reads.

        But what no estimate needs waits for the last.
        """
        periods, phase = list(PHASES.values()), dict[Step, int]()
        for step in self.steps:
            after = max((phase[maker] for maker in self.upstream(step)), default=0)
            phase[step] = len(periods) - 1 if "warehouse" in step.parameters else periods.index(step.period, after)
        needed = {one for step in self.steps if step.period for one in self.needed_for(step.name)}
        phase |= {step: len(periods) - 1 for step in self.steps if phase[step] and step not in needed}
        return [[step for step in self.steps if phase[step] == number] for number in range(len(periods))]
