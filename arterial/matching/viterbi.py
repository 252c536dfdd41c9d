"""The likeliest sequence of road positions for one trip.

A state follows one in the layer before, or one further back at a price for each outlier passed over, or it starts a
new part at a higher price. Each layer is kept sorted and cut to a beam, so most pairs are ruled out before the table is
asked.
"""

import math

from arterial.compiled import Records, inline, subroutine
from arterial.matching.frontier import restart, settle_next
from arterial.matching.graph import NONE, TURN_COST, U_TURN_M, Graph
from arterial.matching.grid import expect_fixes, find_spots
from arterial.matching.model import (
    BREAK,
    BREAK_COST,
    BY_SEARCH,
    BY_TABLE,
    NO_ROAD_NEARBY,
    OUTLIER,
    OUTLIER_COST,
    SAME_EDGE,
    U_TURN,
    Fixes,
    Model,
    Step,
    Workspace,
    affordable_cost_m,
    between,
    emission_cost,
    step_between,
    transition_cost,
)
from arterial.matching.search import expand, start_from
from arterial.matching.table import expect_source, expect_target, route_cost

MAX_STATES = 24  # a layer

# In multiples of the GPS error.
_SPACING = 3.0  # a fix nearer than this to the last one weighed adds noise, not evidence
_RADIUS = 12.0
_DRIFT = 5.0  # how far a standing vehicle may seem to roll back

_BEAM = 9.0
_MAX_OUTLIERS = 3  # in a row
_MAX_OFF_ROAD = 2  # fixes in a row that a route is drawn past
_SEARCH_ABOVE = 3.0  # a step that the table explains for less is not searched
_SEARCH_SOURCES = 4


@subroutine
def decode(model: Model, fixes: Fixes, work: Workspace) -> int:
    """Write the winning states of one trip into `work.chain`, and return their number."""
    count, used, off_road = 0, 0, 0
    for fix in range(len(fixes.x)):
        fixes.reason[fix], fixes.fit[fix] = OUTLIER, 0.0
        if count and not off_road and fix < len(fixes.x) - 1:
            latest = work.layers[count - 1]
            if between(fixes, latest.fix, fix) < _SPACING * model.gps_error_m:
                latest.last_fix = fix
                continue
        spots = find_spots(model.grid, fixes.x[fix], fixes.y[fix], _RADIUS * model.gps_error_m, work.spots)
        expect_fixes(model.grid, fixes.x[fix + 1 :], fixes.y[fix + 1 :])
        if not spots:
            fixes.reason[fix] = NO_ROAD_NEARBY
            off_road += 1
            continue
        layer = work.layers[count]
        layer.fix, layer.last_fix, layer.off_road_before, layer.first_state = fix, fix, off_road, used
        layer.end_state = _add_states(model, work.spots[:spots], work.states, used, count)
        _connect(model, fixes, work, count)
        for state in range(used, layer.end_state):
            expect_source(model.table, model.graph.edges[work.states[state].edge].head)
        count, used, off_road = count + 1, layer.end_state, 0
    return _trace_back(work, count) if count else 0


@inline
def _add_states(model: Model, spots: Records, states: Records, first: int, layer: int) -> int:
    """One state for each direction and alias of each road near enough to have a chance."""
    edges, end = model.graph.edges, first
    worst = emission_cost(spots[0].distance, model.gps_error_m) + _BEAM
    for number in range(len(spots)):
        spot = spots[number]
        if emission_cost(spot.distance, model.gps_error_m) > worst:
            break
        for sign in (1, -1):
            edge = spot.edge if sign == 1 else edges[spot.edge].twin
            while edge != NONE and end < first + MAX_STATES:
                state, length = states[end], edges[edge].length
                state.edge, state.layer, state.distance = edge, layer, spot.distance
                state.offset = min(spot.offset, length) if sign == 1 else max(length - spot.offset, 0.0)
                state.east, state.north = sign * spot.east, sign * spot.north
                edge, end = edges[edge].alias, end + 1
    return end


@inline
def _connect(model: Model, fixes: Fixes, work: Workspace, number: int) -> None:
    """Give each of a layer's states its best predecessor, then keep those within the beam, best first."""
    layer = work.layers[number]
    states = work.states[layer.first_state : layer.end_state]
    back, before, opening = NONE, 0.0, 0.0
    if number:
        back = work.layers[number - 1].first_state
        before = work.states[back].score
        opening = before + (BREAK_COST if layer.off_road_before <= _MAX_OFF_ROAD else 0.0)
    if number <= _MAX_OUTLIERS and number * OUTLIER_COST < opening:
        back, opening = NONE, number * OUTLIER_COST
    for position in range(len(states)):
        state = states[position]
        state.score, state.back, state.how = opening + emission_cost(state.distance, model.gps_error_m), back, BREAK
    best, least_emission = states[0].score, states[0].score - opening

    off_road = 0
    for skipped in range(min(number, _MAX_OUTLIERS + 1)):
        off_road += work.layers[number - skipped].off_road_before
        if off_road > _MAX_OFF_ROAD:
            break
        earlier, toll = work.layers[number - 1 - skipped], skipped * OUTLIER_COST
        floor = work.states[earlier.first_state].score + toll + least_emission
        if skipped and floor > best:
            continue
        step = step_between(fixes, earlier, layer, model.gps_error_m)
        toll, floor = toll + step.toll, floor + step.toll
        best = _follow_table(model, work.states, earlier, states, step, toll, best)
        if best - floor > _SEARCH_ABOVE:
            best = _follow_search(model, fixes, work, earlier, layer, step, toll, best)
    layer.end_state = layer.first_state + _keep_beam(states, best + _BEAM, work.states[layer.end_state :])


@inline
def _follow_table(
    model: Model, lattice: Records, earlier: Records, states: Records, step: Step, toll: float, best: float
) -> float:
    for back in range(earlier.first_state, earlier.end_state):
        expect_target(model.table, model.graph.edges[lattice[back].edge].head, model.graph.edges[states[0].edge].tail)
    for position in range(len(states)):
        state = states[position]
        own = emission_cost(state.distance, model.gps_error_m) + toll
        for back in range(earlier.first_state, earlier.end_state):
            before = lattice[back]
            budget = min(state.score, best + _BEAM) - before.score - own
            if budget <= 0:
                break
            cost, how = _direct_cost(model, before, state, affordable_cost_m(step, budget))
            best = _offer(state, before.score + own + transition_cost(step, cost), back, cost, how, best)
    return best


@inline
def _direct_cost(model: Model, before: Records, state: Records, most: float) -> tuple[float, int]:
    """The table is not asked if even the beeline would cost over `most`."""
    edge = model.graph.edges[before.edge]
    if state.edge == before.edge and state.offset >= before.offset - _DRIFT * model.gps_error_m:
        moved = (state.offset - before.offset) * edge.weight
        return moved, SAME_EDGE
    if state.edge == edge.twin:
        return abs(edge.length - state.offset - before.offset) * edge.weight + U_TURN_M, U_TURN
    ends = _to_end(model.graph, before) + _from_start(model.graph, state)
    one, other = model.graph.vertices[edge.head], model.graph.vertices[model.graph.edges[state.edge].tail]
    if ends > most or (one.x - other.x) ** 2 + (one.y - other.y) ** 2 > (most - ends) ** 2:
        return math.inf, BY_TABLE
    return ends + route_cost(model.graph, model.table, before.edge, state.edge), BY_TABLE


@subroutine
def _follow_search(
    model: Model, fixes: Fixes, work: Workspace, earlier: Records, layer: Records, step: Step, toll: float, best: float
) -> float:
    """Search from the best few earlier states at once, as far as a route could still beat the best so far."""
    graph, frontier, states = model.graph, work.frontier, work.states[layer.first_state : layer.end_state]
    x, y = fixes.x[layer.fix], fixes.y[layer.fix]
    leader = work.states[earlier.first_state].score
    floor = leader + toll + emission_cost(states[0].distance, model.gps_error_m)
    affordable = affordable_cost_m(step, best - floor)

    restart(frontier)
    for back in range(earlier.first_state, min(earlier.end_state, earlier.first_state + _SEARCH_SOURCES)):
        before = work.states[back]
        cost = (before.score - leader) * step.scale_m + _to_end(graph, before)
        row = model.table.rows[graph.edges[before.edge].head]
        if cost + min(row.bound, row.to_ban + step.ban_cost_m) < affordable:
            start_from(graph, frontier, before.edge, cost, back, x, y)

    waiting = len(states)
    while True:
        vertex = settle_next(frontier, affordable) if waiting else NONE
        if vertex == NONE:
            return best
        label = frontier.labels[vertex]
        for position in range(len(states)):
            state = states[position]
            if graph.edges[state.edge].tail == vertex:
                before, waiting = work.states[label.origin], waiting - 1
                cost = label.cost - (before.score - leader) * step.scale_m + _from_start(graph, state)
                cost += TURN_COST[(graph.edges[state.edge].start_bearing - label.bearing) & 255]
                score = before.score + toll + emission_cost(state.distance, model.gps_error_m)
                best = _offer(state, score + transition_cost(step, cost), label.origin, cost, BY_SEARCH, best)
                affordable = min(affordable, affordable_cost_m(step, best - floor + _SEARCH_ABOVE))
        expand(graph, frontier, vertex, step.ban_cost_m, x, y)


@inline
def _offer(state: Records, score: float, back: int, cost: float, how: int, best: float) -> float:
    if score < state.score:
        state.score, state.back, state.cost, state.how = score, back, cost, how
    return min(best, score)


@inline
def _to_end(graph: Graph, state: Records) -> float:
    edge = graph.edges[state.edge]
    return float((edge.length - state.offset) * edge.weight)


@inline
def _from_start(graph: Graph, state: Records) -> float:
    return float(state.offset * graph.edges[state.edge].weight)


@inline
def _keep_beam(states: Records, worst: float, spare: Records) -> int:
    """Insertion sort by score, dropping what is worse than `worst`. Returns how many remain."""
    kept = 0
    for position in range(len(states)):
        if states[position].score <= worst:
            spare[0], place = states[position], kept
            while place > 0 and states[place - 1].score > spare[0].score:
                states[place] = states[place - 1]
                place -= 1
            states[place] = spare[0]
            kept += 1
    return kept


@inline
def _trace_back(work: Workspace, layers: int) -> int:
    winner, best = NONE, math.inf
    for skipped in range(min(layers, _MAX_OUTLIERS + 1)):
        leader = work.layers[layers - 1 - skipped].first_state
        if work.states[leader].score + skipped * OUTLIER_COST < best:
            winner, best = leader, work.states[leader].score + skipped * OUTLIER_COST
    count, state = 0, winner
    while state != NONE:
        count, state = count + 1, work.states[state].back
    for position in range(count - 1, -1, -1):
        work.chain[position], winner = winner, work.states[winner].back
    return count
