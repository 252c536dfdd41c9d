"""Ice and snow on the road, as forecast."""

from arterial.tables.columns import LINK_ID, SLOT
from arterial.tables.declaration import Column, Table, label
from arterial.tables.models import MODEL_ID

HAZARDS = {"ice": ("ice", "frost"), "slippery": ("ice", "frost", "snow", "slush")}
HOURS_AHEAD = 6
_HAZARD = label("hazard", "Ice or frost; or those, snow or slush.", *HAZARDS)
_ISSUED_AT = Column("issued_at", "TIMESTAMPTZ", "The origin. Only data from before it is used.")
_HOUR = SLOT.meaning("The start of the hour at whose last reading the surface is meant.")
_PROBABILITY = Column("probability", "DOUBLE", "From 0 to 1. The `rule`'s is not calibrated.", is_rounded=True)
_WARNING = Column("is_warning", "BOOLEAN", "Whether the probability reaches the threshold.")
_HAS_SENSOR = Column("has_sensor", "BOOLEAN", "Whether the station had reported its surface in the last three hours.")

ICING_FORECASTS = Table(
    "icing_forecasts",
    f"Forecasts from every origin of the test period, and for the {HOURS_AHEAD} hours after the data ends.",
    (
        Column("station_id", "VARCHAR", "The weather station."),
        _ISSUED_AT,
        _HOUR,
        _HAZARD,
        _PROBABILITY,
        _WARNING,
        MODEL_ID,
        Column("is_backtest", "BOOLEAN", "Whether it is of the test period, by a model that never learned from that."),
        Column("hours_ahead", "INTEGER", "From `issued_at` to the end of the slot."),
        Column("threshold", "DOUBLE", "The probability from which a warning costs less than none.", is_rounded=True),
        Column("method", "VARCHAR", "The candidate that made it; or `rule`, from physics alone, with nothing learned."),
        _HAS_SENSOR,
    ),
    key=("station_id", "issued_at", "slot", "hazard"),
)

ICING_RELIABILITY = Table(
    "icing_reliability",
    "In the test period: how often a hazard came, by the probability that it was given.",
    (
        _HAZARD,
        _HAS_SENSOR.meaning("False for the model that is not told the station's own surface."),
        Column("tenth", "INTEGER", "From 0, for probabilities under 0.1, to 9."),
        Column("probability", "DOUBLE", "Their mean."),
        Column("observed_share", "DOUBLE", "The share of those hours that had the hazard."),
        Column("row_count", "BIGINT", "The forecasts."),
    ),
    key=("hazard", "has_sensor", "tenth"),
)

LINK_ICING = Table(
    "link_icing",
    "The latest icing forecast, carried to each link from its stations in `link_weather_stations`.",
    (
        LINK_ID,
        _ISSUED_AT,
        _HOUR,
        _HAZARD,
        _PROBABILITY,
        _WARNING.meaning("Whether it reaches the stations' threshold; on a bridge, also if the nearest station warns."),
        Column("is_bridge", "BOOLEAN", "Bridges freeze first, which the probability does not allow for."),
        Column("station_m", "DOUBLE", "How far away the nearest of those stations is.", required=False),
    ),
    key=("link_id", "slot", "hazard"),
    query="""
        WITH live AS (FROM icing_forecasts WHERE NOT is_backtest), city AS (
            SELECT issued_at, slot, hazard, avg(probability) AS probability, avg(threshold) AS threshold
            FROM live GROUP BY ALL
        ), near AS (
            SELECT link_id, slot, hazard, sum(probability * weight) / sum(weight) AS probability,
                sum(threshold * weight) / sum(weight) AS threshold, min(distance_m) AS station_m,
                arg_min(is_warning, distance_m) AS nearest_warns
            FROM link_weather_stations JOIN live USING (station_id) GROUP BY ALL
        )
        SELECT link_id, issued_at, slot, hazard, round(coalesce(near.probability, city.probability), 4) AS probability,
            coalesce(near.probability - near.threshold, city.probability - city.threshold) > -1e-9
                OR (is_bridge AND coalesce(nearest_warns, false)) AS is_warning,
            is_bridge, station_m
        FROM links CROSS JOIN city LEFT JOIN near USING (link_id, slot, hazard)
    """,
)
