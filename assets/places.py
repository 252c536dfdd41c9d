"""Where each source's things lie on the road network."""

import pyarrow as pa

from arterial.city.entries import Files
from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.steps import Made, Step
from arterial.lake.store import Lake, Stored
from arterial.quality.validator import Validator
from arterial.sources.crashes import CRASH_LINKS
from arterial.sources.index import content_state, whole_state
from arterial.sources.sites import Sites
from arterial.sources.untimed import WholeReader
from arterial.tables.cameras import CAMERA_PAIRS
from arterial.tables.declaration import Table
from arterial.tables.ground import LINK_LAND_USE, LINK_TERRAIN
from arterial.tables.roads import TURNS
from assets.clean import WHOLE_ACCOUNTS, WHOLE_CONTRACT
from assets.declare import asset, monthly_asset, roads_of


def sites_asset(sites: Sites, *, uses_roads: bool = True) -> Step:
    source, find = sites.source, sites.find

    @asset(
        sites.table,
        name=sites.table.name,
        also=WHOLE_ACCOUNTS,
        reads={"raw": f"raw_{source.name.partition('.')[0]}"}
        | ({} if uses_roads else {"links": None, "banned_turns": None}),
        settings=lambda city: (source.entries(city), city.cleaning, city.timezone),
        files=lambda city, _: content_state(find(city)) if find else whole_state(city, source.entries(city)),
        contract=WHOLE_CONTRACT,
    )
    def place(
        raw: Stored | None,
        links: Stored | None,
        banned_turns: Stored | None,
        city: City,
        lake: Lake,
        sql: Sql,
        validator: Validator,
    ) -> Made:
        from arterial.sources.site_places import place_sites

        reader = WholeReader(city, lake, sql, validator)
        return place_sites(sites, raw, roads_of(links, banned_turns), reader)

    return place


def weights_asset(sites: Sites, weights: Table, view: Table) -> Step:
    @asset(weights, name=weights.name, also=[view], reads={"stations": sites.table.name})
    def weigh(stations: Stored, links: Stored) -> Made:
        from arterial.sources.stations import station_weights

        yield weights, station_weights(sites, stations, links)

    return weigh


@asset(TURNS)
def turns(links: Stored, banned_turns: Stored) -> Made:
    from arterial.network.routes import junction_turns
    from arterial.network.stored import stored_network

    yield TURNS, pa.Table.from_pandas(junction_turns(stored_network(links, banned_turns)))


@asset(CAMERA_PAIRS)
def camera_pairs(plate_cameras: Stored, links: Stored, banned_turns: Stored) -> Made:
    from arterial.network.stored import stored_network
    from arterial.speeds.camera_pairs import camera_pairs

    yield CAMERA_PAIRS, camera_pairs(plate_cameras, stored_network(links, banned_turns))


@monthly_asset(CRASH_LINKS)
def crash_links(crashes: Stored, links: Stored, banned_turns: Stored) -> Made:
    from arterial.network.stored import stored_network
    from arterial.sources.crashes import crash_links

    yield CRASH_LINKS, crash_links(crashes, stored_network(links, banned_turns))


@asset(LINK_LAND_USE)
def link_land_use(land_use_areas: Stored, land_use_cells: Stored, links: Stored, banned_turns: Stored) -> Made:
    from arterial.network.stored import stored_network
    from arterial.sources.land_shares import link_land_use

    yield LINK_LAND_USE, link_land_use(land_use_areas, land_use_cells, stored_network(links, banned_turns))


@asset(
    LINK_TERRAIN,
    settings=lambda city: city.rasters,
    files=lambda city, _: whole_state(city, [Files(path=entry.path) for entry in city.rasters]),
)
def link_terrain(raster_scenes: Stored, links: Stored, banned_turns: Stored, city: City) -> Made:
    from arterial.network.stored import stored_network
    from arterial.sources.rasters import link_terrain

    yield LINK_TERRAIN, link_terrain(raster_scenes, stored_network(links, banned_turns), city)
