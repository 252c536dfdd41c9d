"""Car parks' occupancy."""

from datetime import date

import numpy as np
import pyarrow as pa

from arterial.arrays import first_true, numbers_of
from arterial.city.settings import City
from arterial.city.slots import slot_of, slot_values
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.quality.rules import Rule, Test
from arterial.sources.cleaning import REPEAT, Cleaner, conflict
from arterial.sources.declaration import Source
from arterial.sources.sites import CAPACITY, declare_sites
from arterial.tables.columns import DAY, SLOT, TIME
from arterial.tables.declaration import Column, Table, measure

OVERFULL = 1.1  # cars that circle inside make a full car park count a few too many
_CAR_PARK = Column("site_id", "VARCHAR", "The car park.")
_SPACES = (
    measure("occupied_spaces", "Spaces taken.", 0, 100_000, is_count=True),
    measure("free_spaces", "Spaces left.", 0, 100_000, is_count=True),
)

CAR_PARKS = declare_sites("parking", "car_parks", _CAR_PARK, CAPACITY, lies="beside")

PARKING = Source(
    "parking",
    (_CAR_PARK, TIME, *_SPACES, CAPACITY),
    series=("site_id",),
    measures=("occupied_spaces", "free_spaces"),
    clean_name="parking_readings",
    period="month",
    sites=CAR_PARKS.source,
)

PARKING_OCCUPANCY = Table(
    "parking_occupancy",
    "The mean of each car park's readings in a slot. Taken and free spaces follow from each other, given its capacity.",
    (
        _CAR_PARK,
        SLOT,
        *_SPACES,
        CAPACITY,
        measure("occupancy_pct", "The share taken.", 0, 100),
        Column("reading_count", "INTEGER", "The readings."),
        DAY,
    ),
    key=("site_id", "slot"),
)


class ParkingCleaner(Cleaner):
    source = PARKING
    table = PARKING.clean_table("Every car-park reading that passed the cleaning rules.")
    completes = ("capacity",)
    rules = (
        REPEAT,
        conflict("If the rows are floors or kinds of space, add that column to `site_id`."),
        Rule(
            "over_capacity",
            f"It has over {OVERFULL:.0%} of its own capacity taken, or free.",
            Test("fill", "between", high=OVERFULL),
            rejects="value",
            clears=PARKING.measures,
        ),
    )

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        taken, free, capacity = (numbers_of(rows, column.name) for column in (*_SPACES, CAPACITY))
        fill = np.fmax(taken, free) / np.where(capacity > 0, capacity, np.nan)
        return {"fault": first_true(self.repeats(rows)), "fill": pa.array(fill, from_pandas=True)}


# A listed capacity that the readings exceed is out of date, and nothing is worked out from it.
_OCCUPANCY = f"""
    WITH means AS (
        SELECT site_id, {slot_of("time")} AS slot, day, count(*) AS reading_count, max(capacity) AS own_capacity,
            avg(occupied_spaces::DECIMAL(18, 3)) AS taken, avg(free_spaces::DECIMAL(18, 3)) AS free
        FROM parking_readings WHERE coalesce(occupied_spaces, free_spaces) IS NOT NULL GROUP BY ALL
    ), sized AS (
        SELECT means.*, if(greatest(taken, free) <= {OVERFULL} * capacity, capacity, NULL) AS listed,
            nullif(coalesce(own_capacity, taken + free, listed), 0) AS size
        FROM means LEFT JOIN car_parks USING (site_id)
    )
    SELECT site_id, slot, day, reading_count, size AS capacity,
        round(coalesce(taken, size - least(free, size)), 2) AS occupied_spaces,
        round(coalesce(free, size - least(taken, size)), 2) AS free_spaces,
        round(100 * least(occupied_spaces, size) / size, 1) AS occupancy_pct
    FROM sized ORDER BY site_id, slot
"""


def parking_occupancy(parking_readings: Stored, car_parks: Stored, city: City, month: date, sql: Sql) -> Made:
    slots = slot_values(city, month, city.slot_minutes.parking)
    yield PARKING_OCCUPANCY, sql.table(_OCCUPANCY, parking_readings=parking_readings, car_parks=car_parks, **slots)
