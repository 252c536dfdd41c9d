"""What is wrong with a map: the places where a route cannot come or go."""

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from arterial.arrays import Array
from arterial.lake.store import Check
from arterial.network.model import Network


def health_check(network: Network, faults: pd.DataFrame) -> Check:
    """Every real map has faults, so they fail nothing."""
    counts = {str(kind): int(count) for kind, count in faults["kind"].value_counts().items()}
    message = (
        f"The map has {network.links['length_m'].sum() / 1000:,.0f} km of links. Islands: {counts.get('island', 0):,}; "
        f"dead ends: {counts.get('dead_end', 0):,}; one-way traps: "
        f"{counts.get('no_way_out', 0) + counts.get('no_way_in', 0):,}. "
        "`network_faults` names each."
    )
    return Check(passed=True, message=message, counts=counts)


def find_faults(network: Network) -> pd.DataFrame:
    """One row a fault, with the columns of `network_faults`, longest first within each kind."""
    tail, head = network.junction_numbers()
    size = max(tail.max(), head.max()) + 1
    graph = coo_array((np.ones(len(tail)), (tail, head)), shape=(size, size))
    length_m = network.links["length_m"].to_numpy()
    piece = connected_components(graph, connection="weak")[1][tail]
    on_island = piece != np.bincount(piece, length_m).argmax()

    pairs = np.unique(np.sort([tail, head], axis=0), axis=1)
    neighbours = np.bincount(pairs.ravel(), minlength=size)
    exits, entries = np.bincount(tail, minlength=size), np.bincount(head, minlength=size)
    repeats = pd.Series(shapely.to_wkb(network.lines)).duplicated().to_numpy()

    def faults(kind: str, affected: Array, group: Array, vertex: int) -> pd.DataFrame:
        links = network.links[affected].assign(group=group[affected]).sort_values("length_m", ascending=False)
        found = links.groupby("group").agg(
            link_id=("link_id", "first"),
            name=("name", "first"),
            link_count=("link_id", "size"),
            length_m=("length_m", "sum"),
        )
        lines = np.asarray(links.drop_duplicates("group").sort_values("group").geometry.array)
        lon, lat = shapely.get_coordinates(shapely.get_point(lines, vertex)).T
        return found.assign(kind=kind, lon=lon, lat=lat).sort_values("length_m", ascending=False)

    kinds = [
        faults("island", on_island, piece, 0),
        faults("no_way_out", ~on_island & (exits[head] == 0), head, -1),
        faults("no_way_in", ~on_island & (entries[tail] == 0), tail, 0),
        faults("dead_end", ~on_island & (neighbours[head] == 1) & (exits[head] > 0), head, -1),
        faults("duplicate", repeats, np.arange(len(tail)), 0),
    ]
    return pd.concat(kinds, ignore_index=True)
