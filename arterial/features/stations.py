"""What is known of each station apart from its passengers."""

from collections.abc import Mapping
from datetime import date

import h3
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.spatial import KDTree

from arterial.arrays import Array, in_metres
from arterial.city.settings import City
from arterial.features.periods import real_among
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.tables.features import STATION_ATTRIBUTES

_NEAREST_M = 1000
_NEARLY_OVER = 0.9  # of a slot
# A slot with nothing else in the city for half a day either way comes from a wrong clock, unless all are so.
_DAYS = """
    WITH slots AS MATERIALIZED (SELECT DISTINCT mode, day, slot FROM ({rows}) WHERE boardings >= 0), apart AS (
        SELECT slot, least(slot - lag(slot) OVER later, lead(slot) OVER later - slot) > INTERVAL 12 HOURS AS is_lone
        FROM (SELECT DISTINCT slot FROM slots) WINDOW later AS (ORDER BY slot)
    )
    SELECT mode, day, count(*) AS count, epoch(max(slot))::BIGINT AS last FROM slots ANTI JOIN (
        FROM apart QUALIFY is_lone AND avg(is_lone::INT) OVER () < 0.5
    ) USING (slot) GROUP BY ALL
"""


def last_slots(counted: Mapping[str, Stored], sql: Sql) -> dict[str, dict[date, int]]:
    """For each mode, its real days in order, and the start of the last slot of each."""
    query = _DAYS.format(rows=" UNION ALL BY NAME ".join(f"FROM {name}" for name in counted))
    modes = sql.table(query, **counted).to_pandas().set_index("day").groupby("mode")
    return {mode: own["last"][real_among(own["count"].to_dict())].to_dict() for mode, own in modes}


def station_attributes(tables: Mapping[str, Stored | None], city: City, sql: Sql) -> pa.Table:
    query = "SELECT DISTINCT mode, station_id FROM demand ORDER BY ALL"
    parts = []
    if (counted := tables["station_demand"]) and (sites := tables["ridership_stations"]) and tables["ridership"]:
        own = sql.table(query, demand=counted).to_pandas()
        own = own.merge(sites.read(["station_id", "name", "lon", "lat"]).to_pandas(), "left")
        cut = _cut_slots(counted, tables["ridership"], city, sql)
        parts.append(own.assign(is_cell=False, cut_slot=pd.to_datetime(own["mode"].map(cut), unit="s", utc=True)))
    if taxis := tables["taxi_demand"]:
        own = sql.table(query, demand=taxis).to_pandas()
        lat, lon = np.reshape([h3.cell_to_latlng(cell) for cell in own["station_id"]], (-1, 2)).T
        parts.append(own.assign(lon=lon, lat=lat, is_cell=True))
    rows = pd.concat(parts, ignore_index=True).drop_duplicates(["mode", "station_id"])
    if (land := tables["link_land_use"]) and (links := tables["links"]) and len(rows):
        from arterial.features.links import middle_degrees

        around = links.read(["link_id", "geometry"]).to_pandas().merge(land.read().to_pandas())
        middles = middle_degrees(around.pop("geometry").to_numpy(object))
        nearest = _nearest(rows[["lon", "lat"]].to_numpy(float), middles)
        rows = rows.join(around.drop(columns="link_id").reindex(nearest).set_index(rows.index))
    rows = rows.reindex(columns=STATION_ATTRIBUTES.schema.names).astype(
        {"name": "str", "cut_slot": "datetime64[us, UTC]"}
    )
    return pa.Table.from_pandas(rows, preserve_index=False)


def _cut_slots(counted: Stored, ridership: Stored, city: City, sql: Sql) -> dict[str, int]:
    """By mode. A slot's taps or shorter counts that are not all in yet would pass for a collapse in demand."""
    query = """SELECT DISTINCT epoch(time) AS time FROM ridership
        WHERE mode = $mode AND day BETWEEN $day - 1 AND $day ORDER BY time"""
    found, slot_s = {}, city.slot_minutes.ridership * 60
    for mode, days in last_slots({"counted": counted}, sql).items():
        times, slot = (
            sql.table(query, ridership=ridership, mode=mode, day=max(days))["time"].to_numpy(),
            max(days.values()),
        )
        if len(times) > 1 and times[-1] + np.median(np.diff(times)) < slot + _NEARLY_OVER * slot_s:
            found[mode] = slot
    return found


def _nearest(places: Array, others: Array) -> Array:
    """Both are degrees. A place with none near gets a number beyond the others'."""
    own, theirs = np.split(in_metres(np.vstack([places, others])), [len(places)])
    return np.asarray(KDTree(theirs).query(np.nan_to_num(own, nan=1e9), distance_upper_bound=_NEAREST_M)[1])
