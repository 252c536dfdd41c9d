"""The risk of crashes."""

from arterial.tables.columns import HOUR, LAT, LINK_ID, LON
from arterial.tables.declaration import Column, Table, label
from arterial.tables.models import MODEL_ID

FACTORS = {
    "own_crashes": "its own crashes",
    "nearby_crashes": "crashes nearby",
    "road_design": "road design",
    "junctions": "junction layout",
    "terrain": "slope and terrain",
    "land_use": "land use",
    "transit": "public transport",
    "traffic": "speeds and flows",
    "road_embedding": "place in the network",
}
WEATHERS, COLD_C = ("dry", "rain", "snow", "cold"), 5
_COLD = f"Dry hours under {COLD_C} °C are `cold`."
_WEATHER = label("weather", f"{_COLD} With no weather data, it is `any`.", *WEATHERS, "any")
_WEEKDAY = Column("weekday", "INTEGER", "From 1 for Monday. A holiday counts as the weekend's last day.")
_EXPECTED = Column("expected_crashes_per_year", "DOUBLE", "The long-run mean, of which one year's count is a draw.")
_RISK = (
    _EXPECTED,
    Column("low", "DOUBLE", "That mean is under this one time in ten."),
    Column("high", "DOUBLE", "It is over this one time in ten."),
    Column("weighted_per_year", "DOUBLE", "The expected crashes, each weighted by its likely severity."),
    Column("rank", "INTEGER", "By `weighted_per_year`, from 1 for the highest."),
    Column("crash_count", "DOUBLE", "The crashes that it was learned from."),
    *(
        Column(f"factor_{name}", "DOUBLE", f"How many times the expectation is raised by {words}.", required=False)
        for name, words in FACTORS.items()
    ),
    MODEL_ID,
)

CRASH_RISK = Table(
    "crash_risk",
    "Every link's expected crashes. It has its share of those at its junctions, so the links add up to the city.",
    (LINK_ID, *_RISK),
    key=("link_id",),
)

JUNCTION_RISK = Table(
    "junction_risk",
    "The expected crashes at every junction of three roads or more.",
    (Column("node", "VARCHAR", "The junction, as in `links`."), label("name", "Two of its roads."), LON, LAT, *_RISK),
    key=("node",),
)

CRASH_PATTERNS = Table(
    "crash_patterns",
    "How the city's crashes fall over the week and the weather.",
    (
        _WEEKDAY,
        HOUR,
        _WEATHER,
        Column("relative_rate", "DOUBLE", "The rate of crashes in such an hour, where the mean hour has 1."),
        Column("share_of_time", "DOUBLE", "The share of all hours that are such."),
    ),
    key=("weekday", "hour", "weather"),
)

CRASH_RISK_BY_HOUR = Table(
    "crash_risk_by_hour",
    "`crash_risk`, spread over the week and the weather by `crash_patterns`. Filter it by link or by hour.",
    (
        LINK_ID,
        _WEEKDAY,
        HOUR,
        _WEATHER,
        _EXPECTED.meaning("Those that fall in such hours. A link's rows add up to its own in `crash_risk`."),
        Column("expected_crashes_per_hour", "DOUBLE", "The rate while such an hour lasts."),
    ),
    key=("link_id", "weekday", "hour", "weather"),
    query="""
        SELECT link_id, weekday, hour, weather,
            risk.expected_crashes_per_year * relative_rate * share_of_time AS expected_crashes_per_year,
            risk.expected_crashes_per_year * relative_rate / 8766 AS expected_crashes_per_hour
        FROM crash_risk AS risk, crash_patterns
    """,
)

CRASH_WEATHER = Table(
    "crash_weather",
    "The rate of crashes in each weather against dry hours of the same month and hour of the week. An association.",
    (
        label("weather", _COLD, *WEATHERS[1:]),
        Column("rate_ratio", "DOUBLE", "NULL if there are too few such hours.", required=False),
        Column("low", "DOUBLE", "The bottom of its 95% interval.", required=False),
        Column("high", "DOUBLE", "The top.", required=False),
        Column("hour_count", "INTEGER", "The hours with that weather."),
        Column("crash_count", "INTEGER", "The crashes in them."),
    ),
    key=("weather",),
)
