"""The report's part for each source beyond GPS: a sentence, a chart over the day, and a table. None shows a person."""

from typing import Any, NamedTuple

import duckdb

from arterial.report.charts import by_hour
from arterial.report.queries import table_names

_DAY_TYPE = "if(isodow(day) >= 6, 'Weekends', 'Weekdays')"
_ROWS = 8
_SITES = {
    "detector_sites": "detectors",
    "plate_cameras": "plate_reads",
    "bike_stations": "gbfs",
    "ridership_stations": "ridership",
    "weather_stations": "weather",
    "air_stations": "air_quality",
    "image_cameras": "camera_images",
    "car_parks": "parking",
    "signal_sites": "signals",
}


class Part(NamedTuple):
    """`lead` is filled in from the one row of `facts`.

    `hours` gives series, hour and value; `rows` its own headings.
    """

    title: str
    needs: str
    lead: str
    facts: str
    caption: str = ""
    rows: str = ""
    chart: str = ""
    hours: str = ""


def _by_hour(value: str, table: str, instant: str = "slot") -> str:
    return f"SELECT {_DAY_TYPE}, hour({instant}), {value} FROM {table} GROUP BY 1, 2"


def _daily_mean(value: str, table: str, instant: str) -> str:
    days = f"SELECT {_DAY_TYPE} AS day_type, count(DISTINCT day) AS days FROM {table} GROUP BY 1"
    return (
        f"SELECT day_type, hour({instant}), {value} / any_value(days) "
        f"FROM {table} JOIN ({days}) ON day_type = {_DAY_TYPE} GROUP BY 1, 2"
    )


def _ranges(table: str, **names: str) -> str:
    rows = (
        f"""SELECT '{words}' AS "Reading", count({name}) / count(*) AS "Known %", min({name}) AS "Lowest",
            avg({name}) AS "Mean", max({name}) AS "Highest" FROM {table} HAVING count({name}) > 0"""
        for name, words in names.items()
    )
    return " UNION ALL ".join(rows)


PARTS = (
    Part(
        "Speeds by source",
        "observed_speeds",
        "{} sources measure speeds. Each is compared with the others on the links and hours that they share.",
        "SELECT count(DISTINCT source) FROM observed_speeds HAVING count(DISTINCT source) > 1",
        "Side by side",
        """WITH hours AS (
            SELECT source, link_id, day, hour, sum(driven_m) / sum(driven_s) * 3.6 AS kmh
            FROM observed_speeds GROUP BY ALL
        ), beside AS (
            SELECT *, (sum(kmh) OVER place - kmh) / nullif(count(*) OVER place - 1, 0) AS others FROM hours
            WINDOW place AS (PARTITION BY link_id, day, hour)
        )
        SELECT source AS "Source", count(DISTINCT link_id) AS "Links", count(*) AS "Link-hours",
            count(others) AS "Shared",
            median(kmh - others) AS "Above the others, km/h" FROM beside GROUP BY 1 ORDER BY 1""",
    ),
    Part(
        "Flows",
        "link_volumes",
        "Detectors count vehicles on {:,} links.",
        "SELECT count(DISTINCT link_id) FROM link_volumes HAVING count(flow_vph) > 0",
        "The busiest links",
        """SELECT coalesce(name, '') AS "Road", link_id AS "Link", round(avg(flow_vph) * 24)::BIGINT AS "Vehicles a day"
        FROM link_volumes JOIN links USING (link_id) GROUP BY ALL ORDER BY 3 DESC NULLS LAST, 2""",
        "Mean flow on a link, vehicles an hour",
        _by_hour("avg(flow_vph)", "link_volumes"),
    ),
    Part(
        "Plate cameras",
        "camera_passages",
        "Of {:,} passages between cameras, {:.1%} were too slow, having stopped or gone round, and {:.1%} too fast. {}",
        """SELECT count(*), avg((outcome = 'too_slow')::INT), avg((outcome = 'too_fast')::INT), (
            SELECT coalesce('Clocks that seem off on most days: ' || string_agg(said, ', ' ORDER BY said) || '.',
                'No clock seems off.')
            FROM (SELECT format('{} by {:+.0f} s', camera_id, median(ahead_s)) AS said FROM camera_clocks
                GROUP BY camera_id HAVING avg(is_suspect::INT) > 0.5 ORDER BY camera_id LIMIT 20)
        ) FROM camera_passages HAVING count(*) > 0""",
        "The most driven pairs",
        """SELECT from_camera AS "From", to_camera AS "To", sum(sample_count)::BIGINT AS "Passages",
            median(travel_s) AS "Seconds", median(speed_kmh) AS "km/h" FROM camera_travel_times GROUP BY ALL
        HAVING sum(sample_count) >= 10
            ORDER BY 3 DESC, 1, 2""",
        "Passages an hour",
        _daily_mean("sum(sample_count)", "camera_travel_times", "slot"),
    ),
    Part(
        "Road rules",
        "road_rules",
        "{:,} links have a rule beyond their plain speed limit.",
        "SELECT count(DISTINCT link_id) FROM road_rules HAVING count(*) > 0",
        "By kind",
        """SELECT replace(kind, '_', ' ') AS "Rule", count(DISTINCT link_id) AS "Links",
            count(DISTINCT link_id) FILTER (hours IS NOT NULL) AS "At certain hours",
            count(DISTINCT link_id) FILTER (condition IS NOT NULL) AS "On a condition" FROM road_rules
            GROUP BY 1 ORDER BY 2 DESC, 1""",
    ),
    Part(
        "Land use",
        "land_use_areas",
        "{:,} areas, of which {:,} were mended and {:,} cut where they overlapped.",
        "SELECT count(*), count_if(was_invalid), count_if(overlap_m2 >= 1) FROM land_use_areas HAVING count(*) > 0",
        "By class",
        """SELECT land_class AS "Class", count(*) AS "Areas", sum(area_m2) / 1e4 AS "Hectares" FROM land_use_areas
        GROUP BY 1 ORDER BY 3 DESC""",
    ),
    Part(
        "People and places",
        "land_use_cells",
        "A grid of {:,} cells.",
        "SELECT count(*) FROM land_use_cells HAVING count(*) > 0",
        "In all",
        """SELECT name AS "What", round(sum(value))::BIGINT AS "Count"
        FROM (UNPIVOT land_use_cells ON population, jobs, schools, healthcare, shops) GROUP BY 1 ORDER BY 2 DESC""",
    ),
    Part(
        "Terrain",
        "link_terrain",
        "Rasters used: {:,}.",
        "SELECT count(*) FROM raster_scenes HAVING count(*) > 0",
        "Around the links",
        _ranges(
            "link_terrain",
            elevation_m="Elevation, m",
            slope_pct="Slope, %",
            vegetation_index="Vegetation index",
            water_index="Water index",
            built_up_index="Built-up index",
        ),
    ),
    Part(
        "Timetables",
        "transit_trips",
        "{:,} stops are served. {:.1%} of the stop times were blank, and are interpolated.",
        "SELECT count(DISTINCT (feed, stop_id)), avg(is_interpolated::INT) FROM transit_stop_times HAVING count(*) > 0",
        "By feed and mode",
        """SELECT feed AS "Feed", mode AS "Mode", count(DISTINCT route_id) AS "Routes",
            sum(len(starts_s))::BIGINT AS "Runs", min(first)::VARCHAR AS "From", max(last)::VARCHAR AS "To"
        FROM transit_trips JOIN transit_routes USING (feed, route_id) LEFT JOIN (
            SELECT feed, service_id, min(service_day) AS first, max(service_day) AS last
            FROM transit_service_days GROUP BY ALL
        ) USING (feed, service_id) GROUP BY ALL ORDER BY 4 DESC, 1, 2""",
    ),
    Part(
        "Punctuality",
        "transit_delays",
        "{:,} calls have a last prediction, and {:,} of them a known delay. Cancelled trips and skipped calls: {:,}.",
        "SELECT count(*), count(delay_s), (SELECT count(*) FROM transit_cancellations) FROM transit_delays "
        "HAVING count(*) > 0",
        "By route",
        """SELECT coalesce(route_id, 'unknown') AS "Route", count(*) AS "Calls", median(delay_s) AS "Median delay, s",
            avg((delay_s BETWEEN -60 AND 300)::INT) AS "1 min early to 5 late %" FROM transit_delays
            WHERE delay_s IS NOT NULL
        GROUP BY 1 ORDER BY 2 DESC, 1""",
    ),
    Part(
        "Shared bikes",
        "bike_availability",
        "{:,} stations were empty in {:.1%} of captures, and full in {:.1%}.",
        """SELECT count(DISTINCT station_id), coalesce(avg((bikes_available = 0)::INT), 0),
        coalesce(avg((docks_available = 0)::INT), 0)
        FROM bike_availability HAVING count(*) > 0""",
        "Most often empty",
        """SELECT coalesce(name, station_id) AS "Station", avg(bikes_available) AS "Bikes",
            avg((bikes_available = 0)::INT) AS "Empty %"
        FROM bike_availability LEFT JOIN bike_stations USING (station_id) GROUP BY station_id, name
        ORDER BY 3 DESC NULLS LAST, 1""",
        "Bikes at a station",
        _by_hour("avg(bikes_available)", "bike_availability", "time"),
    ),
    Part(
        "Ridership",
        "station_demand",
        "{:,.0f} boardings. "
        "{:.1%} of the slots hold half of a limit such as <50, and {:.1%} are zeros that had no row.",
        """SELECT coalesce(sum(boardings), 0), avg((method = 'censored')::INT), avg((method = 'absent')::INT)
        FROM station_demand HAVING count(*) > 0""",
        "By mode",
        """SELECT mode AS "Mode", count(DISTINCT station_id) AS "Stations", count(DISTINCT day) AS "Days",
            round(sum(boardings) / count(DISTINCT day))::BIGINT AS "Boardings a day" FROM station_demand
            GROUP BY 1 ORDER BY 4 DESC""",
        "Boardings an hour",
        _daily_mean("sum(boardings)", "station_demand", "slot"),
    ),
    Part(
        "Weather",
        "weather",
        "Stations: {:,}. From each one's first hour to its last, {:.1%} of the hours have a reading.",
        """SELECT count(*), sum(hours) / sum(span) FROM (
            SELECT count(DISTINCT floor(epoch(slot) / 3600)) AS hours,
                floor(epoch(max(slot) - min(slot)) / 3600) + 1 AS span FROM weather GROUP BY station_id
        ) HAVING count(*) > 0""",
        "By reading",
        _ranges(
            "weather",
            air_temp_c="Air, °C",
            road_temp_c="Road, °C",
            humidity_pct="Humidity, %",
            pressure_hpa="Pressure, hPa",
            wind_speed_ms="Wind, m/s",
            precipitation_mm="Precipitation, mm",
            visibility_m="Visibility, m",
        ),
    ),
    Part(
        "Weather forecasts",
        "weather_forecasts",
        "Issues: {:,}. They reach up to {:,.0f} hours ahead.",
        "SELECT count(DISTINCT issued_at), max(epoch(time - issued_at)) / 3600 FROM weather_forecasts "
        "HAVING count(*) > 0",
        "By reading",
        _ranges(
            "weather_forecasts", air_temp_c="Air, °C", road_temp_c="Road, °C", precipitation_mm="Precipitation, mm"
        ),
    ),
    Part(
        "Air quality",
        "air_quality",
        "Stations: {:,}.",
        "SELECT count(DISTINCT station_id) FROM air_quality HAVING count(*) > 0",
        "By pollutant, µg/m³",
        _ranges(
            "air_quality",
            pm25_ugm3="PM2.5",
            pm10_ugm3="PM10",
            no2_ugm3="NO₂",
            o3_ugm3="O₃",
            so2_ugm3="SO₂",
            co_ugm3="CO",
        ),
        "Nitrogen dioxide, µg/m³",
        _by_hour("avg(no2_ugm3)", "air_quality"),
    ),
    Part(
        "Crashes",
        "crashes",
        "{:,} crashes, {:,} with injuries and {:,} fatal.",
        "SELECT count(*), count(*) FILTER (severity = 'injury'), count(*) FILTER (severity = 'fatal') "
        "FROM crashes HAVING count(*) > 0",
        "The junctions with most",
        """WITH names AS (
            SELECT node, array_to_string(list(DISTINCT name ORDER BY name)[:2], ' / ') AS name
            FROM (SELECT DISTINCT node, link_id FROM crash_links) JOIN links USING (link_id)
            WHERE name IS NOT NULL GROUP BY node
        )
        SELECT coalesce(any_value(name), node) AS "Junction", count(*) AS "Crashes",
            count(*) FILTER (severity <> 'damage') AS "Injury or fatal"
        FROM (SELECT DISTINCT crash_id, day, node FROM crash_links WHERE node IS NOT NULL)
        JOIN crashes USING (crash_id, day)
        LEFT JOIN names USING (node) GROUP BY node ORDER BY 2 DESC, 1""",
        "Crashes by hour",
        _by_hour("count(*)", "crashes", "time"),
    ),
    Part(
        "Parking",
        "parking_occupancy",
        "Car parks: {:,}, of which {:,} have a known capacity.",
        "SELECT count(DISTINCT site_id), count(DISTINCT site_id) FILTER (capacity > 0) "
        "FROM parking_occupancy HAVING count(*) > 0",
        "The fullest",
        """SELECT coalesce(name, site_id) AS "Car park", max(own.capacity)::BIGINT AS "Spaces",
            avg(occupancy_pct) / 100 AS "Taken %", avg((occupancy_pct >= 95)::INT) AS "Time nearly full %"
        FROM parking_occupancy AS own LEFT JOIN car_parks USING (site_id) GROUP BY site_id, name
        ORDER BY 3 DESC NULLS LAST, 1""",
        "Spaces taken, %",
        _by_hour("avg(occupancy_pct)", "parking_occupancy"),
    ),
    Part(
        "Signals",
        "signal_cycles",
        "{:,} cycles at {:,} junctions.",
        "SELECT count(*), count(DISTINCT signal_id) FROM signal_cycles HAVING count(*) > 0",
        "The longest cycles",
        """SELECT signal_id AS "Signal", coalesce(signal_group, '') AS "Group", median(cycle_s) AS "Cycle, s",
            sum(green_s) / sum(cycle_s) AS "Green %" FROM signal_cycles GROUP BY ALL ORDER BY 3 DESC, 1, 2""",
        "Cycle length, s",
        _by_hour("avg(cycle_s)", "signal_cycles", "started_at"),
    ),
    Part(
        "Camera images",
        "camera_frames",
        "{:,} frames are fit to use.",
        "SELECT count(*) FROM camera_frames HAVING count(*) > 0",
        "The least sharp cameras",
        """SELECT camera_id AS "Camera", count(*) AS "Frames", avg(brightness) AS "Brightness",
            avg(sharpness) AS "Sharpness"
        FROM camera_frames GROUP BY 1 ORDER BY 4, 1""",
    ),
    Part(
        "Seen by the cameras",
        "frame_counts",
        "A pretrained detector ({}) looked at {:,} frames. It misses vehicles that are far away or hidden.",
        "SELECT mode(model), count(*) FROM frame_counts HAVING count(*) > 0",
        "The busiest, on average in a frame",
        """SELECT camera_id AS "Camera", avg(vehicle_count) AS "Vehicles", avg(bus_count) AS "Buses",
            avg(bicycle_count) AS "Bicycles", avg(person_count) AS "People"
        FROM frame_counts GROUP BY 1 ORDER BY 2 DESC, 1""",
        "Vehicles in a frame",
        _by_hour("avg(vehicle_count)", "frame_counts", "time"),
    ),
    Part(
        "News and posts",
        "texts",
        "{:,} texts, {:.1%} of them placed on links.",
        "SELECT count(*), count(placed_by) / count(*) FROM texts HAVING count(*) > 0",
        "By language and place",
        """SELECT if(language = 'zh', 'Chinese', 'English or other') AS "Language", coalesce(placed_by,
            'not placed') AS "Placed by", count(*) AS "Texts" FROM texts GROUP BY ALL ORDER BY 3 DESC, 1, 2""",
    ),
    Part(
        "Incidents",
        "text_readings",
        "{:,} texts report an incident, and {:.1%} of those are placed on links.",
        "SELECT count(*), avg((len(link_ids) > 0)::INT) FROM text_readings WHERE kind IS NOT NULL HAVING count(*) > 0",
        "By kind",
        """SELECT kind AS "Kind", count(*) AS "Texts", avg(is_over::INT) AS "Say it is over %",
            avg(sentiment) AS "Sentiment, -1 to 1"
        FROM text_readings WHERE kind IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1""",
        "Reports an hour",
        _daily_mean("count(kind)", "text_readings", "time"),
    ),
    Part(
        "App trips",
        "app_trips",
        "{:,} trips and {:,} searches by {:,} users.",
        "SELECT count(*) FILTER (kind = 'trip'), count(*) FILTER (kind = 'search'), count(DISTINCT user_id) "
        "FROM app_trips HAVING count(*) > 0",
        "By mode, where three users or more chose it",
        """SELECT coalesce(mode, 'not given') AS "Mode", count(*) AS "Trips and searches",
            median(distance_m) / 1000 AS "Median km"
        FROM app_trips GROUP BY 1 HAVING count(DISTINCT user_id) >= 3 ORDER BY 2 DESC, 1""",
        "Trips and searches an hour",
        _daily_mean("count(*)", "app_trips", "time") + " HAVING count(DISTINCT user_id) >= 3",
    ),
)


def source_parts(db: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    tables, parts = table_names(db), []
    for part in (part for part in PARTS if part.needs in tables):
        for facts in db.execute(part.facts).fetchall():
            has_rows = "crash_links" in tables or "crash_links" not in part.rows
            rows = db.sql(part.rows).limit(_ROWS).to_arrow_table().to_pylist() if has_rows else []
            hours = sorted(row for row in db.execute(part.hours).fetchall() if row[2] is not None) if part.hours else []
            chart = by_hour((name, hour, max(float(value), 0)) for name, hour, value in hours)
            parts.append(part._asdict() | {"lead": part.lead.format(*facts), "rows": rows, "hours": chart})
    return parts


def site_counts(db: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    counts = (
        "count(*) AS listed, count_if(has_readings) AS heard, count(lon) FILTER (has_readings) AS located, "
        "count(placed_by) FILTER (has_readings) AS placed"
    )
    queries = [
        f"SELECT '{source}' AS source, {counts} FROM {table}"
        for table, source in _SITES.items()
        if table in table_names(db)
    ]
    return db.sql(" UNION ALL ".join(queries)).order("source").to_arrow_table().to_pylist() if queries else []
