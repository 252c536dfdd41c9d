"""What is known of each station apart from its passengers."""

from collections.abc import Mapping

import h3
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.spatial import KDTree

from arterial.arrays import Array, in_metres, seconds
from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.tables.features import STATION_ATTRIBUTES

_NEAREST_M = 1000
_NEARLY_OVER = 0.9  # of a slot


def station_attributes(tables: Mapping[str, Stored | None], city: City, sql: Sql) -> pa.Table:
    query = "SELECT mode, station_id, max(slot) AS last_slot FROM demand GROUP BY ALL ORDER BY ALL"
    parts = []
    if (counted := tables["station_demand"]) and (sites := tables["ridership_stations"]) and tables["ridership"]:
        own = sql.table(query, demand=counted).to_pandas()
        own = own.merge(sites.read(["station_id", "name", "lon", "lat"]).to_pandas(), "left")
        parts.append(own.assign(is_cell=False, is_cut_short=_is_cut_short(own, tables["ridership"], city)))
    if taxis := tables["taxi_demand"]:
        own = sql.table(query, demand=taxis).to_pandas()
        lat, lon = np.reshape([h3.cell_to_latlng(cell) for cell in own["station_id"]], (-1, 2)).T
        parts.append(own.assign(lon=lon, lat=lat, is_cell=True, is_cut_short=False))
    rows = pd.concat(parts, ignore_index=True).drop_duplicates(["mode", "station_id"])
    if (land := tables["link_land_use"]) and (links := tables["links"]) and len(rows):
        from arterial.features.links import middle_degrees

        around = links.read(["link_id", "geometry"]).to_pandas().merge(land.read().to_pandas())
        middles = middle_degrees(around.pop("geometry").to_numpy(object))
        nearest = _nearest(rows[["lon", "lat"]].to_numpy(float), middles)
        rows = rows.join(around.drop(columns="link_id").reindex(nearest).set_index(rows.index))
    rows = rows.reindex(columns=STATION_ATTRIBUTES.schema.names).astype({"name": "str"})
    return pa.Table.from_pandas(rows, preserve_index=False)


def _is_cut_short(stations: pd.DataFrame, ridership: Stored, city: City) -> Array:
    """A slot's taps or shorter counts that are not all in yet would pass for a collapse in demand."""
    latest, slot_s = ridership.on(ridership.days[-1:]).read(["mode", "time"]), city.slot_minutes.ridership * 60
    ends = {}
    for mode, times in pd.Series(seconds(latest["time"])).groupby(latest["mode"].to_pandas()):
        steps = np.diff(np.unique(times))
        ends[mode] = times.max() + (np.median(steps) if len(steps) else slot_s)
    reach = stations["mode"].map(ends).astype(float) - seconds(pa.chunked_array([stations["last_slot"]]))
    return np.asarray(reach < _NEARLY_OVER * slot_s)


def _nearest(places: Array, others: Array) -> Array:
    """Both are degrees. A place with none near gets a number beyond the others'."""
    own, theirs = np.split(in_metres(np.vstack([places, others])), [len(places)])
    return np.asarray(KDTree(theirs).query(np.nan_to_num(own, nan=1e9), distance_upper_bound=_NEAREST_M)[1])
