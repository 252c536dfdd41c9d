"""Weather and air quality, by when each value could be known."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.arrays import Array
from arterial.city.settings import City
from arterial.features.panel import Feed
from arterial.features.stored import instants_of, numbers_in
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.tables.features import KNOWN_CONDITIONS, MEASURES

_LASTS_S = 3 * 3600


def known_conditions(tables: Mapping[str, Stored | None], first: date, last: date, city: City, sql: Sql) -> pa.Table:
    """`tables` are `weather` and `air_quality`."""
    parts = [
        f"""SELECT station_id, measure, slot + INTERVAL {getattr(city.slot_minutes, name)} MINUTES AS known_at, value,
            day
        FROM (FROM {name} WHERE day BETWEEN $first AND $last) UNPIVOT (value FOR measure IN ({", ".join(measures)}))"""
        for name, measures in MEASURES.items()
        if tables[name]
    ]
    if not parts:
        return KNOWN_CONDITIONS.schema.empty_table()
    given = {name: table for name, table in tables.items() if table}
    return sql.table(f"FROM ({' UNION ALL '.join(parts)}) ORDER BY ALL", first=first, last=last, **given)


def condition_feeds(conditions: pa.Table, ids: Sequence[str], weights: Mapping[str, Stored | None]) -> dict[str, Feed]:
    """`weights` tie links to each source's stations.

    Without them, or for a link with no place, all stations count alike.
    """
    feeds, rows = {}, conditions.to_pandas().assign(known_at=instants_of(conditions["known_at"]))
    for source, measures in MEASURES.items():
        for name in measures:
            grid = rows[rows["measure"] == name].pivot(index="known_at", columns="station_id", values="value")
            if len(grid):
                shares = _shares(grid.columns, ids, weights.get(source))
                feeds[name] = Feed(grid.index.to_numpy(), grid.to_numpy(np.float32), _LASTS_S, shares)
    return feeds


def _shares(stations: pd.Index, ids: Sequence[str], weights: Stored | None) -> Array:
    """Every station has a trace of a share, so that a link whose own are silent gets the city's mean."""
    shares = np.full((len(stations), len(ids) if weights else 1), 1e-6, np.float32)
    if weights:
        rows = weights.read()
        link, station = numbers_in(rows["link_id"], ids), stations.get_indexer(rows["station_id"].to_pylist())
        kept = (link >= 0) & (station >= 0)
        shares[station[kept], link[kept]] = rows["weight"].to_numpy()[kept]
    return shares
