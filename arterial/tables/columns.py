"""Columns that mean the same in every table."""

from arterial.tables.declaration import Column

DAY = Column("day", "DATE", "The city's local day.")
HOUR = Column("hour", "INTEGER", "The hour of that day on the city's clock, from 0 to 23.")
SOURCE = Column("source", "VARCHAR", "The source's key in city.toml.")
FILE = Column("file", "VARCHAR", "The file, or `archive/member`. An id in its name is replaced by the id's hash.")
ROW_NUMBER = Column(
    "row_number", "BIGINT", "The record's position in its file, from 1, without header and blank lines."
)
LINK_ID = Column("link_id", "VARCHAR", "The link, as in `links`.")
TRIP_ID = Column("trip_id", "VARCHAR", "The trip, as in `trips`.")
VEHICLE_ID = Column("vehicle_id", "VARCHAR", "The vehicle, as a keyed hash of its id.", False, is_personal=True)
TIME = Column("time", "TIMESTAMPTZ", "When the reading was taken.")
LON = Column("lon", "DOUBLE", "Longitude, in WGS84 degrees.", bounds=(-180, 180))
LAT = Column("lat", "DOUBLE", "Latitude, in WGS84 degrees.", bounds=(-90, 90))
SLOT = Column("slot", "TIMESTAMPTZ", "The start of the interval.")
ROAD_NAME = Column("name", "VARCHAR", "The road's name, or else its number.", required=False)
