"""The real sets as panels, laid out as the protocols of docs/benchmarks.md have them."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import scipy.io

from arterial.city import options
from arterial.features.calendar import Calendar
from arterial.features.graphs import Neighbours, nearest
from arterial.features.panel import Feed, Panel, Readings
from arterial.network.projection import Projection
from benchmarks.data import DATA


def _with_graphs(panel, lon, lat, weights):
    places = np.column_stack(Projection(lon.mean(), lat.mean()).to_metres(lon.to_numpy(), lat.to_numpy()))
    own, other = np.nonzero(weights)
    graphs = {"downstream": Neighbours.of_pairs(own, other, weights[own, other], len(places))}
    if (weights != weights.T).any():
        graphs["upstream"] = Neighbours.of_pairs(other, own, weights[own, other], len(places))
    return replace(panel, graphs=graphs | {"distance": nearest(places)}, places=places)


def los_loop():
    """In mph. Each function gives the panel, and its masks by name."""
    folder = DATA / "los-loop"
    speeds, sites = pd.read_csv(folder / "los_speed.csv.gz"), pd.read_csv(folder / "graph_sensor_locations.csv")
    calendar = Calendar("America/Los_Angeles", 5)
    panel = Panel.of(Readings.of(speeds.to_numpy()), date(2012, 3, 1), calendar, list(speeds.columns))
    weights = np.loadtxt(folder / "los_adj.csv", delimiter=",")
    return _with_graphs(panel, sites["longitude"], sites["latitude"], weights), dict(np.load(folder / "masks.npz"))


def aarhus():
    """Days are the files' own, as the protocol counts them."""
    folder = DATA / "aarhus-bluetooth"
    masks = dict(np.load(folder / "masks.npz"))
    ids, first = pd.Index(masks.pop("report_id").astype(int)), pd.Timestamp("2014-08-01")
    rows = pd.concat(map(pd.read_parquet, sorted(folder.glob("speeds-*.parquet")))).query("vehicleCount > 0")
    cells = (pd.to_datetime(rows["TIMESTAMP"]) - first) // pd.Timedelta("5min"), ids.get_indexer(rows["REPORT_ID"])
    values, counts = np.full((61 * 288, len(ids)), np.nan), np.zeros((61 * 288, len(ids)))
    values[cells], counts[cells] = rows["avgSpeed"], rows["vehicleCount"]
    calendar = Calendar("UTC", 5, options.Calendar(country="DK"))
    panel = Panel.of(Readings.of(values, counts), first.date(), calendar, list(ids.astype(str)))
    sites = pd.read_csv(folder / "trafficMetaData.csv").set_index("REPORT_ID").loc[ids]
    start, end = (sites[f"POINT_{number}_NAME"].to_numpy() for number in (1, 2))
    follows = (end[:, None] == start) & (start[:, None] != end)
    middle = [(sites[f"POINT_1_{axis}"] + sites[f"POINT_2_{axis}"]) / 2 for axis in ("LNG", "LAT")]
    panel = replace(panel, attributes={"length_m": sites["DISTANCE_IN_METERS"].to_numpy(float)})
    padded = {name: np.pad(mask, ((len(values) - len(mask), 0), (0, 0))) for name, mask in masks.items()}
    return _with_graphs(panel, *middle, follows.astype(float)), padded


def hangzhou():
    """Entries in ten minutes. The nights, which the set leaves out, are gaps."""
    folder = DATA / "hangzhou-metro"

    def with_nights(values):
        return np.pad(values.reshape(25, 108, 80), ((0, 0), (36, 0), (0, 0))).reshape(-1, 80)

    entries = with_nights(scipy.io.loadmat(folder / "tensor.mat")["tensor"].reshape(80, -1).T.astype(float))
    panel = Panel.of(
        Readings.of(np.where(entries > 0, entries, np.nan)), date(2019, 1, 1), Calendar("Asia/Shanghai", 10)
    )
    return panel, {name: with_nights(mask) for name, mask in np.load(folder / "masks.npz").items()}


def jonas():
    """Each cell's taxis and bikes, with drop-offs as alightings; and which of those series are scored."""
    arrays = np.load(DATA / "jonas-nyc/JONAS-NYC-16x8-20151024-20160131.npz")
    trips = np.hstack([arrays[mode].reshape(4800, 128, 2) for mode in ("taxi", "bike")]).astype(np.float32)
    modes, grid = np.repeat(["taxi", "bike"], 128).astype(object), np.tile(np.argwhere(np.ones((16, 8))), (2, 1))
    calendar = Calendar("UTC", 30, options.Calendar(country="US"))  # every day has 48 slots
    ids = [f"{mode}/{row}-{column}" for mode, (row, column) in zip(modes, grid, strict=True)]
    panel = Panel.of(Readings.of(trips[..., 0]), date(2015, 10, 24), calendar, ids)
    feeds = {"alightings": Feed(calendar.clock(sorted(panel.days)).instants + 1800, trips[..., 1], 1800)}
    is_scored = ~(grid[:, None] == arrays["mask"]).all(axis=2).any(axis=1)
    attributes = {"mode": modes, "grid": grid.astype(float)}
    return replace(panel, attributes=attributes, feeds=feeds, places=grid * 500.0), is_scored
