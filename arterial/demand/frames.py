"""Every station at each slot, as the networks that read whole modes take it."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from arterial.arrays import Array
from arterial.demand.system import System
from arterial.features.panel import Panel
from arterial.features.seasons import Seasons
from arterial.learning.examples import Whole

WINDOW = 12
# A closed station has a count of 0 that was seen, and a gap has nothing. The last two are for the slot that follows.
CHANNELS = ("count", "is_seen", "surprise", "yesterday", "last_week")
_LIMIT, _GRID_REACH = 10, 24


def frames_of(seasons: Seasons, first: date, last: date) -> tuple[Array, Array]:
    """The instants that origins in those days look back on, and their frames. Counts are in stations' sizes."""
    calendar, instants, a_day = seasons.calendar, seasons.clock.instants, seasons.a_day
    start, end = calendar.start_of(first) - WINDOW * calendar.slot_s, calendar.clock_of(last).instants[-1]
    is_wanted = (instants >= start) & (instants <= end)
    at = seasons.positions[is_wanted]
    values, size = seasons.values[at], seasons.size[at // a_day]
    size = np.where(np.isnan(size), values, size) + 1
    usual = seasons.usual.best[at]
    channels = (
        values / size,
        ~np.isnan(values),
        3 * (values - usual) / (usual + size),
        *(seasons.values[at + 1 - days * a_day] / size for days in (1, 7)),
    )
    return instants[is_wanted], np.stack([np.nan_to_num(one).clip(-_LIMIT, _LIMIT) for one in channels], -1).astype(
        np.float16
    )


def whole_of(panel: Panel, system: System, frames: Sequence[tuple[Array, Array]]) -> Whole:
    """The grid is cut down to the cells around its middle. Modes that share it lie one below another."""
    instants, first = np.unique(np.concatenate([instants for instants, _ in frames]), return_index=True)
    grid, places = np.full((len(panel.ids), 2), -1), panel.attributes.get("grid")
    if places is not None and np.isfinite(places).any():
        is_on = (np.abs(places - np.nanmedian(places, axis=0)) <= _GRID_REACH).all(axis=1)
        grid[is_on] = places[is_on] - places[is_on].min(axis=0, initial=np.inf)
        grid[is_on, 0] += np.unique(system.modes[is_on], return_inverse=True)[1] * (grid[:, 0].max() + 2)
    return Whole(instants, np.concatenate([one for _, one in frames])[first], system.modes, system.mode_names, grid)
