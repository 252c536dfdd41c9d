"""A vehicle's fixes cut into trips.

Every cut depends only on the fixes near it in time, so two days that look at one trip from either side of midnight
agree on where it starts and ends.
"""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from arterial.arrays import METRES_PER_DEGREE, Array
from arterial.city.options import Trips as TripSettings
from arterial.compiled import inline, kernel

NOISE_M = 50.0  # how far two fixes may lie apart for no reason
LONGEST_TRIP_S = 10 * 3600  # a longer one is cut at each multiple of this since 1970
_STANDING_M = 25.0


class Track(NamedTuple):
    lon: Array
    lat: Array
    seconds: Array


def read_track(rows: pa.Table) -> Track:
    """NULL becomes NaN."""
    lon, lat = (np.array(rows[name], np.float64) for name in ("lon", "lat"))
    return Track(lon, lat, np.asarray(rows["time"].cast(pa.int64()), np.float64) * 1e-6)


@inline
def metres_between(track: Track, one: int, other: int) -> float:
    east = (track.lon[other] - track.lon[one]) * math.cos(math.radians(track.lat[one]))
    north = track.lat[other] - track.lat[one]
    return math.sqrt(east * east + north * north) * METRES_PER_DEGREE


def cut_trips(track: Track, is_first: Array, settings: TripSettings, max_speed_kmh: float) -> tuple[Array, Array]:
    """Which fixes start a run, and which are standing and so in none. `is_first` marks the cuts known beforehand."""
    is_first, is_standing = is_first.copy(), np.zeros(len(is_first), bool)
    limits = (float(settings.max_gap_s), float(settings.stop_s), float(settings.stop_radius_m), max_speed_kmh / 3.6)
    _cut(track, is_first, is_standing, *limits)
    return is_first, is_standing


@kernel
def _cut(
    track: Track,
    is_first: Array,
    is_standing: Array,
    max_gap_s: float,
    stop_s: float,
    radius_m: float,
    max_speed_ms: float,
) -> None:
    for fix in range(1, len(is_first)):
        seconds = track.seconds[fix] - track.seconds[fix - 1]
        is_first[fix] |= seconds > max_gap_s or metres_between(track, fix - 1, fix) > max_speed_ms * seconds + NOISE_M
    _mark_stops(track, is_first, is_standing, stop_s, radius_m)
    first = 0
    for end in range(1, len(is_first) + 1):
        if end == len(is_first) or is_first[end]:
            if track.seconds[end - 1] - track.seconds[first] > LONGEST_TRIP_S:
                for fix in range(first + 1, end):
                    is_first[fix] = track.seconds[fix] // LONGEST_TRIP_S != track.seconds[fix - 1] // LONGEST_TRIP_S
            first = end
    first = 0
    for end in range(1, len(is_first) + 1):
        if end == len(is_first) or is_first[end]:
            _trim(track, first, end, is_first, is_standing)
            first = end


@inline
def _mark_stops(track: Track, is_first: Array, is_standing: Array, stop_s: float, radius_m: float) -> None:
    """A stop is a stay within `radius_m` of any fix for `stop_s`.

    A queue creeps further than that, or clears sooner.
    """
    marked = 0
    for anchor in range(len(is_first)):
        fix = anchor + 1
        while fix < len(is_first) and not is_first[fix] and metres_between(track, anchor, fix) <= radius_m:
            if track.seconds[fix] - track.seconds[anchor] >= stop_s:
                is_standing[max(anchor + 1, marked) : fix + 1] = True  # for now, of the step that ends at each
                marked = fix + 1
                break
            fix += 1
    for fix in range(len(is_first)):
        is_first[fix] |= is_standing[fix]
    for fix in range(len(is_first)):
        is_standing[fix] |= fix + 1 < len(is_first) and is_standing[fix + 1]
        is_standing[fix] &= is_first[fix] and (fix + 1 == len(is_first) or is_first[fix + 1])


@inline
def _trim(track: Track, first: int, end: int, is_first: Array, is_standing: Array) -> None:
    """Leave out the wait before a trip moves off and after it arrives."""
    leaves, arrives = first, end - 1
    while leaves + 1 < end and metres_between(track, first, leaves + 1) <= _STANDING_M:
        leaves += 1
    while arrives > leaves and metres_between(track, end - 1, arrives - 1) <= _STANDING_M:
        arrives -= 1
    if end - first > 1:
        for fix in range(first, end):
            is_standing[fix] = fix < leaves or fix > arrives or leaves == arrives
            is_first[fix] = is_standing[fix] or fix == leaves
