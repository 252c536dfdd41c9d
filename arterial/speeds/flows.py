"""How many vehicles used each link and each turn."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from arterial.arrays import METRES_PER_DEGREE
from arterial.city.slots import slot_of
from arterial.lake.store import Stored
from arterial.speeds.observed import SlotQueries, of_driven_links

_ABREAST_M = 15  # sites this close on one link are its lanes

# Lanes add up, and only where all have reported, one that failed all day included.
# Cross-sections one after another saw the same vehicles.
_VOLUMES = f"""
    WITH lanes AS (
        SELECT site_id, lane, {slot_of("time")} AS slot, sum(vehicle_count::DECIMAL(18, 3))::DOUBLE AS vehicle_count,
            sum(interval_s) AS counted_s
        FROM detector_readings WHERE vehicle_count IS NOT NULL GROUP BY ALL
    ), placed AS (FROM lanes JOIN sections USING (site_id)),
    lane_counts AS (
        SELECT link_id, section, count(*) AS lane_count FROM sections JOIN (
            SELECT site_id FROM detector_readings GROUP BY site_id, lane
            HAVING count(vehicle_count) > 0 OR count(speed_kmh) = 0
        ) USING (site_id) GROUP BY ALL
    ),
    whole AS (
        SELECT link_id, slot, sum(vehicle_count * share) AS vehicle_count, max(counted_s) AS counted_s,
            sum(vehicle_count * share * 3600 / counted_s) AS flow_vph
        FROM placed JOIN lane_counts USING (link_id, section)
        GROUP BY link_id, section, slot HAVING count(*) = any_value(lane_count)
    )
    SELECT link_id, slot, 'detectors' AS source, round(avg(vehicle_count), 3) AS vehicle_count,
        round(avg(counted_s), 3) AS counted_s, round(avg(flow_vph), 3) AS flow_vph, day, hour
    FROM whole JOIN slots USING (slot) GROUP BY ALL ORDER BY link_id, slot
"""

_COUNTED = f"""
    SELECT node, from_link_id, to_link_id, movement, slot, $source AS source, sum(vehicles)::INT AS vehicle_count,
        day, hour
    FROM (SELECT *, {slot_of("turned_at")} AS slot FROM ({{}})) JOIN slots USING (slot)
    JOIN turns USING (from_link_id, to_link_id) GROUP BY ALL ORDER BY node, from_link_id, to_link_id, slot
"""
_TRIP_TURNS = """
    WITH driven AS (
        SELECT hash(trip_id) AS trip, seq, part, link_id, entered_at, left_at FROM link_traversals
        SEMI JOIN (FROM trips WHERE quality >= $min_quality) USING (trip_id)
        WHERE left_at >= make_timestamptz($origin_us)
    )
    SELECT one.link_id AS from_link_id, other.link_id AS to_link_id, one.left_at AS turned_at, 1 AS vehicles
    FROM driven AS one JOIN driven AS other
        ON one.trip = other.trip AND one.seq + 1 = other.seq AND one.part = other.part
"""
# A turn between two cameras is taken from the route, and timed at the passage's middle. One at a camera is seen.
_CAMERA_TURNS = f"""
    WITH passages AS (
        FROM camera_passages WHERE outcome = 'kept' AND started_at >= make_timestamptz($origin_us - 3600000000)
    ), at_cameras AS (
        SELECT from_camera, to_camera, onward_camera, {slot_of("ended_at")} AS turned_at, count(*) AS vehicles
        FROM (SELECT *, make_timestamptz(epoch_us(started_at) + (travel_s * 1e6)::BIGINT) AS ended_at FROM passages)
        WHERE onward_camera IS NOT NULL GROUP BY ALL
    )
    SELECT from_link_id, to_link_id, slot AS turned_at, sample_count AS vehicles FROM camera_travel_times
    JOIN (
        SELECT from_camera, to_camera, unnest(link_ids[:-2]) AS from_link_id, unnest(link_ids[2:]) AS to_link_id
        FROM camera_pairs
    ) USING (from_camera, to_camera)
    UNION ALL
    SELECT way.link_ids[-1], onward.link_ids[1], turned_at, vehicles FROM at_cameras
    JOIN camera_pairs AS way USING (from_camera, to_camera)
    JOIN camera_pairs AS onward ON onward.from_camera = at_cameras.to_camera AND onward.to_camera = onward_camera
"""


def link_volumes(queries: SlotQueries, detector_readings: Stored, detector_sites: Stored) -> Iterator[pa.Table]:
    return queries.run(_VOLUMES, detector_readings=detector_readings, sections=_sections(detector_sites))


def trip_turns(queries: SlotQueries, min_quality: float, turns: Stored, **tables: Stored) -> Iterator[pa.Table]:
    own = of_driven_links(turns, "from_link_id", tables["link_traversals"])
    return queries.run(_COUNTED.format(_TRIP_TURNS), source="gps", min_quality=min_quality, turns=own, **tables)


def camera_turns(queries: SlotQueries, **tables: Stored) -> Iterator[pa.Table]:
    return queries.run(_COUNTED.format(_CAMERA_TURNS), source="plate_reads", **tables)


def _sections(detector_sites: Stored) -> pa.Table:
    """Each site's links, its cross-section there, and the share of its count that is theirs."""
    sites = detector_sites.read().to_pandas()
    placed = np.flatnonzero(sites["lon"].notna() & sites["lat"].notna() & sites["end_lon"].isna())
    lon, lat = sites.loc[placed, ["lon", "lat"]].to_numpy().T
    close = placed[
        KDTree(np.column_stack([lon * np.cos(np.radians(lat[:1])), lat]) * METRES_PER_DEGREE).query_pairs(
            _ABREAST_M, output_type="ndarray"
        )
    ]
    sites["section"] = connected_components(coo_array((np.ones(len(close)), close.T), shape=(len(sites), len(sites))))[
        1
    ]
    sites["share"] = np.where(sites["placed_by"] == "position", 1 / sites["link_ids"].map(len).clip(lower=1), 1)
    rows: pd.DataFrame = sites[["site_id", "section", "share"]].join(
        sites["link_ids"].explode().dropna().astype("str").rename("link_id"), how="inner"
    )
    return pa.Table.from_pandas(rows, preserve_index=False)
