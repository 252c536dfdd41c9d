"""Units that files may come in. A column's name ends in the unit that it is stored in."""

from typing import NamedTuple


class Unit(NamedTuple):
    """A value in it, times `size`, plus `zero`, is in the first unit of its quantity."""

    quantity: str
    size: float
    zero: float = 0


UNITS = {
    "km/h": Unit("speed", 1),
    "mph": Unit("speed", 1.609344),
    "m/s": Unit("speed", 3.6),
    "knots": Unit("speed", 1.852),
    "C": Unit("temperature", 1),
    "F": Unit("temperature", 5 / 9, -160 / 9),
    "K": Unit("temperature", 1, -273.15),
    "m": Unit("length", 1),
    "km": Unit("length", 1000),
    "cm": Unit("length", 0.01),
    "mm": Unit("length", 0.001),
    "miles": Unit("length", 1609.344),
    "inches": Unit("length", 0.0254),
    "hPa": Unit("pressure", 1),
    "Pa": Unit("pressure", 0.01),
    "kPa": Unit("pressure", 10),
    "inHg": Unit("pressure", 33.8639),
    "%": Unit("share", 1),
    "fraction": Unit("share", 100),
    "ug/m3": Unit("concentration", 1),
    "mg/m3": Unit("concentration", 1000),
}
_BY_ENDING = {"kmh": "km/h", "ms": "m/s", "c": "C", "m": "m", "mm": "mm", "hpa": "hPa", "pct": "%", "ugm3": "ug/m3"}


def units_for(column: str) -> list[str]:
    own = UNITS.get(_BY_ENDING.get(column.rpartition("_")[2], ""))
    return [name for name, unit in UNITS.items() if own and unit.quantity == own.quantity]


def conversion(unit: str, column: str) -> tuple[float, float]:
    """What to multiply a value by, and then add to it."""
    given, own = UNITS[unit], UNITS[_BY_ENDING[column.rpartition("_")[2]]]
    return given.size / own.size, given.zero
