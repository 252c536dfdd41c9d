"""Public transport's timetables. Ids are a feed's own, so join on `feed` too."""

from arterial.tables.columns import LAT, LON
from arterial.tables.declaration import Column, Table, label

FEED = Column("feed", "VARCHAR", "The entry's `name`, or else its file's.")
STOP_ID = Column("stop_id", "VARCHAR", "The feed's id for the stop.")
ROUTE_ID = Column("route_id", "VARCHAR", "The feed's id for the route.")
TRANSIT_TRIP_ID = Column("trip_id", "VARCHAR", "The feed's id for the trip.")
SERVICE_ID = Column("service_id", "VARCHAR", "The feed's id for the days on which it runs.")
SERVICE_DAY = Column("service_day", "DATE", "The timetable's day, which may run past midnight.")
STOP_SEQUENCE = Column("stop_sequence", "INTEGER", "It rises along the trip.", bounds=(0, 2**31 - 1))
_ESTIMATED = Column("is_interpolated", "BOOLEAN", "Whether the feed left the times blank.")

TRANSIT_STOPS = Table(
    "transit_stops",
    "Stops, stations and their entrances.",
    (
        FEED,
        STOP_ID,
        label("name", "Its name."),
        LON.optional(),
        LAT.optional(),
        Column("location_type", "INTEGER", "GTFS's code: 0 is a stop or platform, 1 a station, 2 an entrance."),
        label("parent_station", "The station that it belongs to."),
        label("link_id", "The nearest link, within 100 m."),
    ),
    key=("feed", "stop_id"),
)

TRANSIT_ROUTES = Table(
    "transit_routes",
    "Lines.",
    (
        FEED,
        ROUTE_ID,
        label("name", "Its short name, or else its long one."),
        label("long_name", "Its long name."),
        Column("mode", "VARCHAR", "`bus`, `tram`, `metro`, `rail`, `ferry`, `cable` or `other`."),
    ),
    key=("feed", "route_id"),
)

TRANSIT_TRIPS = Table(
    "transit_trips",
    "Every trip that has a usable timetable.",
    (
        FEED,
        TRANSIT_TRIP_ID,
        ROUTE_ID,
        SERVICE_ID,
        label("headsign", "The destination that it shows."),
        label("shape_id", "As in `transit_shapes`."),
        Column("first_s", "INTEGER", "Its first departure in `transit_stop_times`."),
        Column("starts_s", "INTEGER[]", "Each run's first departure: that one, or those that frequencies.txt gives."),
        Column("is_exact", "BOOLEAN", "False where the feed promises only a headway."),
    ),
    key=("feed", "trip_id"),
)

TRANSIT_STOP_TIMES = Table(
    "transit_stop_times",
    "Each trip's calls, in seconds from its service day's `starts_at`.",
    (
        FEED,
        TRANSIT_TRIP_ID,
        STOP_SEQUENCE,
        STOP_ID,
        Column("arrival_s", "INTEGER", "The arrival."),
        Column("departure_s", "INTEGER", "The departure."),
        _ESTIMATED,
        Column("can_board", "BOOLEAN", "Whether passengers may get on."),
        Column("can_alight", "BOOLEAN", "Whether they may get off."),
    ),
    key=("feed", "trip_id", "stop_sequence"),
)

TRANSIT_SERVICE_DAYS = Table(
    "transit_service_days",
    "The days on which each service runs.",
    (
        FEED,
        SERVICE_ID,
        SERVICE_DAY,
        Column(
            "starts_at", "TIMESTAMPTZ", "Noon less 12 hours in the agency's zone: midnight, unless the clocks change."
        ),
    ),
    key=("feed", "service_id", "service_day"),
)

TRANSIT_TRANSFERS = Table(
    "transit_transfers",
    "The feed's rules for changing between two stops.",
    (
        FEED,
        STOP_ID.named("from_stop_id", "Where one gets off.").optional(),
        STOP_ID.named("to_stop_id", "Where one gets on.").optional(),
        *(
            label(f"{side}_{kind}_id", f"The one {kind} that it holds {side}.")
            for kind in ("route", "trip")
            for side in ("from", "to")
        ),
        Column("transfer_type", "INTEGER", "GTFS's code: 1 is timed, 2 needs `min_transfer_s`, 3 is not possible."),
        Column("min_transfer_s", "INTEGER", "The time to allow.", required=False),
    ),
)

TRANSIT_SHAPES = Table(
    "transit_shapes",
    "The paths that trips follow.",
    (FEED, Column("shape_id", "VARCHAR", "The feed's id for it."), Column("geometry", "GEOMETRY", "Its line.")),
    key=("feed", "shape_id"),
)

TRANSIT_DEPARTURES = Table(
    "transit_departures",
    "Every call of every run, as an instant. It is large, so filter it by `service_day` or stop.",
    (
        FEED,
        STOP_ID,
        ROUTE_ID,
        TRANSIT_TRIP_ID,
        STOP_SEQUENCE,
        SERVICE_DAY,
        Column("arrives_at", "TIMESTAMPTZ", "The timetabled arrival."),
        Column("departs_at", "TIMESTAMPTZ", "The timetabled departure."),
        _ESTIMATED,
    ),
    query="""
        SELECT feed, stop_id, route_id, trip_id, stop_sequence, service_day,
            to_timestamp(epoch(starts_at) + arrival_s + shift_s) AS arrives_at,
            to_timestamp(epoch(starts_at) + departure_s + shift_s) AS departs_at, is_interpolated
        FROM (SELECT feed, trip_id, route_id, service_id, unnest(starts_s) - first_s AS shift_s FROM transit_trips)
        JOIN transit_stop_times USING (feed, trip_id) JOIN transit_service_days USING (feed, service_id)
    """,
)
