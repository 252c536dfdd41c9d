"""The turns that may be driven, and the likeliest routes between a few fixed places."""

from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from arterial.arrays import Array
from arterial.network.model import Network
from arterial.network.placing import bearings
from arterial.network.tags import MAIN_ROADS

CLEAR_M = 100
_SIDE_STREET_COST = 1.4  # a metre of it, against one of main road
_OFF_ROAD_COST = 2.0  # a metre between a place and the link that stands for it


class Route(NamedTuple):
    """Each link is driven from `from_m` to `to_m` along it."""

    end: int
    links: Array
    from_m: Array
    to_m: Array


def legal_turns(network: Network) -> Array:
    """Two rows of link positions. Turning back is left out."""
    links = network.links.reset_index()[["index", "link_id", "from_node", "to_node"]]
    turns = links.merge(links, left_on="to_node", right_on="from_node")
    is_banned = pd.MultiIndex.from_frame(turns[["link_id_x", "link_id_y"]]).isin(
        [turn for turn in network.banned_turns if len(turn) == 2]
    )
    is_back = turns["from_node_x"] == turns["to_node_y"]
    return np.asarray(turns.loc[~is_banned & ~is_back, ["index_x", "index_y"]].to_numpy().T)


def junction_turns(network: Network) -> pd.DataFrame:
    """Every way through a place where three roads or more meet, banned or not."""
    links = network.links[["link_id", "from_node", "to_node"]].assign(
        road=network.road_numbers,
        start_deg=bearings(network.metric_lines, np.zeros(len(network.links))),
        end_deg=bearings(network.metric_lines, network.links["length_m"].to_numpy()),
    )
    roads = pd.concat([links.set_index(end)["road"] for end in ("from_node", "to_node")]).groupby(level=0).nunique()
    approaches = links[links["to_node"].isin(roads.index[roads >= 3])]
    turns = approaches.merge(links, left_on="to_node", right_on="from_node")
    angle = (turns["start_deg_y"] - turns["end_deg_x"] + 180) % 360 - 180
    movement = np.select([angle.abs() < 35, angle.abs() > 160, angle > 0], ["straight", "u_turn", "right"], "left")
    names = {"to_node_x": "node", "link_id_x": "from_link_id", "link_id_y": "to_link_id"}
    return turns[list(names)].rename(columns=names).assign(movement=movement)


class Router:
    """From each point of `starts` to those of `ends`, which are spots as `spots_near` gives them.

    The graph has a vertex for the end of each link, and one for each starting point.
    """

    def __init__(self, network: Network, starts: pd.DataFrame, ends: pd.DataFrame) -> None:
        self._length_m = network.links["length_m"].to_numpy()
        is_main = network.links["road_class"].str.removesuffix("_link").isin(MAIN_ROADS).to_numpy()
        rate = np.where(is_main | ~is_main.any(), 1, _SIDE_STREET_COST)

        def to_link_end(spots: pd.DataFrame) -> Array:
            return np.asarray(np.maximum(self._length_m[spots["link"]] - spots["offset_m"], 0) * rate[spots["link"]])

        before, after = legal_turns(network)
        size = len(rate) + int(starts["point"].to_numpy().max(initial=0)) + 1
        costs = (
            np.r_[(self._length_m * rate)[after], to_link_end(starts) + _OFF_ROAD_COST * starts["distance_m"]] + 1e-3
        )
        edges = np.r_[before, len(rate) + starts["point"]], np.r_[after, starts["link"]]
        self._graph = coo_array((costs, edges), shape=(size, size)).tocsr()
        self._start_offsets = starts.set_index(["point", "link"])["offset_m"].to_dict()
        self._ends = ends.assign(extra=_OFF_ROAD_COST * ends["distance_m"] - to_link_end(ends)).to_records()
        self._most_off_cost = _OFF_ROAD_COST * starts["distance_m"].to_numpy().max(initial=0)

    def routes_from(
        self, start: int, limit_m: float, only: int | None = None, avoided: Container[int] = ()
    ) -> Iterator[Route]:
        """There is none to a point whose likeliest route has an `avoided` link more than `CLEAR_M` from both ends."""
        source, ends, reached = len(self._length_m) + start, self._ends, set()
        if source >= self._graph.shape[0]:
            return
        limit = (limit_m + self._length_m[ends["link"]].max(initial=0)) * _SIDE_STREET_COST
        cost, before = dijkstra(self._graph, indices=source, return_predecessors=True, limit=limit)
        total = np.where((ends["point"] == only) | (only is None), cost[ends["link"]] + ends["extra"], np.inf)
        chosen = ends[np.argsort(total, kind="stable")[: np.isfinite(total).sum()]]
        for point, link, offset_m in chosen[["point", "link", "offset_m"]].tolist():
            if point in reached:
                continue
            links, behind_m, is_clear = [link], offset_m, True
            while is_clear and (link := int(before[link])) != source:
                from_start_m = (cost[link] - self._most_off_cost) / _SIDE_STREET_COST - self._length_m[link]
                is_clear = not (link in avoided and min(behind_m, from_start_m) > CLEAR_M)
                links.append(link)
                behind_m += self._length_m[link]
            if not is_clear:
                reached.add(point)
            elif len(links) > 1 or offset_m >= self._start_offsets[start, links[0]]:
                reached.add(point)
                path = np.array(links[::-1])
                from_m, to_m = np.zeros(len(path)), self._length_m[path]
                from_m[0], to_m[-1] = self._start_offsets[start, links[-1]], offset_m
                is_driven = to_m - from_m > 0.01
                if (to_m - from_m).sum() <= limit_m:
                    yield Route(point, path[is_driven], from_m[is_driven], to_m[is_driven])
