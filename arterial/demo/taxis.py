"""A simulated taxi fleet: what each car drove, and what its GPS unit reported."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely

from arterial.demo.traffic import Traffic
from arterial.network.model import Network

TAXI_COUNT = 16
_SHIFT_STARTS_H = (5.5, 6, 6.5, 7, 7.5, 10, 11, 12, 13.5, 14, 15, 15.5, 17, 19, 21.5, 23.5)
_SHIFT_H = 6.5
_FIX_EVERY_S = 10
_GPS_ERROR_M = 4.0
_CRUISING = 0.7  # of the traffic's speed, when looking for a fare


def drive(traffic: Traffic, day_count: int, random: np.random.Generator) -> pd.DataFrame:
    """A row for each link driven. `moving_s` is the part of its time before any wait at its end."""
    legs = [
        leg
        for day in range(day_count)
        for taxi, hour in enumerate(_SHIFT_STARTS_H)
        for leg in _shift(traffic, taxi, day * 86_400 + (hour + random.uniform(0, 0.4)) * 3600, random)
    ]
    names = ["taxi", "shift_s", "occupied", "link", "entered_s", "moving_s", "left_s"]
    driven = pd.DataFrame(np.concatenate(legs), columns=names).astype({"taxi": int, "link": int, "occupied": bool})
    return driven[driven["left_s"] < day_count * 86_400].reset_index(drop=True)


def _shift(traffic: Traffic, taxi: int, start_s: float, random: np.random.Generator) -> Iterator[np.ndarray]:
    stand, now, occupied = random.choice(traffic.stands), start_s, False
    while now < start_s + _SHIFT_H * 3600:
        goal = traffic.stands[random.integers(len(traffic.stands))]
        links = traffic.route(stand, goal)
        if links is None or traffic.length_m[links].sum() < 500:
            continue
        moving = traffic.length_m[links] / traffic.speed_ms(links, now) * random.lognormal(0, 0.08)
        moving /= 1 if occupied else _CRUISING
        at_a_light = traffic.is_main[links] & (traffic.length_m[links] > 40) & (random.random(len(links)) < 0.1)
        left = now + np.cumsum(moving + at_a_light * random.uniform(5, 30, len(links)))
        own = np.broadcast_to([taxi, start_s, occupied], (len(links), 3))
        yield np.column_stack([own, links, np.r_[now, left[:-1]], moving, left])
        # After a fare a driver moves off soon; before one, they wait at the rank.
        stand, now, occupied = (
            goal,
            left[-1] + (random.uniform(20, 60) if occupied else random.exponential(150)),
            not occupied,
        )


def report_fixes(driven: pd.DataFrame, network: Network, random: np.random.Generator) -> pd.DataFrame:
    """Fixes in order of time. Errors wander, as real ones do, so that neighbouring fixes share some."""
    driven = driven.sort_values(["shift_s", "entered_s"], ignore_index=True)
    times, rows = [], []
    for _, shift in driven.groupby("shift_s"):
        times.append(np.arange(np.ceil(shift["entered_s"].iloc[0]), shift["left_s"].iloc[-1], _FIX_EVERY_S))
        rows.append(shift.index[np.searchsorted(shift["entered_s"], times[-1], "right") - 1])
    time, on = np.concatenate(times), driven.iloc[np.concatenate(rows)]
    share = (time - on["entered_s"].to_numpy()) / on["moving_s"].to_numpy()
    length_m = network.links["length_m"].to_numpy()[on["link"]]
    along = np.minimum(share * length_m, np.maximum(length_m - 5, length_m / 2))  # it waits short of the junction
    along = np.where(share < 1, share * length_m, along)
    lines = network.projection.project(network.lines)[on["link"]]
    place = shapely.get_coordinates(shapely.line_interpolate_point(lines, along))
    noise = random.normal(0, _GPS_ERROR_M / np.sqrt(3), (len(time) + 2, 2))
    lon, lat = network.projection.to_degrees(*(place + noise[2:] + noise[1:-1] + noise[:-2]).T)
    fixes = pd.DataFrame({"taxi": on["taxi"].to_numpy(), "time_s": time, "lon": lon, "lat": lat})
    fixes["speed_kmh"] = np.where(share < 1, length_m / on["moving_s"] * 3.6, 0)
    fixes["occupied"] = on["occupied"].to_numpy() & (time <= on["left_s"].to_numpy())
    return fixes.sort_values(["time_s", "taxi"], ignore_index=True)
