"""Reading a source's sites, and finding their links."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.arrays import first_true, numbers_of
from arterial.city.settings import City
from arterial.errors import ContractError
from arterial.lake.steps import Made
from arterial.lake.store import Check, Stored
from arterial.network.model import Network
from arterial.network.placing import at_junctions, nearest_road, spots_near
from arterial.network.routes import Router
from arterial.quality.rules import FAULT, Rule
from arterial.sources.cleaning import REPEAT, Cleaner
from arterial.sources.map_box import MapBox
from arterial.sources.sites import Sites
from arterial.sources.untimed import WholeReader
from arterial.tables.declaration import Table

WITHIN_M = {"on": 50, "at_junction": 50, "beside": 300}
END_SLACK_M = 20  # a reader at a junction, or between carriageways, serves several links
_MAX_DETOUR = 2.5
_NAMED = 5


def place_sites(sites: Sites, raw: Stored | None, roads: Network | None, reader: WholeReader) -> Made:
    files = sites.find(reader.city) if sites.find else None
    listed = yield from reader.read(_SiteCleaner(sites, reader.city, roads), files)
    query = f"SELECT DISTINCT {sites.id} AS id FROM raw WHERE problem IS NULL AND id IS NOT NULL ORDER BY id"
    heard = pd.Index(reader.sql.table(query, raw=raw)["id"].to_pandas() if raw else [], dtype="str")
    found = listed.to_pandas().sort_values(["file", "row_number"])  # an adjacency matrix goes by this order
    unlisted = heard[~heard.isin(found[sites.id])]
    found = pd.concat([found, pd.DataFrame({sites.id: unlisted})], ignore_index=True)
    found["has_readings"] = found[sites.id].isin(heard)

    spots = (
        _spots(found, sites, roads) if roads else pd.DataFrame(columns=["point", "link_id", "placed_by", "distance_m"])
    )
    if not roads and sites.source.name == "detectors.sites":
        spots = pd.DataFrame(
            {"point": found.index, "link_id": found[sites.id], "placed_by": "link_id", "distance_m": np.nan}
        )
    by_site = spots.groupby("point")
    link_ids = by_site["link_id"].agg(list)
    found = found.assign(
        link_ids=pd.Series([link_ids.get(n, []) for n in found.index], dtype=object),
        placed_by=by_site["placed_by"].first(),
        distance_m=by_site["distance_m"].min(),
    )
    yield sites.table, pa.Table.from_pandas(found[sites.table.schema.names], sites.table.schema, preserve_index=False)
    yield _verdict(sites, found, unlisted if len(listed) else unlisted[:0], has_roads=bool(roads))


class _SiteCleaner(Cleaner):
    """A site off the map stays, unplaced: a weather station there still tells of the city."""

    keeps_empty_rows = True
    rules = (REPEAT, Rule("conflict", "Another row has the same id, and other values.", FAULT, "List each site once."))

    def __init__(self, sites: Sites, city: City, roads: Network | None) -> None:
        self.source, self.table = sites.source, Table(sites.table.name, "", sites.source.raw.columns)
        super().__init__(city, roads)
        self._box, self._counts = MapBox(city, roads), Counter[str]()

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        lon, lat = numbers_of(rows, "lon"), numbers_of(rows, "lat")
        self._counts.update(
            given=rows["lon"].is_valid().to_numpy().sum(),
            fitting=int(self._box.fits(lon, lat).sum()),
            swapped=int(self._box.fits(lat, lon).sum()),
            degrees=int(((abs(lon) <= 180) & (abs(lat) <= 90)).sum()),
        )
        return {"fault": first_true(self.repeats(rows))}

    def breach(self, rejected: Counter[str], row_count: int) -> str | None:
        if self._counts["swapped"] and not self._counts["fitting"]:
            return "the sites are off the map, and swapping lon and lat would fit it. Swap them in `columns`."
        if self._counts["given"] and not self._counts["degrees"]:
            return "the sites' positions are not degrees of longitude and latitude. Set `crs` to their system."
        return None


def _spots(found: pd.DataFrame, sites: Sites, roads: Network) -> pd.DataFrame:
    """Each site is placed in the first way that its row allows. With no row, its id may be a link's."""
    absent = np.full(len(found), np.nan)
    lon, lat, heading, end_lon, end_lat = (
        found[name].to_numpy(float) if name in found else absent
        for name in ("lon", "lat", "heading_deg", "end_lon", "end_lat")
    )
    named = found["link_id"].fillna(found[sites.id].where(np.isnan(lon) & (sites.lies == "on")))
    link = pd.Index(roads.link_ids).get_indexer(named)
    ways = [pd.DataFrame({"point": found.index, "link": link, "placed_by": "link_id"})[link >= 0]]
    within_m = WITHIN_M[sites.lies]
    if np.isfinite(end_lon).any():
        starts, ends = (
            spots_near(roads, *place, within_m, slack_m=END_SLACK_M) for place in ((lon, lat), (end_lon, end_lat))
        )
        router = Router(roads, starts, ends)
        apart_m = np.hypot(
            *np.subtract(roads.projection.to_metres(lon, lat), roads.projection.to_metres(end_lon, end_lat))
        )
        for point in np.flatnonzero(np.isfinite(apart_m) & (link < 0)):
            for route in router.routes_from(int(point), _MAX_DETOUR * apart_m[point] + 200, only=int(point)):
                share = (route.to_m - route.from_m) / roads.links["length_m"].to_numpy()[route.links]
                ways.append(
                    pd.DataFrame(
                        {
                            "point": point,
                            "link": route.links[share >= min(0.5, share.max(initial=0))],
                            "placed_by": "end_points",
                        }
                    )
                )
        lon = np.where(np.isfinite(end_lon), np.nan, lon)  # its start alone would be some other road
    if sites.lies == "at_junction":
        ways.append(at_junctions(roads, lon, lat, within_m).query("is_approach").assign(placed_by="junction"))
    near = nearest_road(roads, lon, lat, within_m, heading)
    ways.append(near.assign(placed_by=np.where(np.isfinite(heading[near["point"]]), "heading", "position")))
    spots = pd.concat(ways, ignore_index=True)
    spots = spots[spots["placed_by"] == spots.groupby("point")["placed_by"].transform("first")]
    return spots.assign(link_id=roads.link_ids[spots["link"].to_numpy(int)])


def _verdict(sites: Sites, found: pd.DataFrame, unlisted: pd.Index, *, has_roads: bool) -> Check:
    own = found[found["has_readings"]]
    lost = own.loc[own["placed_by"].isna(), sites.id] if has_roads else own[sites.id][:0]
    name, notes = sites.source.name.partition(".")[0], []
    if len(unlisted):
        notes.append(f"Not in `sites`: {_some(unlisted)}.")
    if sites.lies == "on" and len(lost):
        notes.append(
            f"On no link, so they give no speeds or flows: {_some(lost)}. In `sites`, give each a `link_id`, "
            f"or a place within {WITHIN_M['on']} m of a road that runs its way."
        )
    if name == "detectors" and len(
        both := own.loc[(own["placed_by"] == "position") & (own["link_ids"].str.len() > 1), sites.id]
    ):
        notes.append(
            f"On a two-way road with no `heading_deg`, so taken to measure both directions together: {_some(both)}."
        )
    named = own.loc[own["lon"].isna(), "link_id"].dropna()
    if name == "detectors" and len(shared := own.loc[named.index[named.duplicated(keep=False)], sites.id]):
        notes.append(
            "On one link with no positions, so averaged; if they are its lanes, give them one position: "
            f"{_some(shared)}."
        )
    placed = f"; on a link: {len(own) - len(lost):,}" * has_roads
    message = " ".join([f"{name} sites with readings: {len(own):,}{placed}.", *notes])
    if len(own) and len(unlisted) == len(own):
        raise ContractError(f"{message} No id in `sites` is one of the readings'. Check which column holds it.", {}, [])
    return Check(
        passed=not (sites.lies == "on" and len(lost) == len(own) > 0),
        message=message,
        counts={"sites": len(found), "unplaced": len(lost)},
    )


def _some(ids: Iterable[str]) -> str:
    listed = list(ids)
    return ", ".join(name[:40] for name in listed[:_NAMED]) + f" and {len(listed) - _NAMED:,} more" * (
        len(listed) > _NAMED
    )
