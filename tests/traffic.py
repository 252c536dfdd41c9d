"""Made-up speeds with something to learn: rush hours, and slowdowns that last and move up the road."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from arterial.features.calendar import Calendar
from arterial.features.graphs import Neighbours, nearest
from arterial.features.panel import Panel, Readings
from tests.towns import MONDAY, places

SITES, SLOTS_A_DAY = 10, 96
QUICK = {"max_trees": 40, "max_steps": 60, "max_rows": 5000, "width": 32}


def speeds(days=12, sites=SITES, seed=0):
    """[slot, site], in quarter hours from a Monday. A tenth are gaps."""
    random, slots = np.random.default_rng(seed), np.arange(days * SLOTS_A_DAY)
    rush = np.exp(-(((slots % SLOTS_A_DAY / 4 - 8) / 1.2) ** 2)) * (slots // SLOTS_A_DAY % 7 < 5)
    wave = lfilter([1], [1, -0.9], random.normal(0, 0.05, len(slots) + sites))
    shared = wave[slots[:, None] + np.arange(sites) // 2]
    values = np.linspace(40, 80, sites) * np.exp(shared - 0.5 * rush[:, None] + random.normal(0, 0.03, shared.shape))
    return np.where(random.random(values.shape) < 0.1, np.nan, values.round(1))


def panel_of(values):
    count = values.shape[1]
    panel = Panel.of(Readings.of(values), date.fromisoformat(MONDAY), Calendar("Europe/Helsinki", 15))
    own, where = np.arange(count - 1), np.column_stack([np.arange(count) * 100.0, np.zeros(count)])
    graphs = {"downstream": Neighbours.of_pairs(own, own + 1, np.ones(count - 1), count), "distance": nearest(where)}
    return replace(panel, graphs=graphs, places=where)


def readings(values):
    frame = pd.DataFrame(values, columns=[f"s{number}" for number in range(values.shape[1])])
    frame["time"] = pd.date_range(MONDAY, periods=len(frame), freq="15min")
    return frame.melt("time", var_name="site_id", value_name="speed_kmh").dropna()


def detector_town(town, values, more="", candidates=("lightgbm",), **options):
    own = "\n".join(f"{name} = {value}" for name, value in (QUICK | options).items())
    models = "".join(f"[models.{task}]\ncandidates = {list(candidates)}\n{own}\n" for task in ("repair", "forecast"))
    sites = places(**{f"s{number}": (100 * number, 0) for number in range(values.shape[1])})
    sources = '[[detectors]]\npath = "speeds.csv"\nsites = { path = "sites.csv" }\n[speeds]\nslot_minutes = 15\n'
    return town.using(f"{sources}{models}{more}", roads=False, speeds_csv=readings(values), sites_csv=sites)
