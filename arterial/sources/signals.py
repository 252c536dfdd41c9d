"""Traffic lights' states, and the cycles that follow from them."""

from datetime import date

import pyarrow as pa

from arterial.city.days import day_span
from arterial.city.entries import Files
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.sources.cleaning import REPEAT, Cleaner, conflict
from arterial.sources.declaration import Cells, Source
from arterial.sources.reading import values
from arterial.sources.sites import declare_sites
from arterial.tables.columns import DAY, TIME
from arterial.tables.declaration import Column, Table, label, measure

MAX_CYCLE_S = 600
_SIGNAL = Column("signal_id", "VARCHAR", "The junction's controller.")
_GROUP = label("signal_group", "The lights that change together: a phase, or an approach.")
_CYCLE = measure("cycle_s", "The length of the cycle.", 10, MAX_CYCLE_S)
_WORDS = {
    "r": "red",
    "g": "green",
    "y": "amber",
    "a": "amber",
    "yellow": "amber",
    "red_yellow": "red_amber",
    "dark": "off",
}
_WORDS |= {
    "红": "red",
    "红灯": "red",
    "绿": "green",
    "绿灯": "green",
    "黄": "amber",
    "黄灯": "amber",
    "绿闪": "green",
    "黄闪": "flashing",
}


def _worded(cells: Cells, options: Files) -> Cells:
    return cells | ({"state": values.replaced(values.choice(cells["state"]), _WORDS)} if "state" in cells else {})


SIGNAL_SITES = declare_sites("signals", "signal_sites", _SIGNAL, lies="at_junction")

SIGNALS = Source(
    "signals",
    (
        _SIGNAL,
        _GROUP,
        TIME,
        label("state", "What the lights show from then on.", "red", "red_amber", "green", "amber", "flashing", "off"),
        _CYCLE,
    ),
    series=("signal_id",),
    parts=("signal_group",),
    measures=("state", "cycle_s"),
    clean_name="signal_states",
    refine=_worded,
    sites=SIGNAL_SITES.source,
)

SIGNAL_CYCLES = Table(
    "signal_cycles",
    f"Each cycle, from one turn to green to the next within {MAX_CYCLE_S} s, or as the controller reported it.",
    (
        _SIGNAL,
        _GROUP,
        Column("started_at", "TIMESTAMPTZ", "When it began."),
        _CYCLE,
        measure("green_s", "How long the green lasted.", 0, MAX_CYCLE_S),
        Column("method", "VARCHAR", "`states` or `reported`."),
        DAY,
    ),
    key=("signal_id", "signal_group", "started_at"),
)


class SignalCleaner(Cleaner):
    source = SIGNALS
    table = SIGNALS.clean_table("Every signal state that passed the cleaning rules.")
    rules = (REPEAT, conflict("Name the column that tells a junction's lights apart as `signal_group`."))


# Files may log each change, or every second, and only in those can a gap be seen.
# A green that is the first thing known may have begun earlier.
_CYCLES = f"""
    WITH steps AS (
        SELECT signal_id, signal_group, time, day, state, lag(state) OVER own AS before,
            epoch(time - lag(time) OVER own) AS step_s,
            epoch(lag(time) OVER own - lag(time, 2) OVER own) AS last_step_s,
            before = lag(state, 2) OVER own AND step_s > greatest(15, 5 * last_step_s) AS follows_gap
        FROM signal_states WHERE state IS NOT NULL AND epoch(time) BETWEEN $start - {MAX_CYCLE_S}
            AND $end + {MAX_CYCLE_S}
        WINDOW own AS (PARTITION BY signal_id, signal_group ORDER BY time)
    ), changes AS (
        SELECT *, count(*) FILTER (follows_gap) OVER (PARTITION BY signal_id, signal_group ORDER BY time) AS gaps
        FROM steps
        QUALIFY (state = 'green') <> (before = 'green') AND follows_gap IS NOT true
    ), cycles AS (
        SELECT signal_id, signal_group, time AS started_at, epoch(lead(time, 2) OVER own - time) AS cycle_s,
            epoch(lead(time) OVER own - time) AS green_s, 'states' AS method, day
        FROM changes WINDOW own AS (PARTITION BY signal_id, signal_group, gaps ORDER BY time)
        QUALIFY state = 'green' AND cycle_s BETWEEN 10 AND {MAX_CYCLE_S}
    )
    FROM cycles WHERE day = $day
    UNION ALL
    SELECT signal_id, signal_group, time, cycle_s, NULL, 'reported', day FROM signal_states AS own
    WHERE day = $day AND cycle_s IS NOT NULL AND signal_id NOT IN (SELECT signal_id FROM cycles WHERE day = $day)
    ORDER BY ALL
"""


def signal_cycles(signal_states: Stored, timezone: str, day: date, sql: Sql) -> pa.Table:
    start, end = day_span(day, timezone)
    return sql.table(_CYCLES, signal_states=signal_states, day=day, start=start.timestamp(), end=end.timestamp())
