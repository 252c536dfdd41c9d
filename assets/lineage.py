"""A city's assets: whatever can follow from the sources that it names."""

from arterial.city.settings import City
from arterial.lake.lineage import Lineage
from arterial.sources.declaration import Source
from arterial.sources.gps import GPS
from assets import clean, indexes, raw, reports, trajectories

# Each asset, after those that it reads, with the sources that it cannot do without.
ASSETS = {
    clean.links: ["roads"],
    raw.raw_asset(GPS): ["gps"],
    clean.gps_points: ["gps"],
    trajectories.link_traversals: ["gps", "roads"],
    trajectories.observed_speeds: ["gps", "roads"],
    trajectories.rides: ["gps"],
    indexes.areas: ["gps", "roads"],
    indexes.free_flow_speeds: ["gps", "roads"],
    reports.report: [],
}


def city_sources(city: City) -> list[Source]:
    """Those whose rows are read from tabular files."""
    return [source for source in (GPS,) if getattr(city, source.name)]


def city_lineage(city: City) -> Lineage:
    for source in city_sources(city):
        source.check_settings(city)
    return Lineage(step for step, sources in ASSETS.items() if all(getattr(city, source) for source in sources))
