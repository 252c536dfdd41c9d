"""Made-up boardings: two peaks on working days, and a mood that all of a day's modes share."""

from datetime import date

import numpy as np
import pandas as pd

from arterial.features.calendar import Calendar
from arterial.features.panel import Panel, Readings
from tests.towns import MONDAY

MODES = np.array(["ferry"] * 2 + ["bus"] * 10 + ["tram"] * 3, object)
STATIONS = [f"{mode[0]}{number}" for number, mode in enumerate(MODES)]
FERRY, BUS, TRAM = (mode == MODES for mode in ("ferry", "bus", "tram"))
QUICK = "[models.demand]\nmax_rows = 12000\nmax_steps = 24\nmax_trees = 40\nwidth = 32\nmemory_width = 8\n"


def boardings(day_count, seed=0):
    """[hour, station] from a Monday. Ferries do not run before 05:00, and send nothing then."""
    random, hours = np.random.default_rng(seed), np.arange(day_count * 24)
    peaks = 0.15 + np.exp(-((hours % 24 - 8) ** 2) / 4) + np.exp(-((hours % 24 - 17) ** 2) / 6)
    usual = peaks * np.where(hours // 24 % 7 < 5, 1, 0.4) * np.exp(random.normal(0, 0.3, day_count))[hours // 24]
    counts = random.poisson(usual[:, None] * np.geomspace(60, 1500, len(MODES))).astype(np.float32)
    return np.where((hours[:, None] % 24 < 5) & FERRY, np.nan, counts)


def panel_of(counts, first=date(2024, 1, 15)):
    ids = [f"{mode}/{station}" for mode, station in zip(MODES, STATIONS, strict=True)]
    calendar = Calendar("Europe/Helsinki", 60)
    day_of = np.array([calendar.day_of(calendar.start_of(first) + hour * 3600) for hour in range(len(counts))])
    whole = [day for day in sorted({*day_of}) if (day_of == day).sum() == len(calendar.clock_of(day).instants)]
    return Panel(ids, calendar, {day: Readings.of(counts[day_of == day]) for day in whole}, {}, {"mode": MODES})


def counted(counts):
    hours, stations = np.nonzero(~np.isnan(counts))
    time = pd.Timestamp(MONDAY) + pd.to_timedelta(hours, "h")
    labels = {"mode": MODES[stations], "station_id": np.take(STATIONS, stations), "time": time}
    return pd.DataFrame(labels | {"boardings": counts[hours, stations].astype(int)})


def rider_town(town, counts, more=""):
    sources = f'[[ridership]]\npath = "counts.csv"\nabsent = "missing"\n{QUICK}{more}'
    return town.using(sources, roads=False, counts_csv=counted(counts))
