"""Views for a traffic centre's usual questions. Days and hours in them are local.

DuckDB 1.x must be able to run them as stored, so they use no `if()`, and a macro uses no `WITH`.
"""

from arterial.tables.columns import DAY, HOUR, LINK_ID, ROAD_NAME, SLOT
from arterial.tables.congestion import AREA, AREA_KIND, LENGTH, SAMPLES
from arterial.tables.declaration import Column, Table

_INDEX = Column("travel_time_index", "DOUBLE", "The time taken over the time at free flow: 1.5 is half as long again.")
_SPEED = Column("speed_kmh", "DOUBLE", "Distance over time.")
_DAY_TYPE = Column("day_type", "VARCHAR", "`weekday` or `weekend`.")

_KMH = "sum(driven_m) / sum(driven_s) * 3.6"
_TYPE_OF_DAY = "CASE WHEN isodow(day) >= 6 THEN 'weekend' ELSE 'weekday' END"
# One device with its clock years ahead must not move the period.
_IS_RECENT = """day - (
    SELECT coalesce(max(day) FILTER (day <= current_date + 1), max(day)) FROM observed_speeds
) BETWEEN -27 AND 0"""


def _index_by(name: str, period: str, *times: Column) -> Table:
    groups = ", ".join(["kind", "area", *(column.name for column in times)])
    return Table(
        name,
        f"The travel-time index of each area by {period}. Roads weigh as much as they were driven.",
        (
            AREA_KIND,
            AREA,
            *times,
            _INDEX,
            Column("grade", "VARCHAR", "As in `congestion_grades`."),
            _SPEED,
            SAMPLES,
            Column("driven_s", "DOUBLE", "The seconds taken. Divide the sums of this and the next to combine rows."),
            Column("free_flow_s", "DOUBLE", "The seconds that the same driving takes at free flow."),
        ),
        key=tuple(groups.split(", ")),
        query=f"""
            WITH summed AS (
                SELECT {groups}, {_KMH} AS speed_kmh, sum(sample_count)::BIGINT AS sample_count,
                    sum(driven_s) AS driven_s, sum(driven_m * 3.6 / free_flow_kmh) AS free_flow_s
                FROM observed_speeds JOIN (SELECT link_id, free_flow_kmh FROM free_flow_speeds) USING (link_id)
                JOIN area_links USING (link_id) GROUP BY ALL
            ), grades AS (
                SELECT grade, from_index, lead(from_index, 1, 'inf') OVER (ORDER BY from_index) AS below
                FROM congestion_grades
            )
            SELECT {groups}, round(driven_s / free_flow_s, 3) AS travel_time_index, grade,
                round(speed_kmh, 2) AS speed_kmh, sample_count, round(driven_s, 1) AS driven_s,
                round(free_flow_s, 1) AS free_flow_s
            FROM summed JOIN grades
                ON round(driven_s / free_flow_s, 3) >= from_index AND round(driven_s / free_flow_s, 3) < below
        """,
    )


CONGESTION_INDEX = _index_by("congestion_index", "slot", DAY, SLOT)
CONGESTION_BY_HOUR = _index_by("congestion_by_hour", "local hour", DAY, HOUR)
CONGESTION_BY_DAY = _index_by("congestion_by_day", "day", DAY)

DAY_VS_TYPICAL = Table(
    "day_vs_typical",
    "Each hour's index beside that of the same weekday and hour in the four weeks before.",
    (
        AREA_KIND,
        AREA,
        DAY,
        HOUR,
        _INDEX,
        Column("typical_index", "DOUBLE", "The median of those weeks.", required=False),
        Column("typical_day_count", "BIGINT", "How many of them had data."),
        Column("change_pct", "DOUBLE", "How much longer than typical journeys took.", required=False),
    ),
    key=("kind", "area", "day", "hour"),
    query="""
        SELECT kind, area, day, hour, travel_time_index, median(travel_time_index) OVER weeks AS typical_index,
            count(*) OVER weeks AS typical_day_count,
            round(100 * (travel_time_index / median(travel_time_index) OVER weeks - 1), 1) AS change_pct
        FROM congestion_by_hour
        WINDOW weeks AS (
            PARTITION BY kind, area, isodow(day), hour ORDER BY day
            RANGE BETWEEN INTERVAL 28 DAYS PRECEDING AND INTERVAL 1 DAY PRECEDING
        )
    """,
)

TRAVEL_TIME_RELIABILITY = Table(
    "travel_time_reliability",
    "How much each area's index at an hour varies from day to day, over the 28 days up to the last with data.",
    (
        AREA_KIND,
        AREA,
        _DAY_TYPE,
        HOUR,
        Column("day_count", "BIGINT", "The days behind it."),
        _INDEX.meaning("The mean of their indexes."),
        Column("planning_time_index", "DOUBLE", "The 95th percentile: what to allow, to be late one day in twenty."),
        Column("buffer_pct", "DOUBLE", "How far that lies above the mean."),
    ),
    key=("kind", "area", "day_type", "hour"),
    query=f"""
        WITH spread AS (
            SELECT kind, area, {_TYPE_OF_DAY} AS day_type, hour, count(*) AS day_count,
                avg(travel_time_index) AS mean, quantile_cont(travel_time_index, 0.95) AS high
            FROM congestion_by_hour WHERE {_IS_RECENT} GROUP BY ALL
        )
        SELECT kind, area, day_type, hour, day_count, round(mean, 4) AS travel_time_index,
            round(high, 4) AS planning_time_index, round(100 * (high / mean - 1), 1) AS buffer_pct
        FROM spread
    """,
)

LINK_SUMMARY = Table(
    "link_summary",
    "Each observed link over the 28 days up to the last with data.",
    (
        LINK_ID,
        ROAD_NAME,
        LENGTH.meaning("Its length."),
        _SPEED,
        Column("slow_kmh", "DOUBLE", "The 5th percentile of its slots: the speed to plan on."),
        Column("free_flow_kmh", "DOUBLE", "As in `free_flow_speeds`.", required=False),
        _INDEX.optional(),
        Column("delay_s", "DOUBLE", "The seconds that the observed vehicles lost against free flow.", required=False),
        SAMPLES,
    ),
    key=("link_id",),
    query=f"""
        WITH recent AS (
            SELECT link_id, {_KMH} AS kmh, quantile_cont(speed_kmh, 0.05) AS slow_kmh, sum(driven_s) AS driven_s,
                sum(sample_count)::BIGINT AS sample_count
            FROM observed_speeds WHERE {_IS_RECENT} GROUP BY link_id
        )
        SELECT link_id, name, length_m, round(kmh, 2) AS speed_kmh, round(slow_kmh, 2) AS slow_kmh, free_flow_kmh,
            round(free_flow_kmh / kmh, 3) AS travel_time_index,
            round(driven_s * (1 - kmh / free_flow_kmh), 1) AS delay_s, recent.sample_count
        FROM recent JOIN links USING (link_id) LEFT JOIN free_flow_speeds USING (link_id)
    """,
)

SLOWEST_ROADS = Table(
    "slowest_roads",
    "Roads by name, slowest first, over the same 28 days. A road needs 30 traversals.",
    (
        Column("road", "VARCHAR", "Its name, or for a link with none, its id."),
        LENGTH.meaning("The length of its observed links."),
        _SPEED,
        _INDEX.optional(),
        SAMPLES,
    ),
    key=("road",),
    query=f"""
        SELECT coalesce(name, link_id) AS road, round(sum(any_length), 1) AS length_m, round({_KMH}, 2) AS speed_kmh,
            round(sum(driven_s) FILTER (free_flow_kmh > 0) / sum(driven_m * 3.6 / free_flow_kmh),
                3) AS travel_time_index,
            sum(recent.sample_count)::BIGINT AS sample_count
        FROM (
            SELECT link_id, sum(driven_m) AS driven_m, sum(driven_s) AS driven_s, sum(sample_count) AS sample_count
            FROM observed_speeds WHERE {_IS_RECENT} GROUP BY link_id
        ) AS recent
        JOIN (SELECT link_id, name, length_m AS any_length FROM links) USING (link_id)
        LEFT JOIN free_flow_speeds USING (link_id)
        GROUP BY road HAVING sum(recent.sample_count) >= 30 ORDER BY speed_kmh, road
    """,
)

BEFORE_AFTER = Table(
    "before_after",
    "Each area over some days before a change, against as many from it on. Like is compared with like: each link, "
    "hour and type of day that both periods saw has the same weight in both.",
    (
        AREA_KIND,
        AREA,
        Column("before_kmh", "DOUBLE", "The speed before."),
        Column("after_kmh", "DOUBLE", "The speed after."),
        Column("change_pct", "DOUBLE", "How much longer journeys take after."),
        SAMPLES,
    ),
    key=("kind", "area"),
    parameters="change_day, days := 28",
    query=f"""
        SELECT kind, area, round(3.6 * sum(metres) / sum(metres * old), 2) AS before_kmh,
            round(3.6 * sum(metres) / sum(metres * new), 2) AS after_kmh,
            round(100 * (sum(metres * new) / sum(metres * old) - 1), 1) AS change_pct,
            sum(samples)::BIGINT AS sample_count
        FROM (
            SELECT link_id, hour, {_TYPE_OF_DAY} AS day_type, sum(driven_m) AS metres, sum(sample_count) AS samples,
                sum(driven_s) FILTER (day < change_day::DATE) / sum(driven_m) FILTER (day < change_day::DATE) AS old,
                sum(driven_s) FILTER (day >= change_day::DATE) / sum(driven_m) FILTER (day >= change_day::DATE) AS new
            FROM observed_speeds WHERE day >= change_day::DATE - days AND day < change_day::DATE + days GROUP BY ALL
        ) AS paces
        JOIN area_links USING (link_id) WHERE old IS NOT NULL AND new IS NOT NULL GROUP BY kind, area
    """,
)

VIEWS = (
    CONGESTION_INDEX,
    CONGESTION_BY_HOUR,
    CONGESTION_BY_DAY,
    DAY_VS_TYPICAL,
    TRAVEL_TIME_RELIABILITY,
    LINK_SUMMARY,
    SLOWEST_ROADS,
    BEFORE_AFTER,
)
