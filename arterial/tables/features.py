"""The feature store. A value by slot is as it was known at that slot's start."""

from dataclasses import replace

from arterial.tables.columns import DAY, HOUR, LAT, LINK_ID, LON, SLOT, SOURCE
from arterial.tables.declaration import Column, Table, label
from arterial.tables.ground import LINK_LAND_USE, LINK_TERRAIN
from arterial.tables.roads import LINKS

LAGS = (1, 2, 3, 6, 12)
TRAILING_DAYS = 28
DAY_TYPE = Column("day_type", "VARCHAR", "`workday`, or `rest_day` for weekends and public holidays.")
MODE = Column("mode", "VARCHAR", "The mode, as in `station_demand`; or `taxi`.")
STATION = Column("station_id", "VARCHAR", "The station; or for taxis, the H3 cell.")
MEASURES = {
    "weather": {
        "air_temp_c": "The air's temperature",
        "road_temp_c": "The road's temperature",
        "precipitation_mm": "Precipitation",
        "wind_speed_ms": "The wind's speed",
        "visibility_m": "Visibility",
    },
    "air_quality": {"pm25_ugm3": "Fine particles", "no2_ugm3": "Nitrogen dioxide"},
}


def rounded(name: str, description: str, *, required: bool = False) -> Column:
    return Column(name, "DOUBLE", description, required, is_rounded=True)


# By the name that the models know each by.
_HISTORY = {
    **{f"lag_{n}": rounded(f"lag_{n}_kmh", f"The value {n} slot{'s' * (n > 1)} earlier.") for n in LAGS},
    "last": rounded("last_kmh", "The latest value since yesterday began."),
    "recent_15": rounded("recent_kmh", "The mean of earlier values, whose weights halve every 15 minutes."),
    "surprise_180": rounded("surprise_kmh", "How far values have run above the profile in the last hours."),
    "yesterday": rounded("yesterday_kmh", "The value 24 hours earlier."),
    "of_weekday": rounded(
        "profile_kmh", f"The usual value at this time of the week, in the {TRAILING_DAYS} days before."
    ),
    "spread": rounded("profile_spread_kmh", "The standard deviation around it."),
}
_CONDITIONS = {
    name: rounded(name, f"{words}, in the last slot that had ended, if within three hours.")
    for measures in MEASURES.values()
    for name, words in measures.items()
}
LINK_COLUMNS = _HISTORY | {
    f"{graph}_now": rounded(f"{graph}_kmh", f"How the {words} have just been running, scaled to this link's speeds.")
    for graph, words in (("downstream", "links ahead"), ("upstream", "links behind"), ("distance", "nearest links"))
}
STATION_COLUMNS = {
    column.name: column
    for column in (
        *(rounded(f"lag_{n}_boardings", f"The boardings {n} slot{'s' * (n > 1)} earlier.") for n in LAGS),
        rounded("yesterday_boardings", "Those at this time yesterday."),
        rounded("last_week_boardings", "Those on the last day like this one: a week ago, or a Sunday for a holiday."),
        rounded("profile_boardings", "The usual number at this time of the week, from the eight weeks before."),
        rounded("recent_ratio", "The boardings of the last three hours, over the usual ones."),
        rounded("mode_ratio", "The same for its whole mode."),
        rounded("other_modes_ratio", "The same for the other modes."),
        rounded("alightings_ratio", "The same for its alightings."),
    )
}

CALENDAR_DAYS = Table(
    "calendar_days",
    "Every day from the year in which the data starts to the year after it ends.",
    (DAY, DAY_TYPE, Column("weekday", "INTEGER", "From 1 for Monday."), label("holiday", "The holiday's name.")),
    key=("day",),
)

MONITORED_LINKS = Table(
    "monitored_links",
    "The links that were observed often enough, at the last training, to be repaired and forecast.",
    (
        LINK_ID,
        Column("observed_share", "DOUBLE", "The share of training slots in which it was observed."),
        Column("has_detector", "BOOLEAN", "If not, the vehicles that give its speed give its neighbours' too."),
    ),
    key=("link_id",),
)

SOURCE_WEIGHTS = Table(
    "source_weights",
    "How far each source's speeds scatter, relative to the speed. A speed from n vehicles weighs "
    "1 / (`base_variance` + `vehicle_variance` / n) against other sources' in the same slot.",
    (
        SOURCE,
        Column("base_variance", "DOUBLE", "What no number of vehicles takes away."),
        Column("vehicle_variance", "DOUBLE", "What one vehicle adds to that."),
        Column("pair_count", "BIGINT", "The pairs of consecutive slots that these come from."),
    ),
    key=("source",),
)

LINK_ATTRIBUTES = Table(
    "link_attributes",
    "What the models know of each monitored link apart from its traffic.",
    (
        LINK_ID,
        *(replace(one, required=False) for one in (LON, LAT)),
        *(one for one in LINKS.columns if one.name in ("length_m", "road_class", "speed_limit_kmh", "lanes")),
        *LINK_LAND_USE.columns[1:],
        *LINK_TERRAIN.columns[1:],
    ),
    key=("link_id",),
)

LINK_GRAPHS = Table(
    "link_graphs",
    "Each monitored link's closest monitored neighbours, in several senses.",
    (
        Column("graph", "VARCHAR", "`downstream`, `upstream`, `distance`, or `land_use` for like surroundings."),
        LINK_ID,
        LINK_ID.named("neighbour_id", "The neighbour."),
        Column("weight", "DOUBLE", "Higher is closer."),
    ),
    key=("graph", "link_id", "neighbour_id"),
)

KNOWN_CONDITIONS = Table(
    "known_conditions",
    "Weather and air quality on the days that have speeds, by when each value could first be known.",
    (
        Column("station_id", "VARCHAR", "The station."),
        Column("measure", "VARCHAR", "The column of `weather` or `air_quality`."),
        Column("known_at", "TIMESTAMPTZ", "The end of its slot."),
        Column("value", "DOUBLE", "Its value."),
        DAY,
    ),
    key=("station_id", "measure", "known_at"),
)

LINK_FEATURES = Table(
    "link_features",
    "What was known of each monitored link at the start of each slot. Speeds are merged, and never repaired.",
    (
        LINK_ID,
        SLOT,
        *LINK_COLUMNS.values(),
        rounded("flow_vph", "Vehicles an hour in the slot before."),
        *_CONDITIONS.values(),
        DAY_TYPE,
        DAY,
        HOUR,
    ),
    key=("link_id", "slot"),
)

STATION_ATTRIBUTES = Table(
    "station_attributes",
    "Every station of every mode, with the land use around the nearest link within 1 km.",
    (
        MODE,
        STATION,
        label("name", "Its name."),
        *(replace(one, required=False) for one in (LON, LAT)),
        Column("is_cell", "BOOLEAN", "Whether it is an H3 cell of `taxi_demand`."),
        Column("cut_slot", "TIMESTAMPTZ", "A last slot that its mode's data ends part way through.", required=False),
        *LINK_LAND_USE.columns[1:],
    ),
    key=("mode", "station_id"),
)

STATION_FEATURES = Table(
    "station_features",
    "What was known of each station's boardings at the start of each slot. Weather and air are the city's means.",
    (
        MODE,
        STATION,
        SLOT,
        *STATION_COLUMNS.values(),
        *_CONDITIONS.values(),
        DAY_TYPE,
        DAY,
        HOUR,
    ),
    key=("mode", "station_id", "slot"),
)
