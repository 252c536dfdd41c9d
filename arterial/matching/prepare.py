"""A network made ready to match, and kept on disk for next time."""

import hashlib
import shutil
import tempfile
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from arterial.compiled import code_digest
from arterial.matching.graph import Graph, build_graph
from arterial.matching.grid import Grid, build_grid
from arterial.matching.table import Table, build_table
from arterial.network.model import Network

Prepared = tuple[Graph, Table, Grid]


def prepare(network: Network, threads: Executor, cache_dir: Path | None) -> Prepared:
    if cache_dir is None:
        return _build(network, threads)
    folder = cache_dir / f"matcher-{_digest(network)}"
    with suppress(OSError, ValueError, EOFError):  # absent or damaged
        return _load(folder)
    prepared = _build(network, threads)
    _save(prepared, folder)
    return prepared


def _build(network: Network, threads: Executor) -> Prepared:
    lines = network.projection.project(network.lines)
    graph, link_edges = build_graph(network, lines)
    grid = build_grid(graph, link_edges, lines)
    del lines  # to lower the peak
    return graph, build_table(graph, threads), grid


def _digest(network: Network) -> str:
    used = network.links[["link_id", "from_node", "to_node", "road_class", "speed_limit_kmh"]]
    digest = hashlib.sha256(f"{code_digest(Path(__file__).parent)}{network.banned_turns}".encode())
    digest.update(pd.util.hash_pandas_object(used, index=False).to_numpy().tobytes())
    digest.update(shapely.get_coordinates(network.lines).tobytes())
    return digest.hexdigest()[:16]


def _load(folder: Path) -> Prepared:
    graph, table, grid = ([np.load(folder / f"{name}.npy") for name in part._fields] for part in (Graph, Table, Grid))
    return Graph(*graph), Table(*table), Grid(*grid)


def _save(prepared: Prepared, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="matcher-") as draft:
        for part in prepared:
            for name, array in part._asdict().items():
                np.save(Path(draft) / f"{name}.npy", array)
        with suppress(OSError):  # another process got there first
            Path(draft).rename(folder)
