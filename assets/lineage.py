"""A city's assets: whatever can follow from the sources that it names."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from arterial.city.settings import City
from arterial.errors import SettingsError
from arterial.lake.lineage import Lineage
from arterial.lake.steps import Step
from arterial.network.files import is_osm
from arterial.sources import air_quality, detectors, weather
from arterial.sources.cleaning import Cleaner
from arterial.sources.declaration import Source
from arterial.sources.gps import GPS
from arterial.sources.land_classes import GRID_FILES
from arterial.sources.road_rules import RULE_FILES
from arterial.sources.sites import Sites
from arterial.sources.text_labels import TEXT_LABELS
from assets import (
    clean,
    demand,
    encoders,
    features,
    indexes,
    measures,
    models,
    observations,
    places,
    reports,
    safety,
    trajectories,
    travel,
)
from assets.places import sites_asset, weights_asset
from assets.raw import raw_asset

# A section of `City` names a module of `arterial.sources`, whose cleaner and sites become assets unasked. These do not.
_LISTED_BELOW = ("gps", "road_rules", "land_use", "rasters", "gtfs", "text_labels")
_DECLARED = [
    (name, declared)
    for name in City.source_names()
    if name not in _LISTED_BELOW
    for declared in vars(import_module(f"arterial.sources.{name}")).values()
]

# The sources whose rows have times. Each has a raw asset and a clean one.
CLEANERS = [
    one
    for name, one in _DECLARED
    if isinstance(one, type) and issubclass(one, Cleaner) and one.__module__ == f"arterial.sources.{name}"
]
SOURCES = (GPS, *(cleaner.source for cleaner in CLEANERS))
UNTIMED = (GRID_FILES, RULE_FILES, TEXT_LABELS)

_SPEEDS = "roads gps | roads plate_reads | detectors"
_BOARDINGS = "ridership | gps"

# Each asset, after those that it reads, with the sources that it cannot do without. A bar parts alternatives.
ASSETS: dict[Step, str] = {
    clean.links: "roads",
    **{raw_asset(source): source.name for source in SOURCES},
    sites_asset(detectors.DETECTOR_SITES): "detectors roads",
    sites_asset(detectors.DETECTOR_SITES, uses_roads=False): "detectors no_roads",
    clean.links_from_sites: "detectors no_roads",
    **{
        sites_asset(one): name
        for name, one in _DECLARED
        if isinstance(one, Sites) and one.source.name == f"{name}.sites" and one is not detectors.DETECTOR_SITES
    },
    travel.paths: "osm",
    clean.road_rules: "roads",
    clean.land_use_areas: "land_use",
    clean.raster_scenes: "rasters",
    clean.transit_stop_times: "gtfs",
    clean.gps_points: "gps",
    **{clean.clean_asset(cleaner): cleaner.source.name for cleaner in CLEANERS},
    observations.text_labels: "text_labels",
    observations.text_model: "text_labels",
    observations.text_readings: "texts",
    observations.frame_counts: "camera_images detector",
    observations.frame_embeddings: "camera_images image_encoder",
    observations.tile_embeddings: "roads rasters image_encoder",
    places.turns: "roads gps | roads plate_reads",
    places.camera_pairs: "roads plate_reads",
    places.crash_links: "roads crashes",
    places.link_land_use: "roads land_use",
    places.link_terrain: "roads rasters",
    trajectories.link_traversals: "gps roads",
    trajectories.rides: "gps",
    trajectories.taxi_demand: "gps",
    measures.camera_passages: "plate_reads",
    measures.camera_travel_times: "plate_reads",
    measures.observed_speeds: _SPEEDS,
    measures.link_volumes: "detectors",
    measures.turning_counts: "roads gps | roads plate_reads",
    measures.transit_delays: "gtfs_realtime",
    measures.signal_cycles: "signals",
    measures.weather: "weather",
    measures.air_quality: "air_quality",
    measures.parking_occupancy: "parking",
    measures.station_demand: "ridership",
    weights_asset(weather.WEATHER_STATIONS, *weather.LINK_WEATHER): "weather roads | weather detectors",
    weights_asset(air_quality.AIR_STATIONS, *air_quality.LINK_AIR_QUALITY): "air_quality roads | air_quality detectors",
    indexes.areas: _SPEEDS,
    indexes.free_flow_speeds: _SPEEDS,
    encoders.road_encoder: "roads",
    encoders.graph_embeddings: "roads autoencoder",
    encoders.route_embeddings: "roads gps",
    encoders.suggested_road_classes: "roads",
    encoders.inferred_speeds: "roads gps | roads plate_reads | roads detectors",
    encoders.travel_time_model: "roads gps",
    encoders.route_search_scores: "roads gps",
    encoders.user_embeddings: "app_trips",
    features.calendar_days: f"{_SPEEDS} | ridership",
    features.known_conditions: " | ".join(f"{a} {b}" for a in _SPEEDS.split("|") for b in ("weather", "air_quality")),
    features.monitored_links: _SPEEDS,
    features.link_attributes: _SPEEDS,
    features.link_features: _SPEEDS,
    features.station_attributes: _BOARDINGS,
    features.station_features: _BOARDINGS,
    models.repair_model: _SPEEDS,
    models.forecast_model: _SPEEDS,
    models.link_speeds: _SPEEDS,
    models.later_backtests: " | ".join(f"{one} test_from" for one in _SPEEDS.split("|")),
    models.speed_forecasts: _SPEEDS,
    models.link_profiles: _SPEEDS,
    models.link_types: _SPEEDS,
    demand.demand_model: _BOARDINGS,
    demand.demand_forecasts: _BOARDINGS,
    demand.demand_ladder: "ridership",
    safety.icing_model: "weather",
    safety.icing_forecasts: "weather",
    safety.link_icing: "weather roads | weather detectors",
    safety.crash_model: "roads crashes",
    safety.crash_weather: "crashes weather",
    safety.driving_events: "gps",
    travel.route_timing: "roads gps",
    travel.job_access: "roads land_use",
    reports.report: "",
}


def city_sources(city: City) -> list[Source]:
    """Those whose rows have times."""
    return [source for source in SOURCES if source.entries(city)]


def city_lineage(city: City) -> Lineage:
    for source in (*SOURCES, *UNTIMED):
        source.check_settings(city)
    has = {name for name, _ in city.source_entries()} | {"roads" if city.roads else "no_roads"}
    images = city.models.images
    if (images.detector or images.encoder or city.models.text.encoder) and not find_spec("transformers"):
        raise SettingsError('Pretrained models need an extra. In the checkout, run `pip install ".[pretrained]"`.')
    switches = {
        "osm": city.roads and is_osm(Path(city.roads.path)),
        "test_from": city.evaluation.test_from,
        "autoencoder": city.models.embeddings.autoencoder,
        "detector": images.detector,
        "image_encoder": images.encoder,
    }
    has |= {name for name, value in switches.items() if value}
    return Lineage(step for step, needs in ASSETS.items() if any({*one.split()} <= has for one in needs.split("|")))
