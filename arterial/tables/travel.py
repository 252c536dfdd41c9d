"""What routes and journeys run on, and the access to jobs that follows from them."""

from arterial.tables import transit
from arterial.tables.columns import LAT, LON, ROAD_NAME
from arterial.tables.declaration import Column, Table, label

ROUTE_TIMING = Table(
    "route_timing",
    "How a route's duration follows from its links' speeds, as learned from the city's trips. Empty with too few.",
    (
        Column(
            "term",
            "VARCHAR",
            "`scale` multiplies the links' times. "
            "`metre_CLASS`, `turn_MOVE` and `start` are seconds to add. `low_N` and `high_N` bound a duration of N s.",
        ),
        Column("value", "DOUBLE", "Its value."),
    ),
    key=("term",),
)

PATHS = Table(
    "paths",
    "OpenStreetMap's streets and paths that may be walked or cycled, from one junction to the next.",
    (
        Column("path_id", "VARCHAR", "`<way>-<piece>`."),
        Column("from_node", "VARCHAR", "The junction at which it is drawn to start."),
        Column("to_node", "VARCHAR", "The junction at which it ends."),
        Column("length_m", "DOUBLE", "Its length."),
        Column("road_class", "VARCHAR", "OSM's `highway` value, or `platform`."),
        ROAD_NAME,
        Column("can_walk", "BOOLEAN", "Whether it may be walked."),
        Column("can_cycle", "BOOLEAN", "Whether it may be cycled as it is drawn."),
        Column("can_cycle_back", "BOOLEAN", "Whether it may be cycled the other way."),
        Column("geometry", "GEOMETRY", "Its line, in WGS84."),
    ),
    key=("path_id",),
)

ACCESS_MINUTES = (15, 30, 45, 60)
JOB_ACCESS = Table(
    "job_access",
    "The jobs within reach of each of `land_use_cells` on a workday. A cell off the map has no rows.",
    (
        label("cell_id", "As in `land_use_cells`."),
        LON,
        LAT,
        Column("population", "DOUBLE", "Its residents, to weight a mean by.", required=False),
        Column("mode", "VARCHAR", "`walk`, `bike`, `car`, or `transit` with walking, by its median over half an hour."),
        Column("minutes", "INTEGER", "The most time allowed: 15, 30, 45 or 60."),
        Column("jobs", "DOUBLE", "The jobs in the cells that are that near, its own among them."),
        transit.SERVICE_DAY.meaning("Of transit: the first workday with nearly as many runs as any.").optional(),
        Column("hour", "INTEGER", "Of leaving: 8, or the timetable's busiest if that has over four times the runs."),
    ),
)

MIN_RUNS, PUNCTUALITY_DAYS = 20, 28
TRANSIT_PUNCTUALITY = Table(
    "transit_punctuality",
    f"How late vehicles were in the last {PUNCTUALITY_DAYS} days of `transit_delays`, by predictions made within "
    f"5 minutes of the call. A row needs {MIN_RUNS} runs.",
    (
        transit.FEED,
        transit.ROUTE_ID.meaning("The route, or NULL for the whole feed.").optional(),
        Column("hour", "INTEGER", "The timetabled hour on the city's clock, or NULL for all.", required=False),
        Column("run_count", "BIGINT", "The runs behind it."),
        Column("on_time_share", "DOUBLE", "The calls from 1 minute early to 5 minutes late."),
        Column("delays_s", "DOUBLE[]", "The delay at the 1st, 3rd, 5th and so on to the 99th percentile."),
    ),
    query=f"""
        SELECT feed, route_id, hour, count(DISTINCT (trip_id, service_day, start_time)) AS run_count,
            avg((delay_s BETWEEN -60 AND 300)::INT) AS on_time_share,
            quantile_cont(delay_s, {[step / 100 for step in range(1, 100, 2)]}) AS delays_s
        FROM (
            SELECT *, hour(local_time(scheduled_at))::INTEGER AS hour FROM transit_delays
            WHERE day > (SELECT max(day) FROM transit_delays) - {PUNCTUALITY_DAYS} AND delay_s IS NOT NULL
                AND feed IS NOT NULL AND route_id IS NOT NULL AND scheduled_at IS NOT NULL
                AND epoch(expected_at) - epoch(predicted_at) <= 300
        ) GROUP BY feed, ROLLUP (route_id, hour) HAVING run_count >= {MIN_RUNS}
    """,
)
