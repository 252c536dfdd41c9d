"""Made-up drives at a fix a second, with harsh manoeuvres planted among ordinary ones. The benchmark uses them too."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from tests.towns import fixes_at

TICKS = 20  # a second
# In m/s2. The ordinary ones must not be found.
SIZES = {
    "braking": ((0.8, 2.0), (4.0, 7.0)),
    "acceleration": ((0.6, 1.6), (3.3, 4.5)),
    "cornering": ((0.8, 2.2), (4.5, 7.0)),
}


def manoeuvres(count, random, harsh_share=0.3):
    """Speed and heading by tick, and the harsh manoeuvres' kinds, starts and ends."""
    along, across, planted, speed = [], [], [], 12.0
    for _ in range(count):
        along += [0] * (quiet := int(random.uniform(4, 20) * TICKS))
        across += [0] * quiet
        kind = random.choice(["braking", "cornering"] * int(speed >= 9) + ["acceleration"] * int(speed < 18))
        size = random.uniform(*SIZES[kind][is_harsh := int(random.random() < harsh_share)])
        change = {
            "braking": random.uniform(8.5, min(speed, 18) + 1e-6) if speed >= 9 else 0,
            "acceleration": random.uniform(8.5, 14),
            "cornering": speed * random.uniform(1.0, 1.8),
        }[kind]
        pulse = np.convolve(np.full(int(change / size * TICKS), size), np.full(TICKS // 2, 2 / TICKS))
        planted += [(kind, len(along) / TICKS, (len(along) + len(pulse)) / TICKS)] * is_harsh
        along += list(pulse * {"braking": -1, "acceleration": 1, "cornering": 0}[kind])
        across += list(pulse * (kind == "cornering") * random.choice([-1, 1]))
        speed += sum(along[-len(pulse) :]) / TICKS
    speeds = 12 + np.cumsum([*along, *[0] * 15 * TICKS]) / TICKS
    return speeds, np.cumsum(np.pad(across, (0, 15 * TICKS)) / np.maximum(speeds, 1)) / TICKS, planted


def noisy_drive(count, seed, noise_m, *, has_telemetry=False, harsh_share=0.3, **options):
    """The noise is white, on top of a drift of 5 m, a stray fix every 5 minutes and a lasting jump every 10."""
    random = np.random.default_rng(seed)
    speed, heading, planted = manoeuvres(count, random, harsh_share)
    places = np.cumsum(speed[:, None] * np.column_stack([np.sin(heading), np.cos(heading)]), axis=0)[::TICKS] / TICKS
    shape, speed, heading = places.shape, speed[::TICKS], heading[::TICKS]
    strays, jumps = ((random.random((shape[0], 1)) < 1 / every) * random.normal(0, 15, shape) for every in (300, 600))
    drift = lfilter([1], [1, -0.99], random.normal(0, 0.7, shape) + jumps, axis=0)
    if has_telemetry:
        options["speed_kmh"] = np.abs(speed + random.normal(0, 0.3, len(speed))) * 3.6
        options["heading_deg"] = np.degrees(heading + random.normal(0, 0.3, len(speed)) / (speed + 0.3)) % 360
    fixes = fixes_at(places + random.normal(0, noise_m, shape) + drift + 2 * strays, 1, **options)
    return fixes, pd.DataFrame(planted, columns=["kind", "start", "end"])


def precision_and_recall(found, planted, slack_s=2):
    """Both have `kind`, `start` and `end`. A planted manoeuvre accounts for one event only."""
    pairs = found.reset_index().merge(planted.reset_index(), on="kind")
    pairs = pairs[(pairs["start_x"] <= pairs["end_y"] + slack_s) & (pairs["end_x"] >= pairs["start_y"] - slack_s)]
    hits = len(pairs.drop_duplicates("index_y").drop_duplicates("index_x"))
    return hits / max(len(found), 1), hits / len(planted)
