"""A weather service's forecasts, each with the time at which it was issued."""

import pyarrow as pa

from arterial.arrays import first_true
from arterial.sources.cleaning import REPEAT, Cleaner, conflict
from arterial.sources.declaration import Source
from arterial.sources.stations import STATION_ID
from arterial.sources.weather import WEATHER
from arterial.tables.columns import TIME
from arterial.tables.declaration import Column

FORECAST = ("air_temp_c", "road_temp_c", "dew_point_c", "precipitation_mm")

WEATHER_FORECASTS = Source(
    "weather_forecasts",
    (
        STATION_ID.meaning("The weather station that it is for, or any other name for the whole city."),
        Column("issued_at", "TIMESTAMPTZ", "When it could first be known."),
        TIME.meaning("The time that it is for."),
        *(column for column in WEATHER.columns if column.name in FORECAST),
    ),
    series=("station_id",),
    parts=("issued_at",),
    measures=FORECAST,
    clean_name="weather_forecasts",
    period="month",
)


class ForecastCleaner(Cleaner):
    source = WEATHER_FORECASTS
    table = WEATHER_FORECASTS.clean_table("Every row of a weather forecast that passed the cleaning rules.")
    rules = (REPEAT, conflict("Check that `station_id` tells every place apart, and that `issued_at` is whole."))

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        return {"fault": first_true(self.repeats(rows))}
