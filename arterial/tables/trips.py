"""Trips, the links that they drove, and where rides began and ended."""

from arterial.tables.columns import DAY, LAT, LINK_ID, LON, SLOT, TIME, TRIP_ID, VEHICLE_ID
from arterial.tables.declaration import Column, Table

_GIVEN_TRIP_ID = Column("given_trip_id", "VARCHAR", "The file's own `trip_id`, hashed.", False, is_personal=True)
_CELL = Column("cell", "VARCHAR", "The H3 cell, as in `cells`.")
_HOUR = SLOT.meaning("The start of the local hour.")

TRIPS = Table(
    "trips",
    "A vehicle's movement between gaps, stops and changes of occupancy. A trip belongs to the day on which it starts.",
    (
        TRIP_ID.meaning("`<vehicle_id>-<start in Unix seconds>`."),
        VEHICLE_ID,
        _GIVEN_TRIP_ID,
        DAY,
        Column("started_at", "TIMESTAMPTZ", "The time of its first fix."),
        Column("ended_at", "TIMESTAMPTZ", "The time of its last fix."),
        Column("occupied", "BOOLEAN", "Whether it carried a passenger, where the file says.", required=False),
        Column("length_m", "DOUBLE", "The length of the matched route; 0 if none was found."),
        Column("gps_length_m", "DOUBLE", "The length of the straight lines between its fixes."),
        Column("fix_count", "INTEGER", "Its fixes."),
        Column("matched_fix_count", "INTEGER", "Those that lie on the route. The rest are in `unmatched_fixes`."),
        Column("part_count", "INTEGER", "Connected stretches of route: 1 for a whole trip, 0 for an unmatched one."),
        Column("quality", "DOUBLE", "From 0 to 1: how close its fixes lie to the route, and how direct that is."),
    ),
    key=("trip_id",),
)

LINK_TRAVERSALS = Table(
    "link_traversals",
    "Every link that a trip drove, with the times at which it entered and left.",
    (
        TRIP_ID,
        Column("seq", "INTEGER", "The link's position in the trip, from 0."),
        LINK_ID,
        Column("entered_at", "TIMESTAMPTZ", "When the vehicle entered it, interpolated between fixes."),
        Column("left_at", "TIMESTAMPTZ", "When it left."),
        Column("driven_m", "DOUBLE", "The metres driven: fewer than the link's at a part's ends and in a U-turn."),
        Column("part", "INTEGER", "Which connected stretch of the trip it is in, from 0."),
    ),
    key=("trip_id", "seq"),
)

UNMATCHED_FIXES = Table(
    "unmatched_fixes",
    "Every clean fix that lies on no route, and why.",
    (
        VEHICLE_ID,
        _GIVEN_TRIP_ID,
        TRIP_ID.meaning("The trip, unless the fix is in none.").optional(),
        TIME,
        LON,
        LAT,
        Column("reason", "VARCHAR", "`standing`, `lone_fix`, `no_road_nearby`, `outlier` or `no_route`."),
    ),
)

RIDES = Table(
    "rides",
    "Journeys from pick-up to drop-off. An end that was not seen, as when it lay off the map, is NULL.",
    (
        VEHICLE_ID,
        _GIVEN_TRIP_ID,
        DAY.meaning("The local day of its first fix."),
        Column("basis", "VARCHAR", "What marks its ends: `trip_id`, `occupied`, or, with neither, `stops`."),
        Column("picked_up_at", "TIMESTAMPTZ", "The time of its first fix.", required=False),
        Column("dropped_off_at", "TIMESTAMPTZ", "The time of its last fix.", required=False),
        Column("origin_cell", "VARCHAR", "The H3 cell of the pick-up.", required=False),
        Column("destination_cell", "VARCHAR", "The H3 cell of the drop-off.", required=False),
    ),
)

CELLS = Table(
    "cells",
    "The H3 cells in which rides began or ended.",
    (_CELL.meaning("The H3 index."), LON, LAT, Column("geometry", "GEOMETRY", "Its outline in WGS84.")),
    key=("cell",),
    repeats_daily=True,
)

CELL_COUNTS = Table(
    "cell_counts",
    "Pick-ups and drop-offs by H3 cell and hour. An hour with neither has no row.",
    (
        _CELL,
        _HOUR,
        Column("pickup_count", "BIGINT", "Rides that began there."),
        Column("dropoff_count", "BIGINT", "Rides that ended there."),
    ),
    key=("cell", "slot"),
    query="""
        WITH ends AS (
            SELECT origin_cell AS cell, picked_up_at AS time, true AS is_pickup FROM rides
            UNION ALL SELECT destination_cell, dropped_off_at, false FROM rides
        )
        SELECT cell, slot_of(time, 60) AS slot,
            count(*) FILTER (is_pickup) AS pickup_count, count(*) FILTER (NOT is_pickup) AS dropoff_count
        FROM ends WHERE cell IS NOT NULL GROUP BY 1, 2
    """,
)

OD_COUNTS = Table(
    "od_counts",
    "Rides from one H3 cell to another, by the hour of the pick-up. Only rides with both ends seen count.",
    (
        Column("origin_cell", "VARCHAR", "The H3 cell of the pick-up."),
        Column("destination_cell", "VARCHAR", "The H3 cell of the drop-off."),
        _HOUR,
        Column("ride_count", "BIGINT", "The rides."),
        Column("mean_duration_s", "DOUBLE", "Their mean duration."),
    ),
    key=("origin_cell", "destination_cell", "slot"),
    query="""
        SELECT origin_cell, destination_cell, slot_of(picked_up_at, 60) AS slot, count(*) AS ride_count,
            avg(epoch(dropped_off_at) - epoch(picked_up_at)) AS mean_duration_s
        FROM rides WHERE origin_cell IS NOT NULL AND destination_cell IS NOT NULL GROUP BY 1, 2, 3
    """,
)
