"""A city's assets and resources, and a job for each phase of them."""

import warnings

import dagster as dg

from arterial.city.settings import City
from assets.execution import define_assets
from resources.city import CityResource
from resources.models import ModelStoreResource
from resources.validator import ValidatorResource
from resources.warehouse import WarehouseResource

_DESCRIPTIONS = {
    "sources": "Read the road map, and every new or changed file.",
    "months": "Clean and count a range of months, of the sources that have few rows a day.",
    "days": (
        "Clean, match and count a range of days. Files and neighbouring days that it needs are brought up to date too."
    ),
    "models": "Train what is due to be trained.",
    "estimates": "Repair a range of days, and work out their features.",
    "results": "Make what depends on many days, and write the report.",
}


def asset_definitions(city: City, executor: dg.ExecutorDefinition = dg.in_process_executor) -> dg.Definitions:
    warnings.filterwarnings("ignore", category=dg.PreviewWarning)  # checks by day
    assets = define_assets(city)
    return dg.Definitions(
        assets=assets,
        jobs=[dg.define_asset_job(f"build_{a.op.name}", [a], description=_DESCRIPTIONS[a.op.name]) for a in assets],
        resources={
            "city": CityResource(folder=str(city.folder), cutoff=city.cutoff),
            "warehouse": WarehouseResource(),
            "validator": ValidatorResource(),
            "models": ModelStoreResource(),
        },
        executor=executor,
    )
