"""The places where crashes are counted: junctions, and the roads between them.

A junction's crashes belong to all its links together, and a road's to both its directions. So it is these that have
whole counts, and that are modelled.
"""

from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_array

from arterial.arrays import Array
from arterial.network.model import Network
from arterial.network.placing import junctions
from arterial.sources.crashes import JUNCTION_M

_MAX_CELLS = 2000


class Sites:
    """Junctions come first. `shares` is [site, link]: the part of a site's crashes that each link has."""

    def __init__(self, network: Network) -> None:
        self.network, (tree, ends) = network, junctions(network)
        self.nodes = ends.drop_duplicates("junction")["node"].to_list()
        ends, road, count = ends.drop_duplicates(["junction", "link"]), network.road_numbers, len(self.nodes)
        site, link = np.r_[ends["junction"], road + count], np.r_[ends["link"], np.arange(len(road))]
        self.shares = csr_array((1 / np.bincount(site)[site], (site, link)))
        self.is_junction = np.arange(self.shares.shape[0]) < count
        middles = shapely.centroid(network.metric_lines[np.unique(road, return_index=True)[1]])
        self.places = np.vstack([tree.data, shapely.get_coordinates(middles)])
        self.junction_ends = np.bincount(ends["link"], minlength=len(road))
        # In metres. A road's own stretch is what its junctions leave.
        own_m = np.maximum(network.links["length_m"].to_numpy() - JUNCTION_M * self.junction_ends, 1)
        self.size = np.where(self.is_junction, 2 * JUNCTION_M, self.shares @ own_m)

    def __len__(self) -> int:
        return len(self.is_junction)

    def of_crashes(self, crashes: pd.DataFrame) -> Array:
        """From their `node` and one `link_id` each."""
        link = pd.Index(self.network.link_ids).get_indexer(crashes["link_id"])
        junction = pd.Index(self.nodes, dtype="str").get_indexer(crashes["node"])
        return np.asarray(np.where(junction >= 0, junction, self.network.road_numbers[link] + len(self.nodes)))

    def names(self) -> Array:
        """By junction."""
        names = self.network.links["name"].to_numpy(object, na_value=None)[self.shares.indices]
        own = np.split(names, self.shares.indptr[1 : len(self.nodes) + 1])[:-1]
        return np.array([" / ".join(sorted({*filter(None, one)})[:2]) or None for one in own], object)

    def mean(self, by_link: Array) -> Array:
        """Over a site's links that have a value."""
        values = np.asarray(by_link, float)
        known = self.shares @ np.isfinite(values)
        return np.asarray(self.shares @ np.nan_to_num(values) / np.where(known > 0, known, np.nan))

    def most(self, by_link: Array) -> Array:
        return np.fmax.reduceat(by_link[self.shares.indices], self.shares.indptr[:-1])

    def around(self, values: Array, reach_m: float) -> Array:
        """The sum over the other sites, fading with distance."""
        cell_m = max(reach_m / 2, np.ptp(self.places, axis=0).max() / _MAX_CELLS)
        cells = tuple(((self.places - self.places.min(axis=0)) // cell_m).astype(int).T)
        grid = np.zeros([one.max() + 1 for one in cells])
        np.add.at(grid, cells, values)
        spread, own = (gaussian_filter(one, reach_m / cell_m, mode="constant") for one in (grid, np.ones((1, 1))))
        return np.asarray(np.maximum(spread[cells] / own[0, 0] - values, 0).round(6))

    @cached_property
    def streets(self) -> csr_array:
        """[site, street]. A road with no name is a street of its own."""
        name, roads = pd.factorize(self.network.links["name"])[0], self.network.road_numbers
        site, link = self.shares.nonzero()
        return csr_array((np.ones(len(site)), (site, np.where(name >= 0, name, name.max() + 1 + roads)[link]))).sign()
