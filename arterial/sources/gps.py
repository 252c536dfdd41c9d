"""Vehicles' positions."""

from arterial.sources.declaration import Source
from arterial.tables.columns import DAY, FILE, LAT, LON, ROW_NUMBER, TIME, VEHICLE_ID
from arterial.tables.declaration import Column, Table

GPS = Source(
    "gps",
    (
        VEHICLE_ID,
        Column("trip_id", "VARCHAR", "The file's own id for the trip, as a keyed hash.", False, is_personal=True),
        TIME,
        LON,
        LAT,
        Column("speed_kmh", "DOUBLE", "The speed that the device reported.", required=False, bounds=(0, 200)),
        Column("heading_deg", "DOUBLE", "The heading that it reported, clockwise from north.", False, (0, 360)),
        Column("occupied", "BOOLEAN", "Whether the vehicle carried a passenger.", required=False),
    ),
    series=("vehicle_id", "trip_id"),
    clean_name="gps_points",
)

GPS_POINTS = Table(
    GPS.clean_name,
    "Every GPS fix that passed the cleaning rules.",
    (
        *GPS.columns,
        Column(
            "derived_speed_kmh", "DOUBLE", "The straight-line speed from the fix before, or else to the next.", False
        ),
        Column("derived_heading_deg", "DOUBLE", "The heading of that line; NULL if it is under 5 m long.", False),
        DAY,
        FILE,
        ROW_NUMBER,
    ),
    key=("vehicle_id", "trip_id", "time"),
)
