"""What `dagster dev` and `arterial ui` load: the city that `ARTERIAL_CITY` names, or else the demo city."""

import os

import dagster as dg

from arterial.city.settings import load_city
from arterial.demo import DEFAULT_FOLDER, write_demo
from pipelines import cluster
from pipelines.automation import automation
from pipelines.home import CITY_VARIABLE
from pipelines.jobs import asset_definitions


@dg.definitions
def defs() -> dg.Definitions:
    city = load_city(os.environ.get(CITY_VARIABLE) or write_demo(DEFAULT_FOLDER))
    assets = asset_definitions(city, cluster.executor(city)) if city.cluster else asset_definitions(city)
    return dg.Definitions.merge(assets, automation(city))
