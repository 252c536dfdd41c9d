"""Risky driving."""

from arterial.tables.columns import DAY, LAT, LINK_ID, LON, VEHICLE_ID
from arterial.tables.declaration import Column, Table, label

# Each kind of event, and the column that holds the distance over which it could be seen.
SEEN_OVER = {
    "speeding": "speeding_m",
    "braking": "along_m",
    "acceleration": "along_m",
    "cornering": "across_m",
    "long_spell": "spell_m",
}
_KIND = label("kind", "What happened.", *SEEN_OVER)
_DISTANCES = (
    Column("driven_m", "DOUBLE", "The distance driven."),
    Column("speeding_m", "DOUBLE", "That on which speeding could be seen."),
    Column("along_m", "DOUBLE", "That on which harsh braking and acceleration could."),
    Column("across_m", "DOUBLE", "That on which harsh cornering could."),
)
_RATE = (
    _KIND,
    Column("is_measurable", "BOOLEAN", "Whether the fixes could have shown such an event anywhere."),
    Column("event_count", "BIGINT", "The events, or NULL if they are not measurable.", required=False),
    Column("events_per_100km", "DOUBLE", "Over `measurable_km`, or NULL.", required=False),
    Column("measurable_km", "DOUBLE", "The distance on which they could be seen."),
    Column("driven_km", "DOUBLE", "The whole distance."),
)

DRIVING_EVENTS = Table(
    "driving_events",
    "Speeding, harsh manoeuvres, and long spells without a break. An event belongs to the day on which it starts.",
    (
        VEHICLE_ID.meaning("The vehicle, as a keyed hash of its id; or the trip, if the file names no vehicle."),
        _KIND,
        Column("started_at", "TIMESTAMPTZ", "Its first fix."),
        Column("ended_at", "TIMESTAMPTZ", "Its last."),
        LON.meaning("The longitude of its worst moment, or of the end of a spell."),
        LAT.meaning("The latitude."),
        LINK_ID.meaning("The link there. A spell has none.").optional(),
        Column("size", "DOUBLE", "The km/h over the limit; the m/s2 of a manoeuvre; or the hours of a spell."),
        DAY,
    ),
    key=("vehicle_id", "kind", "started_at"),
)

VEHICLE_DISTANCES = Table(
    "vehicle_distances",
    "How far each vehicle drove in a day, and on how much of that each kind of event could be seen.",
    (DRIVING_EVENTS.columns[0], DAY, *_DISTANCES, Column("spell_m", "DOUBLE", "That on which long spells could.")),
    key=("vehicle_id", "day"),
)

LINK_DISTANCES = Table(
    "link_distances",
    "The same for the tracked vehicles on each link.",
    (LINK_ID, DAY, *_DISTANCES),
    key=("link_id", "day"),
)


def _rates(key: str, distances: Table, more: str = "") -> str:
    kinds = {kind: column for kind, column in SEEN_OVER.items() if column in distances.schema.names}
    seen = " UNION ALL ".join(
        f"SELECT {key}, '{kind}' AS kind, sum({column}) / 1000 AS measurable_km, sum(driven_m) / 1000 AS driven_km "
        f"FROM {distances.name} GROUP BY {key}"
        for kind, column in kinds.items()
    )
    return f"""
        SELECT {key}, kind, measurable_km > 0 AS is_measurable,
            CASE WHEN measurable_km > 0 THEN coalesce(events, 0) END AS event_count,
            100 * coalesce(events, 0) / nullif(measurable_km, 0) AS events_per_100km, measurable_km, driven_km{more}
        FROM ({seen}) LEFT JOIN (
            SELECT {key}, kind, count(*) AS events, count(DISTINCT vehicle_id) AS vehicles
            FROM driving_events GROUP BY {key}, kind
        ) USING ({key}, kind)
    """


DRIVING_RATES = Table(
    "driving_rates",
    "Each vehicle's events by distance, over all days.",
    (DRIVING_EVENTS.columns[0], *_RATE),
    key=("vehicle_id", "kind"),
    query=_rates("vehicle_id", VEHICLE_DISTANCES),
)

DRIVING_HOT_SPOTS = Table(
    "driving_hot_spots",
    "Each link's events by distance, over all days.",
    (LINK_ID, *_RATE, Column("vehicle_count", "BIGINT", "The vehicles that had such an event there.")),
    key=("link_id", "kind"),
    query=_rates("link_id", LINK_DISTANCES, ", coalesce(vehicles, 0) AS vehicle_count"),
)
