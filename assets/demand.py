"""Boardings on every mode: as counted, as forecast, and whether the modes help each other."""

from arterial.city.settings import City
from arterial.lake.models import ModelStore
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Lake, Stored
from arterial.tables.demand import COUNTED, DEMAND_FORECASTS, DEMAND_LADDER
from arterial.tables.features import MEASURES
from arterial.tables.models import EVALUATION_ERRORS, EVALUATIONS, MODELS, SOURCE_WORTH, model_parts
from assets.declare import asset
from assets.features import BOARDINGS, Store, of_boardings

_PARTS = model_parts("demand_model", "The champion at forecasting boardings, and the record of its versions.")
_READS = {"gathers": {"store": BOARDINGS}, "spares": tuple(MEASURES), "layer": "models"}
_LEARNS = _READS | {"learns_from": COUNTED, "outlasts": BOARDINGS}


def _of_training(city: City, *unused: str) -> object:
    return of_boardings(city), city.evaluation, len(city.ridership), city.models.demand.model_dump(exclude={*unused})


@asset(
    _PARTS,
    also=[MODELS, EVALUATIONS, EVALUATION_ERRORS, SOURCE_WORTH, DEMAND_FORECASTS],
    remembers=True,
    settings=lambda city: _of_training(city, "ladder_seeds", "ladder_steps"),
    **_LEARNS,
)
def demand_model(store: Store, previous: Stored | None, city: City, lake: Lake, models: ModelStore, sql: Sql) -> Made:
    from arterial.demand.training import train_demand
    from arterial.evaluation.training import versions_so_far
    from arterial.features.boardings import Boardings

    versions = versions_so_far(previous, lake, models)
    return train_demand(_PARTS, versions, Boardings(city, store, sql), city.models.demand, models)


@asset(DEMAND_FORECASTS, **_READS)
def demand_forecasts(store: Store, demand_model: Stored, city: City, models: ModelStore, sql: Sql) -> Made:
    from arterial.demand.issuing import current_rows
    from arterial.features.boardings import Boardings

    return ((DEMAND_FORECASTS, rows) for rows in current_rows(models.load(demand_model), Boardings(city, store, sql)))


@asset(DEMAND_LADDER, settings=lambda city: _of_training(city, "candidates", "max_steps", "max_trees"), **_LEARNS)
def demand_ladder(store: Store, city: City, sql: Sql) -> Made:
    from arterial.demand.training import ladder_rows
    from arterial.features.boardings import Boardings

    boardings, options = Boardings(city, store, sql), city.models.demand
    if options.ladder_seeds and boardings.stations["mode"].nunique() > 1 and (panel := boardings.to_learn_from()):
        yield from ((DEMAND_LADDER, rows) for rows in ladder_rows(panel, boardings.test_from, options))
