"""A* search for the steps that the table cannot answer: those longer than its rows, and those through a banned turn."""

import math

from arterial.compiled import inline, subroutine
from arterial.matching.frontier import Frontier, improves, reach
from arterial.matching.graph import NONE, TURN_COST, Graph


@inline
def start_from(graph: Graph, frontier: Frontier, edge: int, cost: float, origin: int, x: float, y: float) -> None:
    """Let the search for (x, y) set out from the end of `edge`."""
    head = graph.edges[edge].head
    if improves(frontier, head, cost):
        reach(frontier, head, cost, cost + _beeline(graph, head, x, y), NONE, origin, graph.edges[edge].end_bearing)


@subroutine
def expand(graph: Graph, frontier: Frontier, vertex: int, ban_cost: float, x: float, y: float) -> None:
    """Reach on from a settled vertex. No edge costs less than its length, so the beeline never overestimates."""
    label = frontier.labels[vertex]
    for position in range(graph.vertices[vertex].first_exit, graph.vertices[vertex + 1].first_exit):
        way = graph.exits[position]
        cost = label.cost + way.cost + TURN_COST[(way.start_bearing - label.bearing) & 255] + ban_cost * way.banned
        if improves(frontier, way.head, cost):
            priority = cost + _beeline(graph, way.head, x, y)
            reach(frontier, way.head, cost, priority, way.edge, label.origin, way.end_bearing)


@inline
def _beeline(graph: Graph, vertex: int, x: float, y: float) -> float:
    east, north = graph.vertices[vertex].x - x, graph.vertices[vertex].y - y
    return math.sqrt(east * east + north * north)
