"""Air-quality stations."""

from collections import Counter
from datetime import date

import numpy as np
import pyarrow as pa

from arterial.arrays import Array, Mask, numbers_of
from arterial.city.entries import Files
from arterial.city.settings import City
from arterial.city.slots import slot_of, slot_values
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.quality.rules import Rule, Test
from arterial.sources.declaration import Cells, Source
from arterial.sources.reading import values
from arterial.sources.sites import declare_sites
from arterial.sources.stations import READING_COUNT, STATION_ID, StationCleaner, link_tables, means
from arterial.tables.columns import DAY, SLOT, TIME
from arterial.tables.declaration import Table, measure

# Near zero, an instrument's noise gives small negative values, and dropping them would raise the means.
_POLLUTANTS = (
    measure("pm25_ugm3", "Particles under 2.5 micrometres.", -5, 2000),
    measure("pm10_ugm3", "Particles under 10 micrometres.", -5, 9000),
    measure("no2_ugm3", "Nitrogen dioxide.", -5, 2000),
    measure("o3_ugm3", "Ozone.", -5, 1200),
    measure("so2_ugm3", "Sulphur dioxide.", -5, 3000),
    measure("co_ugm3", "Carbon monoxide.", -100, 90_000),
)
_NAMES = tuple(column.name for column in _POLLUTANTS)
_FLOOR_UGM3 = 10


def _below_detection(cells: Cells, options: Files) -> Cells:
    return cells | {name: values.uncensored(cells[name])[0] for name in _NAMES if name in cells}


AIR_STATIONS = declare_sites("air_quality", "air_stations", STATION_ID, lies="beside")

AIR_QUALITY = Source(
    "air_quality",
    (STATION_ID, TIME, *_POLLUTANTS),
    series=("station_id",),
    measures=_NAMES,
    clean_name="air_readings",
    period="month",
    refine=_below_detection,
    sites=AIR_STATIONS.source,
)

AIR_SLOTS = Table(
    "air_quality",
    "The mean of each station's readings in a slot.",
    (STATION_ID, SLOT, *_POLLUTANTS, READING_COUNT, DAY),
    key=("station_id", "slot"),
)
LINK_AIR_QUALITY = link_tables(AIR_SLOTS, _NAMES)


class AirCleaner(StationCleaner):
    source = AIR_QUALITY
    table = AIR_QUALITY.clean_table("Every air-quality reading that passed the cleaning rules.")
    watched = _NAMES[:4]

    def __init__(self, city: City, roads: None = None) -> None:
        super().__init__(city)
        self._carbon_monoxide: list[float] = []
        text = "Its PM10 is under half its PM2.5, which is a part of it."
        self.rules = [
            *self.rules,
            Rule(
                "pm10_below_pm25", text, Test("pm25_excess", "between", high=0), rejects="value", clears=("pm10_ugm3",)
            ),
        ]

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        self._carbon_monoxide += rows["co_ugm3"].drop_null()[:1000].to_pylist()
        fine, coarse = numbers_of(rows, "pm25_ugm3"), numbers_of(rows, "pm10_ugm3")
        excess = np.where(fine <= 2000, fine - 2 * coarse - _FLOOR_UGM3, np.nan)
        return super().measure(rows) | {"pm25_excess": pa.array(excess, from_pandas=True)}

    def breach(self, rejected: Counter[str], row_count: int) -> str | None:
        """Even the air over an ocean has 50 micrograms."""
        if self._carbon_monoxide and 0 < np.median(self._carbon_monoxide) < 20:
            return 'its carbon monoxide is too low to be micrograms. Set co_ugm3 = { unit = "mg/m3" } in `columns`.'
        return None

    def may_rest(self, name: str, value: Array) -> Mask:
        """In clean air an instrument reads its detection limit."""
        return np.asarray(value <= _FLOOR_UGM3)


def air_slots(air_readings: Stored, city: City, month: date, sql: Sql) -> Made:
    query = f"""SELECT station_id, {slot_of("time")} AS slot, day, {means(_NAMES)}, count(*) AS reading_count
        FROM air_readings GROUP BY ALL ORDER BY station_id, slot"""
    yield (
        AIR_SLOTS,
        sql.table(query, air_readings=air_readings, **slot_values(city, month, city.slot_minutes.air_quality)),
    )
