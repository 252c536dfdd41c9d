"""Speeds that are estimated. Each carries its method or model, and an 80% interval."""

from arterial.tables.columns import DAY, HOUR, LINK_ID, SLOT
from arterial.tables.declaration import Column, Table
from arterial.tables.features import DAY_TYPE, rounded
from arterial.tables.models import MODEL_ID

_SPEED = rounded("speed_kmh", "The likeliest speed: as often too high as too low.", required=True)
_LOW = rounded("low_kmh", "The speed is under this one time in ten.", required=True)
_HIGH = rounded("high_kmh", "It is over this one time in ten.", required=True)

LINK_SPEEDS = Table(
    "link_speeds",
    "Every monitored link in every slot of every day with data. An observed speed has no interval and no model.",
    (
        LINK_ID,
        SLOT,
        _SPEED.meaning("As observed, merged over sources by `source_weights`; or else estimated."),
        _LOW.optional(),
        _HIGH.optional(),
        Column("method", "VARCHAR", "`observed`, or the model that filled the gap."),
        MODEL_ID.optional(),
        DAY,
        HOUR,
    ),
    key=("link_id", "slot"),
)

LINK_PROFILES = Table(
    "link_profiles",
    "Every link's usual speed by hour, whether or not it was ever observed.",
    (
        LINK_ID,
        DAY_TYPE,
        HOUR,
        _SPEED,
        _LOW,
        _HIGH,
        Column(
            "method",
            "VARCHAR",
            "`own` with five observations or more in that hour; `link` with any on the link; `inferred` if the link is "
            "in `inferred_speeds`; or else `borrowed` from the nearest links of its class.",
        ),
        Column("observed_count", "INTEGER", "Its observations in that hour of that type of day."),
    ),
    key=("link_id", "day_type", "hour"),
)

SPEED_FORECASTS = Table(
    "speed_forecasts",
    "The champion's forecasts from every origin of the test period, and for the hour after the data ends.",
    (
        LINK_ID,
        Column("issued_at", "TIMESTAMPTZ", "The origin. Only data from before it is used."),
        SLOT,
        _SPEED,
        _LOW,
        _HIGH,
        MODEL_ID,
        Column("is_backtest", "BOOLEAN", "Whether it is of the test period, by a model that never learned from that."),
        Column("minutes_ahead", "INTEGER", "From `issued_at` to the end of the slot."),
    ),
    key=("link_id", "issued_at", "slot"),
)

SPEEDS_AT = Table(
    "speeds_at",
    "A speed for every link at an instant: from `link_speeds` where it has one, or else the link's profile.",
    (
        LINK_ID,
        _SPEED,
        _LOW.optional(),
        _HIGH.optional(),
        Column("method", "VARCHAR", "As in `link_speeds`, or `profile`."),
    ),
    key=("link_id",),
    parameters="instant",
    query="""
        SELECT DISTINCT ON (link_id) link_id, speed_kmh, low_kmh, high_kmh, method FROM (
            SELECT link_id, speed_kmh, low_kmh, high_kmh, method, slot FROM link_speeds
            WHERE day = local_time(instant::TIMESTAMPTZ)::DATE AND slot <= instant::TIMESTAMPTZ
                AND hour = hour(local_time(instant::TIMESTAMPTZ))
            UNION ALL
            SELECT link_id, speed_kmh, low_kmh, high_kmh, 'profile', NULL FROM link_profiles
            JOIN calendar_days USING (day_type)
            WHERE day = local_time(instant::TIMESTAMPTZ)::DATE AND hour = hour(local_time(instant::TIMESTAMPTZ))
        ) ORDER BY link_id, slot DESC NULLS LAST
    """,
)
