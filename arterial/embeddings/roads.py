"""The network as the encoders see it: the turns between links, and each link's traffic context."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array

from arterial.arrays import Array
from arterial.embeddings.centrality import betweenness, stroke_lengths
from arterial.embeddings.paths import Paths
from arterial.features.encoding import Labels
from arterial.network.model import Network
from arterial.network.placing import bearings
from arterial.network.routes import legal_turns

_STEPS, _CLASSES = 6, 12
_UNCLASSED = "road"  # OpenStreetMap's word for a class that nobody has looked up


class Roads:
    """`traffic` counts the routes over each link, and is all 0 without any."""

    def __init__(self, network: Network, traffic: Array | None = None) -> None:
        self.network, self.count = network, len(network.links)
        self.length_m = network.links["length_m"].to_numpy()
        self.traffic = np.zeros(self.count) if traffic is None else traffic

    @cached_property
    def classes(self) -> pd.Series:
        return self.network.links["road_class"].replace({_UNCLASSED: None, "": None})

    @cached_property
    def places(self) -> Array:
        return np.asarray(shapely.get_coordinates(shapely.centroid(self.network.metric_lines)))

    @cached_property
    def headings(self) -> Array:
        """[start or end, link], in radians from north."""
        return np.radians([bearings(self.network.metric_lines, at) for at in (np.zeros(self.count), self.length_m)])

    @cached_property
    def turns(self) -> csr_array:
        """[from, to]: 1 for going straight on, down to 0.05 for turning back, which only a dead end allows."""
        legal, (tail, head) = legal_turns(self.network), self.network.junction_numbers()
        stuck = np.setdiff1d(np.arange(self.count), legal[0])
        ends = pd.DataFrame({"link": np.arange(self.count), "tail": tail, "head": head})
        back = ends.iloc[stuck].merge(ends, left_on=["tail", "head"], right_on=["head", "tail"])
        before, after = np.hstack([legal, back[["link_x", "link_y"]].to_numpy().T])
        straightness = 0.05 + 0.95 * ((1 + np.cos(self.headings[0, after] - self.headings[1, before])) / 2) ** 3
        return csr_array((straightness.astype(np.float32), (before, after)), (self.count, self.count))

    def likely_turns(self, paths: Paths | None) -> csr_array:
        """Weights for walks that go much as drivers do."""
        if not paths:
            return self.turns
        follows = np.diff(paths.route_of_link) == 0
        cells = paths.links[:-1][follows], paths.links[1:][follows]
        driven = csr_array((np.ones(len(cells[0]), np.float32), cells), self.turns.shape)
        return self.turns + driven.multiply(self.turns > 0).sqrt()

    @cached_property
    def measures(self) -> dict[str, dict[str, Array]]:
        """Numbers by link, under the names that `context` takes. NaN is not stated."""
        links, lines, road = self.network.links, self.network.metric_lines, self.network.road_numbers
        tail, head = self.network.junction_numbers()
        meeting = np.bincount(np.unique([np.r_[tail, head], np.r_[road, road]], axis=1)[0])
        straight_m = shapely.distance(shapely.get_point(lines, 0), shapely.get_point(lines, -1))
        return {
            "speed_limit": {"speed_limit_kmh": links["speed_limit_kmh"].to_numpy(float)},
            "lanes": {"lanes": links["lanes"].to_numpy(float, na_value=np.nan)},
            "traffic": {"traffic": np.log1p(self.traffic)},
            "importance": {
                "stroke": np.log1p(stroke_lengths(self.turns, self.length_m)),
                "betweenness": np.log1p(betweenness(self.turns, self.length_m)),
                "namesakes": np.log1p(links.groupby("name")["length_m"].transform("sum").to_numpy(float)),
            },
            "shape": {
                "length": np.log1p(self.length_m),
                "winding": (1 - straight_m / np.maximum(self.length_m, 0.01)).round(1),
                "is_one_way": (np.bincount(road)[road] == 1).astype(float),
                "roads_at_start": np.minimum(meeting[tail], 4.0),
                "roads_at_end": np.minimum(meeting[head], 4.0),
            },
        }

    def context(self, names: Iterable[str]) -> Array:
        """[link, question]: 1 for yes, 0 for no, and -1 where it is not to be asked.

        A number gives the questions whether it is stated, and whether it is over each of a few steps.
        """
        found = []
        for name in names:
            if name == "road_class":
                hot = Labels.fit(self.classes, _CLASSES).one_hot(self.classes.to_numpy())
                found += [np.where(self.classes.isna(), -1, one) for one in hot.values()]
            for values in self.measures.get(name, {}).values():
                if len(stated := values[np.isfinite(values)]) and len(higher := stated[stated > stated.min()]):
                    steps = np.quantile(higher, np.arange(1, _STEPS) / _STEPS, method="lower")
                    found += [values > step for step in np.unique(np.r_[stated.min(), steps])]
                found.append(np.isfinite(values))
        return np.array([one for one in found if one.min() < one.max()], np.int8).reshape(-1, self.count).T.copy()

    def along(self, values: Array, weights: Array) -> list[Array]:
        """Weighted means of the links ahead and behind, next to each link and within three, mostly straight on."""
        return [
            np.where((total := near @ weights) > 1e-6, near @ (weights * np.nan_to_num(values)), np.nan)
            / np.maximum(total, 1e-6)
            for near in self._near
        ]

    @cached_property
    def table(self) -> Array:
        """[link, feature]: all the measures, and their means along the road. It is what plain models are given."""
        own = [values for group in self.measures.values() for values in group.values()]
        around = [one for values in own for one in self.along(values, np.isfinite(values).astype(float))]
        return np.column_stack([*own, *around]).astype(np.float32)

    @cached_property
    def _near(self) -> list[csr_array]:
        """No link is near itself, nor its own other direction."""
        found, road = [], self.network.road_numbers
        for near in (self.turns, self.turns + (twice := self.turns @ self.turns) + twice @ self.turns):
            cells = near.tocoo()
            cells.data = cells.data * (road[cells.row] != road[cells.col])
            found += [cells.tocsr(), cells.T.tocsr()]
        return found
