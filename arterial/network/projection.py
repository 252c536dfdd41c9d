"""Metres from degrees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from pyproj import Transformer

from arterial.arrays import METRES_PER_DEGREE, Array
from arterial.errors import InputError

MAX_SPAN_KM = 1500


@dataclass(frozen=True)
class Projection:
    """A transverse Mercator projection centred on the map: lengths are true to 0.02% within 125 km of its middle."""

    lon: float
    lat: float

    @classmethod
    def around(cls, lines: Array) -> Self:
        west, south, east, north = shapely.total_bounds(lines)
        if not (-180 <= west <= east <= 180 and -90 <= south <= north <= 90):
            raise InputError("the coordinates are not degrees of longitude and latitude. Set `crs` to their system.")
        lon, lat = (west + east) / 2, (south + north) / 2
        span_km = max((east - west) * np.cos(np.radians(lat)), north - south) * METRES_PER_DEGREE / 1000
        if span_km > MAX_SPAN_KM:
            raise InputError(
                f"the map spans {span_km:,.0f} km, and the limit is {MAX_SPAN_KM:,}. "
                "Cut it to one region, or remove the stray lines."
            )
        return cls(round(float(lon), 2), round(float(lat), 2))

    @cached_property
    def _transformer(self) -> Transformer:
        # The series form is three times as fast as the exact one, and equal to a millimetre over a region.
        return Transformer.from_pipeline(f"+proj=tmerc +approx +lon_0={self.lon} +lat_0={self.lat} +ellps=WGS84")

    def to_metres(self, lon: Array, lat: Array) -> tuple[Array, Array]:
        return self._transformer.transform(lon, lat)

    def to_degrees(self, x: Array, y: Array) -> tuple[Array, Array]:
        return self._transformer.transform(x, y, direction="INVERSE")

    def project(self, geometries: Array) -> Array:
        return np.asarray(shapely.transform(geometries, self.to_metres, interleaved=False))
