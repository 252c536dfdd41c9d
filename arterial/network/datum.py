"""China's shifted coordinate systems, GCJ-02 (Amap, Tencent) and BD-09 (Baidu), to and from WGS84."""

import numpy as np

from arterial.arrays import Array
from arterial.city.options import Datum

# GCJ-02 is defined on the Krasovsky ellipsoid.
_RADIUS_M = 6_378_245.0
_ECCENTRICITY_SQUARED = 0.006693421622965943
_BAIDU_FREQUENCY = np.pi * 3000 / 180


def in_china(lon: Array, lat: Array) -> Array:
    """Whether each point lies in the box outside which GCJ-02 is, by convention, WGS84."""
    return (lon >= 72.004) & (lon <= 137.8347) & (lat >= 0.8293) & (lat <= 55.8271)


def from_wgs84(lon: Array, lat: Array, datum: Datum) -> tuple[Array, Array]:
    """Shift WGS84 degrees into `datum`."""
    if datum == "wgs84":
        return lon, lat
    inside = in_china(lon, lat)
    with np.errstate(invalid="ignore", over="ignore"):
        east, north = _to_gcj02(lon, lat)
        if datum == "bd09":
            east, north = _gcj02_to_bd09(east, north)
    return np.where(inside, east, lon), np.where(inside, north, lat)


def to_wgs84(lon: Array, lat: Array, datum: Datum) -> tuple[Array, Array]:
    """Undo the shift. It has no closed inverse, but varies slowly, so four rounds come within a centimetre."""
    if datum == "wgs84":
        return lon, lat
    true_lon, true_lat = lon, lat
    for _ in range(4):
        east, north = from_wgs84(true_lon, true_lat, datum)
        with np.errstate(invalid="ignore"):
            true_lon, true_lat = true_lon + (lon - east), true_lat + (lat - north)
    return true_lon, true_lat


def _to_gcj02(lon: Array, lat: Array) -> tuple[Array, Array]:
    x, y = lon - 105, lat - 35
    ripple = _waves(x, (20, 6), (20, 2))
    east_m = 300 + x + 2 * y + 0.1 * x * x + 0.1 * x * y + 0.1 * np.sqrt(np.abs(x)) + ripple
    east_m += _waves(x, (20, 1), (40, 1 / 3), (150, 1 / 12), (300, 1 / 30))
    north_m = -100 + 2 * x + 3 * y + 0.2 * y * y + 0.1 * x * y + 0.2 * np.sqrt(np.abs(x)) + ripple
    north_m += _waves(y, (20, 1), (40, 1 / 3), (160, 1 / 12), (320, 1 / 30))
    flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2
    parallel_m = _RADIUS_M / np.sqrt(flattening) * np.cos(np.radians(lat))
    meridian_m = _RADIUS_M * (1 - _ECCENTRICITY_SQUARED) / flattening**1.5
    return lon + np.degrees(east_m / parallel_m), lat + np.degrees(north_m / meridian_m)


def _waves(degrees: Array, *terms: tuple[float, float]) -> Array:
    return np.asarray(sum(height * np.sin(np.pi * frequency * degrees) for height, frequency in terms) * 2 / 3)


def _gcj02_to_bd09(lon: Array, lat: Array) -> tuple[Array, Array]:
    radius = np.hypot(lon, lat) + 0.00002 * np.sin(lat * _BAIDU_FREQUENCY)
    angle = np.arctan2(lat, lon) + 0.000003 * np.cos(lon * _BAIDU_FREQUENCY)
    return radius * np.cos(angle) + 0.0065, radius * np.sin(angle) + 0.006
