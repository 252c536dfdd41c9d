"""The hidden Markov model's costs, which are negative log-likelihoods, and the records that its kernels share."""

import math
from typing import NamedTuple

from arterial.arrays import Array
from arterial.compiled import Records, inline, record
from arterial.matching.frontier import Frontier
from arterial.matching.graph import Graph
from arterial.matching.grid import Grid
from arterial.matching.table import Table

# What became of a fix.
REASONS = ("matched", "no_road_nearby", "outlier", "no_route", "no_position")
MATCHED, NO_ROAD_NEARBY, OUTLIER, NO_ROUTE, NO_POSITION = range(len(REASONS))

# How a state was reached from the one before it.
BREAK, SAME_EDGE, U_TURN, BY_TABLE, BY_SEARCH = range(5)

OUTLIER_COST = 10.0
BREAK_COST = 32.0
JUMP_COST = 15.5  # of a step too long for its time, as when a logger skips fixes and numbers the rest on
MAX_SPEED_MS = 60.0
_JUMP_SPEED_MS = 50.0  # in a straight line
_USUAL_SPEED_MS = 12.0
_MAX_JUMP_M = 10_000.0
_SCALE_MS = 0.7
_LINEAR_UP_TO = 4.0

STATE = record(
    score="f8",  # the cost of the best explanation of the trip so far that ends here
    back="i4",
    layer="i4",
    edge="i4",
    offset="f4",
    distance="f4",
    east="f4",  # the direction of travel
    north="f4",
    cost="f4",  # of the route from the state before
    how="u1",
)
# One layer for each fix that the model weighs; it stands also for the fixes after it, up to `last_fix`.
LAYER = record(fix="i4", last_fix="i4", first_state="i4", end_state="i4", off_road_before="i4")
TRAVERSAL = record(entered_s="f8", left_s="f8", driven_m="f8", trip="i4", seq="i4", part="i4", link="i4", pace="f4")
TOTALS = record(matched_fix_count="i4", part_count="i4", length_m="f8", gps_length_m="f8", quality="f8")
POOL = record(total="f8", count="i8")  # fixes that share one place on the route


class Model(NamedTuple):
    graph: Graph
    table: Table
    grid: Grid
    gps_error_m: float


class Fixes(NamedTuple):
    """Metres and seconds in; each fix's reason, and how well it fits its route from 0 to 1, out."""

    x: Array
    y: Array
    time: Array
    reason: Array
    fit: Array


class Workspace(NamedTuple):
    """One thread's buffers, large enough for its longest trip."""

    frontier: Frontier
    spots: Records
    states: Records
    layers: Records
    chain: Array  # the winning states, in order
    path: Array  # the edges of one step, last first
    along: Array  # each fix's place on the route
    pools: Records


@inline
def between(fixes: Fixes, one: int, other: int) -> float:
    east, north = fixes.x[other] - fixes.x[one], fixes.y[other] - fixes.y[one]
    return math.sqrt(east * east + north * north)


@inline
def emission_cost(distance: float, gps_error_m: float) -> float:
    """Gaussian near the road and exponential beyond, as errors between tall buildings are."""
    errors = distance / gps_error_m
    return 0.5 * errors * errors if errors < 1 else errors - 0.5


class Step(NamedTuple):
    """The move from one layer to a later one."""

    straight_m: float
    scale_m: float  # the detour that is ordinary in the time it took
    max_cost_m: float
    ban_cost_m: float
    toll: float


@inline
def step_between(fixes: Fixes, earlier: Records, later: Records, gps_error_m: float) -> Step:
    straight, toll = between(fixes, earlier.fix, later.fix), 0.0
    seconds = fixes.time[later.fix] - fixes.time[earlier.last_fix]
    elapsed = fixes.time[later.fix] - fixes.time[earlier.fix]
    in_reach = MAX_SPEED_MS * elapsed + 20 * gps_error_m
    if straight > _JUMP_SPEED_MS * elapsed + 20 * gps_error_m:
        seconds, in_reach, toll = straight / _USUAL_SPEED_MS, min(2 * straight, _MAX_JUMP_M), JUMP_COST
    # A banned turn costs what a legal way round could have cost in the time, so sparse fixes never prove one.
    ban_cost = min(10 * gps_error_m + 10 * seconds, 1500)
    scale = gps_error_m + _SCALE_MS * min(seconds, 300)
    return Step(straight, scale, in_reach + ban_cost, ban_cost, toll)


@inline
def transition_cost(step: Step, cost_m: float) -> float:
    """Linear in the route's excess over the straight line, then flattening, since drivers do go round the block."""
    if cost_m > step.max_cost_m:
        return math.inf
    excess = abs(cost_m - step.straight_m) / step.scale_m
    return excess if excess < _LINEAR_UP_TO else 2 * math.sqrt(_LINEAR_UP_TO * excess) - _LINEAR_UP_TO


@inline
def affordable_cost_m(step: Step, budget: float) -> float:
    """The dearest route whose transition costs no more than `budget`."""
    excess = budget if budget < _LINEAR_UP_TO else (budget + _LINEAR_UP_TO) ** 2 / (4 * _LINEAR_UP_TO)
    return min(step.straight_m + excess * step.scale_m, step.max_cost_m)
