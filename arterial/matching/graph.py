"""The network as flat arrays of edges between vertices, with turn restrictions built into its shape.

Most links are one edge between two junction vertices. Where a turn is banned, the junction is opened up: each link
gets a vertex of its own there, and zero-length *turn edges* join them, some marked as banned. A link in the middle of
a longer banned manoeuvre gets a second edge, an *alias*, which only those who began the manoeuvre reach.
"""

from collections import defaultdict
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from arterial.arrays import Array
from arterial.compiled import Records, record
from arterial.errors import InputError
from arterial.network.model import Network

NONE = -1
MAX_LINKS_AT_JUNCTION = 255

EDGE = record(
    tail="i4",
    head="i4",
    link="i4",  # NONE on a turn edge
    twin="i4",  # the same road in the other direction
    alias="i4",  # the link's next edge
    length="f4",
    weight="f4",  # cost a metre
    pace="f4",  # seconds a metre at the road's usual speed
    start_bearing="u1",  # 256 to the circle
    end_bearing="u1",
)
# What a search needs of an edge, sorted by tail and packed small.
EXIT = record(head="i4", edge="i4", cost="f4", start_bearing="u1", end_bearing="u1", banned="?")
VERTEX = record(x="f4", y="f4", first_exit="i4", first_arrival="i4")  # a last, empty one closes the ranges

# Cost a metre and usual km/h. Between two fixes, a driver more likely kept to the larger road.
_CLASSES = {
    "motorway": (1.0, 90),
    "trunk": (1.0, 70),
    "primary": (1.0, 45),
    "secondary": (1.03, 40),
    "tertiary": (1.06, 35),
    "unclassified": (1.15, 30),
    "residential": (1.15, 25),
    "living_street": (1.4, 15),
    "service": (1.5, 15),
    "pedestrian": (1.5, 15),
    "track": (1.5, 15),
}
_UNKNOWN_CLASS = (1.0, 35)
_MAX_RAMP_KMH = 50
_BEARING_OVER_M = 12.0
RIGHT_ANGLE_M = 25.0
U_TURN_M = 100.0


def _turn_costs() -> Array:
    degrees = np.abs(np.arange(256).astype(np.int8) * (360 / 256))
    costs = np.interp(degrees, [20, 90, 150, 175], [0, RIGHT_ANGLE_M, 2 * RIGHT_ANGLE_M, U_TURN_M])
    return np.asarray(costs, np.float32)


TURN_COST = _turn_costs()  # metres, by the change of bearing modulo 256


class Graph(NamedTuple):
    """Vertices lie along a space-filling curve and edges are sorted by head, so what is near is near in memory."""

    edges: Records
    exits: Records
    vertices: Records


def build_graph(network: Network, lines: Array) -> tuple[Graph, Array]:
    """The graph, and each link's own edge. `lines` are the links in metres."""
    edges = _link_edges(network, lines)
    places = np.empty((max(edges["tail"].max(), edges["head"].max()) + 1, 2))
    places[edges["tail"]] = shapely.get_coordinates(shapely.get_point(lines, 0))
    places[edges["head"]] = shapely.get_coordinates(shapely.get_point(lines, -1))
    ids = pd.Index(network.links["link_id"])
    manoeuvres = {tuple(ids.get_loc(link) for link in turn) for turn in network.banned_turns}
    edges, places, banned = _open_junctions(edges, places, manoeuvres)

    along_curve = np.argsort(gpd.GeoSeries.from_xy(*places.T).hilbert_distance().to_numpy(), kind="stable")
    renumbered = np.argsort(along_curve)
    edges["tail"], edges["head"] = renumbered[edges["tail"]], renumbered[edges["head"]]
    by_head = np.argsort(edges["head"], kind="stable")
    moved_to = np.append(np.argsort(by_head), NONE)
    edges, banned = edges[by_head], banned[by_head]
    edges["twin"], edges["alias"] = moved_to[edges["twin"]], moved_to[edges["alias"]]

    by_tail = np.argsort(edges["tail"], kind="stable")
    turning = TURN_COST[edges["end_bearing"] - edges["start_bearing"]]
    exits = np.zeros(len(edges), EXIT)
    exits["edge"], exits["banned"] = by_tail, banned[by_tail]
    exits["cost"] = np.where(edges["link"] == NONE, turning, edges["length"] * edges["weight"])[by_tail]
    for name in ("head", "start_bearing", "end_bearing"):
        exits[name] = edges[name][by_tail]

    vertices = np.zeros(len(places) + 1, VERTEX)
    vertices["x"][:-1], vertices["y"][:-1] = places[along_curve].T
    vertices["first_exit"] = np.searchsorted(edges["tail"][by_tail], np.arange(len(vertices)))
    vertices["first_arrival"] = np.searchsorted(edges["head"], np.arange(len(vertices)))
    if np.diff(vertices["first_arrival"]).max() > MAX_LINKS_AT_JUNCTION:
        raise InputError(
            f"More than {MAX_LINKS_AT_JUNCTION} links enter one junction. Remove the map's repeated lines."
        )
    return Graph(edges, exits, vertices), moved_to[: len(lines)]


def _link_edges(network: Network, lines: Array) -> Array:
    links = network.links
    edges = np.zeros(len(links), EDGE)
    edges["tail"], edges["head"] = network.junction_numbers()
    edges["link"], edges["alias"] = np.arange(len(links)), NONE
    edges["length"] = length = links["length_m"].to_numpy()

    kind, names = pd.factorize(links["road_class"].fillna(""))
    weight, usual_kmh = np.array([_CLASSES.get(name.removesuffix("_link"), _UNKNOWN_CLASS) for name in names])[kind].T
    usual_kmh = np.where(names.str.endswith("_link")[kind], np.minimum(usual_kmh, _MAX_RAMP_KMH), usual_kmh)
    edges["weight"], edges["pace"] = weight, 3.6 / np.fmin(usual_kmh, links["speed_limit_kmh"].to_numpy())

    def at(metres: Array) -> Array:
        return np.asarray(shapely.get_coordinates(shapely.line_interpolate_point(lines, metres)) @ [1, 1j])

    near = np.minimum(_BEARING_OVER_M, length / 2)
    after_start, before_end = at(near), at(length - near)
    for name, step in (("start_bearing", after_start - at(0 * length)), ("end_bearing", at(length) - before_end)):
        edges[name] = np.round(np.angle(step) / (2 * np.pi) * 256).astype(int) % 256

    # A twin joins the same junctions the other way round, and passes through the same points.
    ends = pd.DataFrame({"a": edges["tail"], "b": edges["head"], "link": edges["link"]})
    pairs = ends.merge(ends, left_on=["a", "b"], right_on=["b", "a"])
    one, other = pairs["link_x"].to_numpy(), pairs["link_y"].to_numpy()
    mirrored = (one != other) & (np.abs(length[one] - length[other]) < 0.1)
    mirrored &= np.abs(after_start[one] - before_end[other]) < 0.1
    edges["twin"] = NONE
    edges["twin"][one[mirrored][::-1]] = other[mirrored][::-1]  # reversed, so that the first of duplicates wins
    return edges


def _open_junctions(edges: Array, places: Array, manoeuvres: set[tuple[int, ...]]) -> tuple[Array, Array, Array]:
    """Add aliases and turn edges. Returns the edges, the vertices' places, and which edges are banned."""
    begun = sorted({manoeuvre[:size] for manoeuvre in manoeuvres for size in range(2, len(manoeuvre))})
    junctions = edges["head"][[link for manoeuvre in manoeuvres for link in manoeuvre[:-1]]]
    edge_of = {history: len(edges) + number for number, history in enumerate(begun)}
    link_count, edges = len(edges), np.concatenate([edges, edges[[history[-1] for history in begun]]])
    for history, alias in edge_of.items():
        edges["alias"][alias], edges["alias"][history[-1]] = edges["alias"][history[-1]], alias

    entering = np.flatnonzero(np.isin(edges["head"], junctions))
    leaving = np.flatnonzero(np.isin(edges["tail"], junctions))
    links_from = defaultdict(list)
    for link in leaving[leaving < link_count]:
        links_from[edges["tail"][link]].append(link)

    turns = []
    for edge in entering:
        history = begun[edge - link_count] if edge >= link_count else (int(edge),)
        for link in links_from[edges["head"][edge]]:
            endings = [(*history[start:], link) for start in range(len(history))]
            onto = next((edge_of[ending] for ending in endings if ending in edge_of), link)
            turns.append((edge, onto, not manoeuvres.isdisjoint(endings)))

    own_vertices = len(places) + np.arange(len(entering) + len(leaving))
    places = np.concatenate([places, places[edges["head"][entering]], places[edges["tail"][leaving]]])
    edges["head"][entering], edges["tail"][leaving] = np.split(own_vertices, [len(entering)])

    off, onto, banned = np.array(turns, int).reshape(-1, 3).T
    turn_edges = np.zeros(len(turns), EDGE)
    turn_edges["link"] = turn_edges["twin"] = turn_edges["alias"] = NONE
    turn_edges["tail"], turn_edges["head"] = edges["head"][off], edges["tail"][onto]
    turn_edges["start_bearing"], turn_edges["end_bearing"] = edges["end_bearing"][off], edges["start_bearing"][onto]
    return np.concatenate([edges, turn_edges]), places, np.r_[np.zeros(len(edges), bool), banned.astype(bool)]
