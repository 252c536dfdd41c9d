"""What is learned about a city's modes before any model: which is dense, how each is counted, what moves with what."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from arterial.arrays import Array
from arterial.features.counting import Counting
from arterial.features.graphs import DEGREE, Neighbours, correlated, nearest
from arterial.features.panel import Panel
from arterial.features.seasons import Seasons
from arterial.storable import storable

_STUDIED_DAYS, _CELLS_STUDIED, _COUNTED_DAYS = 120, 2_000_000, 28


@storable
@dataclass(frozen=True)
class System:
    """`mode_names` start with the dense mode: that with the most stations in use, or of equals the most passengers."""

    ids: list[str]
    mode_names: list[str]
    modes: Array
    counting: Counting
    graphs: dict[str, Neighbours]

    @classmethod
    def fit(cls, panel: Panel) -> Self:
        days = sorted(panel.days)
        latest = panel.span(days[-_COUNTED_DAYS:]).values
        totals = pd.Series(np.nansum(latest, axis=0, dtype=float)).groupby(panel.attributes["mode"])
        ranked = totals.agg([np.count_nonzero, "sum"]).sort_values(["count_nonzero", "sum"], ascending=False)
        modes = ranked.index.get_indexer(panel.attributes["mode"])

        count = np.clip(_CELLS_STUDIED // (len(modes) * panel.calendar.slots_a_day), 14, _STUDIED_DAYS)
        first = next(day for day in days if (days[-1] - day).days < count)
        seasons = Seasons(panel, modes, first, days[-1])
        values, usual = seasons.values[seasons.start :], seasons.usual.best[seasons.start :]
        surprises = 2 * (np.sqrt(values + 0.375) - np.sqrt(usual + 0.375))  # Anscombe's, which evens out counts' noise
        is_seen, surprises = ~np.isnan(surprises), np.nan_to_num(surprises)
        bars = {"correlation": lambda own, other: (own == other) | (modes[own] != modes[other])}
        bars |= {"other_modes": lambda own, other: modes[own] == modes[other]} if len(ranked) > 1 else {}
        graphs = {name: correlated(surprises, is_seen, panel.places, DEGREE, bar) for name, bar in bars.items()}
        graphs = {name: Neighbours(graph.index, graph.weight**2) for name, graph in graphs.items()}
        if panel.places is not None:
            graphs["distance"] = nearest(np.column_stack([panel.places, modes * 1e7]))
        return cls(list(panel.ids), list(ranked.index), modes, Counting.fit(latest, modes), graphs)

    def grown(self, panel: Panel) -> Self:
        """For a panel that has new stations after its own. They count as their modes do, and have no neighbours."""
        if not (added := len(panel.ids) - len(self.ids)):
            return self
        names = list(dict.fromkeys([*self.mode_names, *panel.attributes["mode"]]))
        modes = pd.Index(names).get_indexer(panel.attributes["mode"])
        counting = Counting.fit(panel.span(sorted(panel.days)[-_COUNTED_DAYS:]).values, modes)
        graphs = {
            name: Neighbours(*(np.pad(part, ((0, added), (0, 0))) for part in (graph.index, graph.weight)))
            for name, graph in self.graphs.items()
        }
        return replace(self, ids=list(panel.ids), mode_names=names, modes=modes, counting=counting, graphs=graphs)
