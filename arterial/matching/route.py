"""From the winning states to links with entry and exit times.

Every fix is placed on the route, the closely spaced ones too, because they hold the time spent in queues. Places are
measured in *usual seconds* (metres at each road's usual speed), so the time between two fixes goes more to a side
street than to a motorway of the same length.
"""

import math

from arterial.arrays import Array
from arterial.compiled import Records, inline, subroutine
from arterial.matching.frontier import is_settled, restart, settle_next
from arterial.matching.graph import NONE
from arterial.matching.model import (
    BREAK,
    BY_SEARCH,
    MATCHED,
    NO_ROUTE,
    SAME_EDGE,
    U_TURN,
    Fixes,
    Model,
    Workspace,
    step_between,
)
from arterial.matching.search import expand, start_from
from arterial.matching.table import find_entry, last_edge

FULL = -1
_UNPLACED = -math.inf


@subroutine
def write_trip(model: Model, fixes: Fixes, work: Workspace, states: int, trip: int, rows: Records) -> int:
    """Write the traversals of `work.chain` from the start of `rows`. Returns their number, or FULL."""
    count, part, first = 0, 0, 0
    for end in range(1, states + 1):
        if end < states and work.states[work.chain[end]].how != BREAK:
            continue
        chain, first = work.chain[first:end], end
        if len(chain) == 1:
            layer = work.layers[work.states[chain[0]].layer]
            fixes.reason[layer.fix : layer.last_fix + 1] = NO_ROUTE
            continue
        links = _lay_route(model, fixes, work, chain, rows[count:])
        if links == FULL:
            return FULL
        first_fix = work.layers[work.states[chain[0]].layer].fix
        end_fix = work.layers[work.states[chain[-1]].layer].last_fix + 1
        _never_go_back(work.along[first_fix:end_fix], work.pools)
        _set_times(work.along[first_fix:end_fix], fixes.time[first_fix:end_fix], rows[count : count + links])
        for seq in range(count, count + _trim_ends(rows[count : count + links], model.gps_error_m)):
            rows[seq].trip, rows[seq].seq, rows[seq].part = trip, seq, part
            count += 1
        part += 1
    return count


@inline
def _lay_route(model: Model, fixes: Fixes, work: Workspace, chain: Array, rows: Records) -> int:
    """Write each link's metres driven and each fix's place. Returns the number of links, or FULL."""
    edges, before = model.graph.edges, work.states[chain[0]]
    # The link being driven was entered at `entry` metres along it, and at `passed` usual seconds along the route.
    count, entry, passed, furthest = 0, before.offset, 0.0, before.offset
    for position in range(len(chain)):
        state = work.states[chain[position]]
        if position and state.how != SAME_EDGE:
            edge = edges[before.edge]
            through = 0 if state.how == U_TURN else _find_path(model, fixes, work, before, state)
            if count + through + 2 > len(rows):
                return FULL
            leave = max(furthest, edge.length - state.offset) if state.how == U_TURN else edge.length
            passed += _write_link(rows[count], edge, leave - entry)
            count, entry, furthest = count + 1, edge.length - leave, 0.0
            for step in range(through - 1, -1, -1):
                passed += _write_link(rows[count], edges[work.path[step]], edges[work.path[step]].length)
                count += 1
        pace = edges[state.edge].pace
        _place_fixes(model, fixes, work, before, state, passed + (state.offset - entry) * pace, pace)
        before, furthest = state, max(furthest, state.offset)
    if count == len(rows):
        return FULL
    _write_link(rows[count], edges[before.edge], max(before.offset - entry, 0.0))
    return count + 1


@inline
def _write_link(row: Records, edge: Records, driven_m: float) -> float:
    row.link, row.driven_m, row.pace = edge.link, driven_m, edge.pace
    return float(driven_m * edge.pace)


@inline
def _find_path(model: Model, fixes: Fixes, work: Workspace, before: Records, state: Records) -> int:
    """Write the links between two states' edges into `work.path`, last first, and return their number."""
    graph, frontier = model.graph, work.frontier
    source, vertex = graph.edges[before.edge].head, graph.edges[state.edge].tail
    if state.how == BY_SEARCH:
        step = step_between(fixes, work.layers[before.layer], work.layers[state.layer], model.gps_error_m)
        x, y = graph.vertices[vertex].x, graph.vertices[vertex].y
        restart(frontier)
        start_from(graph, frontier, before.edge, 0.0, NONE, x, y)
        while not is_settled(frontier, vertex):
            expand(graph, frontier, settle_next(frontier, math.inf), step.ban_cost_m, x, y)
    count = 0
    while vertex != source:
        if state.how == BY_SEARCH:
            edge = frontier.labels[vertex].edge
        else:
            edge = last_edge(graph, model.table, source, vertex, find_entry(model.table, source, vertex))
        work.path[count], vertex = edge, graph.edges[edge].tail
        count += graph.edges[edge].link != NONE
    return count


@inline
def _place_fixes(
    model: Model, fixes: Fixes, work: Workspace, before: Records, state: Records, place: float, pace: float
) -> None:
    """Place a state's fix, and those that it stands for by how far they lie ahead of it. Score their fit."""
    earlier, layer = work.layers[before.layer], work.layers[state.layer]
    work.along[earlier.last_fix + 1 : layer.fix] = _UNPLACED
    fit = 1 / (1 + (state.distance / (3 * model.gps_error_m)) ** 2)
    if state.how != BREAK:
        step = step_between(fixes, earlier, layer, model.gps_error_m)
        direct = 1.5 * step.straight_m + 10 * model.gps_error_m
        fit *= 0.0 if step.toll else direct / max(state.cost, direct)
    for fix in range(layer.fix, layer.last_fix + 1):
        ahead = (fixes.x[fix] - fixes.x[layer.fix]) * state.east + (fixes.y[fix] - fixes.y[layer.fix]) * state.north
        work.along[fix], fixes.reason[fix], fixes.fit[fix] = place + ahead * pace, MATCHED, fit


@inline
def _never_go_back(along: Array, pools: Records) -> None:
    """Isotonic regression. A running maximum would be simpler, but lets jitter carry a queue over the stop line."""
    size = 0
    for fix in range(len(along)):
        if along[fix] != _UNPLACED:
            total, count = along[fix], 1
            while size and pools[size - 1].total * count > total * pools[size - 1].count:
                size -= 1
                total, count = total + pools[size].total, count + pools[size].count
            pools[size].total, pools[size].count = total, count
            size += 1
    pool, taken = 0, 0
    for fix in range(len(along)):
        if along[fix] != _UNPLACED:
            along[fix], taken = pools[pool].total / pools[pool].count, taken + 1
            if taken == pools[pool].count:
                pool, taken = pool + 1, 0


@inline
def _set_times(along: Array, time: Array, rows: Records) -> None:
    """Interpolate the time at each junction. A vehicle that stands on one has not yet left the link before it."""
    behind, ahead, junction, clock = 0, 0, 0.0, time[0]
    for position in range(len(rows)):
        row = rows[position]
        junction += row.driven_m * row.pace
        while ahead < len(along) - 1 and along[ahead] <= junction + 1e-4:
            behind = ahead if along[ahead] != _UNPLACED else behind
            ahead += 1
        span = along[ahead] - along[behind]
        share = min(max((junction - along[behind]) / span, 0.0), 1.0) if span > 0 else 1.0 * (ahead > 0)
        row.entered_s = clock
        clock = max(clock, time[behind] + share * (time[ahead] - time[behind]))
        row.left_s = clock
    rows[-1].left_s = time[-1]


@inline
def _trim_ends(rows: Records, gps_error_m: float) -> int:
    """Drop end links that noise alone could have touched; their time goes to the next. Returns how many remain."""
    count = len(rows)
    if count > 1 and rows[count - 1].driven_m < gps_error_m / 2:
        rows[count - 2].left_s = rows[count - 1].left_s
        count -= 1
    if count > 1 and rows[0].driven_m < gps_error_m / 2:
        rows[1].entered_s = rows[0].entered_s
        count -= 1
        for position in range(count):
            rows[position] = rows[position + 1]
    return count
