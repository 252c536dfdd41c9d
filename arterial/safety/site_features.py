"""What is known of each junction and road, by source."""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pandas as pd
import shapely

from arterial.arrays import Array
from arterial.features.encoding import Labels
from arterial.features.vectors import vector_attributes
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.safety.sites import Sites

Features = dict[str, dict[str, Array]]  # by source and name
_CLASSES, _REACHES_M, _PRIOR_M = 10, (100, 400, 1500), 30
# A source, the table that it needs, and its numbers by link.
_BY_LINK = (
    ("terrain", "link_terrain", "SELECT * REPLACE (abs(grade_pct) AS grade_pct) FROM link_terrain"),
    ("land_use", "link_land_use", "FROM link_land_use"),
    (
        "transit",
        "transit_stops",
        """SELECT link_id, count(DISTINCT stop_id) AS stops, count(trip_id) AS calls FROM links
        LEFT JOIN (FROM transit_stops LEFT JOIN transit_stop_times USING (feed, stop_id)) USING (link_id) GROUP BY 1""",
    ),
    (
        "traffic",
        "observed_speeds",
        """SELECT link_id, round(sum(driven_m) / sum(driven_s), 3) AS speed, round(stddev(speed_kmh), 3) AS spread,
            sum(sample_count)::DOUBLE AS passages FROM observed_speeds WHERE day < $before GROUP BY link_id""",
    ),
    (
        "traffic",
        "link_volumes",
        "SELECT link_id, round(avg(flow_vph), 3) AS flow FROM link_volumes WHERE day < $before GROUP BY link_id",
    ),
)


def site_features(sites: Sites, tables: Mapping[str, Stored | None], before: date, sql: Sql) -> Features:
    """Those that do not depend on crashes."""
    ids, given = sites.network.link_ids, {name: table for name, table in tables.items() if table}
    by_link: Features = {"road_design": (design := _design(sites))}
    for source, _, query in (one for one in _BY_LINK if one[1] in given):
        rows = sql.table(query, **given, **({"before": before} if "$before" in query else {})).to_pandas()
        rows = rows.set_index("link_id").reindex(ids).astype(float)
        by_link.setdefault(source, {}).update({name: np.arcsinh(values.to_numpy()) for name, values in rows.items()})
    if vectors := given.get("link_embeddings"):
        by_link["road_embedding"] = vector_attributes("road_vector", vectors, list(ids))
    found = {source: {name: sites.mean(one) for name, one in own.items()} for source, own in by_link.items()}
    found["road_design"] |= {f"most_{name}": sites.most(design[name]) for name in ("lanes", "limit", "street")}
    for name, values in found.get("transit", {}).copy().items():
        found["transit"][f"near_{name}"] = sites.around(values, _REACHES_M[0])
    found["junctions"] = {
        "links": np.diff(sites.shares.indptr) * sites.is_junction,
        "streets": np.diff(sites.streets.indptr),
        "junction_ends": sites.mean(sites.junction_ends),
        "junctions_near": sites.around(sites.is_junction, _REACHES_M[0]),
    }
    varied = {source: {k: v for k, v in own.items() if pd.Series(v).nunique() > 1} for source, own in found.items()}
    return {source: own for source, own in varied.items() if own}


def nearby_crashes(sites: Sites, counts: Array) -> dict[str, Array]:
    """The rates at other sites, against the city's: at those that touch it, along its streets, and around it."""
    usual, sums = counts.sum() / sites.size.sum(), {}
    for name, members in (("touching", sites.shares.sign()), ("street", sites.streets)):
        own = np.asarray(members.sum(axis=1))
        for kind, is_counted in (("junctions", sites.is_junction), ("roads", ~sites.is_junction)):
            parts = counts * is_counted, sites.size * is_counted
            sums[f"{name}_{kind}"] = [members @ (members.T @ one) - own * one for one in parts]
    sums |= {f"within_{reach}": [sites.around(one, reach) for one in (counts, sites.size)] for reach in _REACHES_M}

    def rate(total: Array, size: Array) -> Array:
        return np.asarray(np.log((total.clip(0) / usual + _PRIOR_M / 3) / (size + _PRIOR_M)).round(5))

    owner, street = sites.streets.nonzero()
    each = pd.Series(rate(*((sites.streets.T @ one)[street] - one[owner] for one in (counts, sites.size)))).groupby(
        owner
    )
    ends = {"busiest_street": each.max().to_numpy(), "quietest_street": each.min().to_numpy()}
    return {name: rate(*own) for name, own in sums.items()} | ends


def _design(sites: Sites) -> dict[str, Array]:
    links, lines, roads = sites.network.links, sites.network.metric_lines, sites.network.road_numbers
    length, classes = links["length_m"].to_numpy(), Labels.fit(links["road_class"], _CLASSES)
    return {
        "lanes": links["lanes"].to_numpy(float, na_value=np.nan),
        "limit": links["speed_limit_kmh"].to_numpy(),
        "one_way": np.bincount(roads)[roads] == 1,
        "bridge": links["is_bridge"].to_numpy(),
        "length": np.log1p(length),
        "bend": np.log((length + 1) / (shapely.distance(*(shapely.get_point(lines, end) for end in (0, -1))) + 1)),
        "street": np.log1p(links.groupby("name")["length_m"].transform("sum").to_numpy()),
        **{f"class_{name}": one for name, one in classes.one_hot(links["road_class"]).items()},
    }
