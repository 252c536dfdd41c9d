"""The rows of `link_profiles`: a weekly profile for every link, with its interval."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
import pyarrow as pa

from arterial.arrays import Array, numbers_of
from arterial.features.calendar import DAY_TYPES
from arterial.features.stored import labels, numbers_in
from arterial.features.weekly import HOURS, ROWS, Week, Weekly
from arterial.lake.store import Stored
from arterial.learning.intervals import TAIL

METHODS = ("borrowed", "link", "own", "inferred")
_OWN_COUNT = 5
_CHECKED_ROWS, _MIN_ROWS, _LINKS_AT_ONCE = 500_000, 100, 20_000
_UNCHECKED = (-1.5, 1.1)  # standard deviations


def profile_rows(weekly: Weekly, days: Sequence[date], inferred_speeds: Stored | None) -> Iterator[pa.Table]:
    levels = np.full(len(weekly.ids), np.nan)
    if inferred_speeds:
        rows = inferred_speeds.read()
        levels[numbers_in(rows["link_id"], weekly.ids)] = np.log(numbers_of(rows, "speed_kmh"))
    if not (week := weekly.fit(weekly.sums(days), levels)):
        return
    reach, method = _reach(weekly, days), _methods(week)
    method[np.isfinite(levels) & ~week.counts.any(axis=1)] = METHODS.index("inferred")
    for start in range(0, len(weekly.ids), _LINKS_AT_ONCE):
        own = slice(start, start + _LINKS_AT_ONCE)
        mean, spread, chosen = (np.ravel(one[own]) for one in (week.mean, week.spread, method))
        link, hour = np.divmod(np.arange(len(mean)), HOURS)
        sides = {"speed_kmh": 0, "low_kmh": reach[chosen, 0], "high_kmh": reach[chosen, 1]}
        yield pa.table(
            {
                "link_id": labels(link, weekly.ids[own]),
                "day_type": labels(hour // 24, DAY_TYPES),
                "hour": hour % 24,
                **{name: np.exp(mean + spread * side, dtype=float).round(1) for name, side in sides.items()},
                "method": labels(chosen, METHODS),
                "observed_count": np.ravel(week.counts[own]),
            }
        )


def _methods(week: Week) -> Array:
    return np.asarray(week.counts.any(axis=1, keepdims=True).astype(np.int8) + (week.counts >= _OWN_COUNT))


def _reach(weekly: Weekly, days: Sequence[date]) -> Array:
    """[method, side], in standard deviations: as far as the last fifth of the days lay from the others' profile.

    Inference has learned from those days, so its links get the reach of borrowed ones.
    """
    cut, reach = len(days) - -(-len(days) // 5), np.tile(_UNCHECKED, (len(METHODS), 1))
    if week := weekly.fit(weekly.sums(days[:cut])):
        query = f"FROM ({ROWS}) ORDER BY hash(link_id, slot, source) LIMIT {_CHECKED_ROWS}"
        rows, cells = weekly.asked(query, days[cut:])
        misses, method = (numbers_of(rows, "speed") - week.mean[cells]) / week.spread[cells], _methods(week)[cells]
        for number, name in enumerate(METHODS):
            own = misses[method == METHODS.index("borrowed" if name == "inferred" else name)]
            own = own if len(own) >= _MIN_ROWS else misses
            reach[number] = np.quantile(own, [TAIL, 1 - TAIL]) if len(own) >= _MIN_ROWS else reach[number]
    return np.asarray(np.clip(reach, [-np.inf, 0], [0, np.inf]))
