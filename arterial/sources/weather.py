"""Weather stations, those beside roads included."""

from datetime import date
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import Array, Mask, numbers_of
from arterial.city.entries import WeatherFiles
from arterial.city.settings import City
from arterial.city.slots import slot_of, slot_values
from arterial.errors import SettingsError
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.quality.rules import Rule, Test
from arterial.sources.declaration import Cells, Source
from arterial.sources.reading import values
from arterial.sources.sites import declare_sites
from arterial.sources.stations import READING_COUNT, STATION_ID, StationCleaner, link_tables, means
from arterial.tables.columns import DAY, SLOT, TIME
from arterial.tables.declaration import Column, Table, label, measure

_MEASURES = (
    measure("air_temp_c", "The air's temperature.", -70, 60),
    measure("dew_point_c", "The dew point.", -80, 40),
    measure("humidity_pct", "Relative humidity, over water.", 1, 105),
    measure("vapour_pressure_hpa", "The pressure of the air's water vapour.", 0, 80),
    measure("pressure_hpa", "Air pressure, as the station reports it.", 500, 1100),
    measure("wind_speed_ms", "The wind's mean speed.", 0, 60),
    measure("wind_dir_deg", "Where it comes from, clockwise from north.", 0, 360),
    measure("precipitation_mm", "Rain, or melted snow.", 0, 400),
    label(
        "precipitation_type",
        "What falls.",
        "none",
        "drizzle",
        "rain",
        "freezing_rain",
        "sleet",
        "snow",
        "hail",
        "other",
    ),
    measure("visibility_m", "How far one can see.", 0, 200_000),
    measure("road_temp_c", "The road surface's temperature.", -70, 90),
    label("surface_state", "What lies on the road.", "dry", "moist", "wet", "frost", "ice", "snow", "slush"),
)
_AVERAGED = [c.name for c in _MEASURES if c.bounds and c.name not in ("wind_dir_deg", "precipitation_mm")]
_DERIVED = Column("is_derived", "BOOLEAN", "Whether its humidity or dew point was worked out from the other.")
_WORDS = {
    "surface_state": {
        "damp": "moist",
        "icy": "ice",
        "snowy": "snow",
        "干燥": "dry",
        "潮湿": "moist",
        "积水": "wet",
        "霜": "frost",
        "结冰": "ice",
        "积雪": "snow",
    },
    "precipitation_type": {
        "no": "none",
        "无": "none",
        "雨": "rain",
        "冻雨": "freezing_rain",
        "雨夹雪": "sleet",
        "雪": "snow",
        "冰雹": "hail",
    },
}
_DEW_SLACK_C = 2
# Magnus's formula over water, with the constants of Alduchov and Eskridge.
_HPA_AT_ZERO, _B, _C = 6.1094, 17.625, 243.04


def _stamp(cells: Cells, options: WeatherFiles) -> Cells:
    worded = {name: values.replaced(cells[name], words) for name, words in _WORDS.items() if name in cells}
    kind = pa.repeat(pa.scalar(options.precipitation, pa.string()), len(cells["station_id"]))
    return cells | worded | {"precipitation_kind": kind}


WEATHER_STATIONS = declare_sites("weather", "weather_stations", STATION_ID, lies="beside")

WEATHER = Source(
    "weather",
    (
        STATION_ID,
        TIME,
        *_MEASURES,
        label("precipitation_kind", "`rate`, in mm an hour, or `total`, since the reading before."),
    ),
    series=("station_id",),
    measures=tuple(column.name for column in _MEASURES),
    stamps=("precipitation_kind",),
    clean_name="weather_readings",
    period="month",
    refine=_stamp,
    sites=WEATHER_STATIONS.source,
)

WEATHER_SLOTS = Table(
    "weather",
    "Each station's weather in a slot: the mean of its readings, the precipitation's total, and the last state.",
    (STATION_ID, SLOT, *_MEASURES, READING_COUNT, DAY),
    key=("station_id", "slot"),
)
LINK_WEATHER = link_tables(WEATHER_SLOTS, [c.name for c in _MEASURES if c.bounds and c.name != "wind_dir_deg"])


def saturation_hpa(temp_c: Array) -> Array:
    return np.asarray(_HPA_AT_ZERO * np.exp(_B * temp_c / (_C + temp_c)))


class WeatherCleaner(StationCleaner):
    source = WEATHER
    table = WEATHER.clean_table("Every weather reading that passed the cleaning rules.", _DERIVED)
    completes = ("precipitation_kind",)
    watched = ("air_temp_c", "road_temp_c", "dew_point_c", "pressure_hpa")
    max_spike: ClassVar = {"air_temp_c": 10, "road_temp_c": 20, "dew_point_c": 20, "pressure_hpa": 15}
    max_stray: ClassVar = {"air_temp_c": 20, "road_temp_c": 25, "dew_point_c": 25}

    def __init__(self, city: City, roads: None = None) -> None:
        super().__init__(city)
        text = f"Its dew point is over {_DEW_SLACK_C} degrees above its air temperature."
        self.rules = [
            *self.rules,
            Rule(
                "dew_above_air",
                text,
                Test("dew_excess_c", "between", high=_DEW_SLACK_C),
                rejects="value",
                clears=("dew_point_c",),
            ),
        ]

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        """The dew point is not blamed for a temperature that is itself wrong."""
        measured, air = super().measure(rows), numbers_of(rows, "air_temp_c")
        is_sound = np.asarray(measured["air_temp_c_fault"].is_null()) & (air >= -70)
        return measured | {
            "dew_excess_c": pa.array(
                np.where(is_sound, numbers_of(rows, "dew_point_c") - air, np.nan), from_pandas=True
            )
        }

    def may_rest(self, name: str, value: Array) -> Mask:
        """Melting snow holds a road at zero, and some stations give pressure in whole hectopascals."""
        return np.asarray(np.abs(value) <= 0.5 if name.endswith("_c") else value % 1 == 0)

    def derive(self, kept: pa.Table) -> dict[str, pa.Array]:
        air, dew, humidity, vapour = (numbers_of(kept, column.name) for column in _MEASURES[:4])
        vapour = np.where(
            np.isnan(vapour), np.where(np.isnan(dew), saturation_hpa(air) * humidity / 100, saturation_hpa(dew)), vapour
        )
        ratio = np.log(np.maximum(vapour, 1e-6) / _HPA_AT_ZERO)
        found = {
            "vapour_pressure_hpa": vapour,
            "dew_point_c": _C * ratio / (_B - ratio),
            "humidity_pct": np.minimum(100 * vapour / saturation_hpa(air), 100),
        }
        filled = {
            name: pc.coalesce(kept[name], pa.array(value.round(2), from_pandas=True)) for name, value in found.items()
        }
        is_derived = (np.isnan(dew) & np.isfinite(vapour)) | (np.isnan(humidity) & np.isfinite(found["humidity_pct"]))
        return filled | {"is_derived": pa.array(is_derived)}


# Where a station reports once an hour, a rate and a total are the same.
_SLOTS = f"""
    SELECT station_id, {slot_of("time")} AS slot, day, {means(_AVERAGED)}, count(*) AS reading_count,
        round(CASE max(precipitation_kind)
            WHEN 'total' THEN sum(precipitation_mm::DECIMAL(18, 4))
            WHEN 'rate' THEN avg(precipitation_mm::DECIMAL(18, 4)) * $slot_us / 3.6e9
            ELSE avg(precipitation_mm::DECIMAL(18, 4))
        END, 3) AS precipitation_mm,
        round(degrees(atan2(sum(sin(radians(wind_dir_deg))::DECIMAL(18, 9)),
            sum(cos(radians(wind_dir_deg))::DECIMAL(18, 9)))) + 360) % 360 AS wind_dir_deg,
        max_by(precipitation_type, time) AS precipitation_type, max_by(surface_state, time) AS surface_state
    FROM weather_readings GROUP BY ALL ORDER BY station_id, slot
"""
_UNCLEAR = """
    SELECT station_id, median(step) AS minutes FROM (
        SELECT *, epoch(time - lag(time) OVER (PARTITION BY station_id ORDER BY time)) / 60 AS step
        FROM weather_readings WHERE precipitation_mm IS NOT NULL AND precipitation_kind IS NULL
    ) GROUP BY station_id HAVING minutes < 45 AND max(precipitation_mm) > 0 ORDER BY station_id LIMIT 1
"""


def weather_slots(weather_readings: Stored, city: City, month: date, sql: Sql) -> Made:
    for row in sql.rows(_UNCLEAR, weather_readings=weather_readings):
        raise SettingsError(
            f"[[weather]]: station {row['station_id']!r} reports every {row['minutes']:.0f} minutes, so say what its "
            'precipitation is: precipitation = "rate" for mm an hour, or "total" for mm since the reading before.'
        )
    slots = slot_values(city, month, city.slot_minutes.weather)
    yield WEATHER_SLOTS, sql.table(_SLOTS, weather_readings=weather_readings, **slots)
