"""Trained models, and what they estimate. A model stays as it is between trainings; estimates follow the data."""

from collections.abc import Callable, Sequence
from datetime import date

from arterial.city.settings import City
from arterial.lake.models import ModelStore
from arterial.lake.sql import Sql
from arterial.lake.steps import Compute, Made, Step
from arterial.lake.store import Lake, Stored
from arterial.tables.declaration import Table
from arterial.tables.embeddings import LINK_TYPE_PATTERNS, LINK_TYPES
from arterial.tables.estimates import LINK_PROFILES, LINK_SPEEDS, SPEED_FORECASTS, SPEEDS_AT
from arterial.tables.models import OF_EVERY_TASK, model_parts
from assets.declare import asset, daily_asset, learned_asset
from assets.features import FEEDS, SPEEDS, Store, of_history

_PARTS = {
    "repair": model_parts("repair_model", "The champion at filling gaps, and the record of its versions."),
    "forecast": model_parts("forecast_model", "The champion at forecasting speeds, and the record of its versions."),
}
_FEEDS = (*FEEDS, "text_readings", "frame_counts", "frame_embeddings", "image_cameras")


def _model_asset(name: str, *inputs: str, also: Sequence[Table] = ()) -> Callable[[Compute], Step]:
    frozen = (*SPEEDS, "link_attributes", "link_graphs", *inputs)
    return learned_asset(
        _PARTS[name],
        also=[*OF_EVERY_TASK, *also],
        gathers={"store": (*frozen, "monitored_links")},
        outlasts=frozen,
        spares=inputs,
        remembers=True,
        settings=lambda city: (of_history(city), getattr(city.models, name)),
    )


@_model_asset("repair")
def repair_model(store: Store, previous: Stored | None, city: City, lake: Lake, models: ModelStore) -> Made:
    from arterial.evaluation.training import train_on_speeds
    from arterial.repair.task import Repairing

    return train_on_speeds(Repairing(), _PARTS["repair"], store, previous, city, lake, models)


@_model_asset("forecast", *_FEEDS, "link_embeddings", "tile_embeddings", also=[SPEED_FORECASTS])
def forecast_model(store: Store, previous: Stored | None, city: City, lake: Lake, models: ModelStore) -> Made:
    from arterial.evaluation.training import train_on_speeds
    from arterial.forecast.issuing import backtests
    from arterial.forecast.task import Forecasting

    return train_on_speeds(Forecasting(), _PARTS["forecast"], store, previous, city, lake, models, backtests)


@daily_asset(
    LINK_SPEEDS,
    gathers={"store": SPEEDS},
    outlasts=("repair_model", "source_weights"),
    reach={"observed_speeds": (-1, 0, 1)},
)
def link_speeds(store: Store, repair_model: Stored, city: City, day: date, models: ModelStore) -> Made:
    from arterial.features.speeds import Speeds
    from arterial.repair.filling import repaired_rows

    return ((LINK_SPEEDS, rows) for rows in repaired_rows(models.load(repair_model), Speeds(city, store), day))


@asset(SPEED_FORECASTS, gathers={"store": (*SPEEDS, *_FEEDS)}, spares=_FEEDS)
def speed_forecasts(store: Store, forecast_model: Stored, city: City, models: ModelStore) -> Made:
    from arterial.features.speeds import Speeds
    from arterial.forecast.issuing import live_rows

    return ((SPEED_FORECASTS, rows) for rows in live_rows(models.load(forecast_model), Speeds(city, store)))


@daily_asset(
    also=[SPEED_FORECASTS],
    gathers={"store": (*SPEEDS, *_FEEDS)},
    spares=_FEEDS,
    reach={"observed_speeds": (-1, 0, 1), **dict.fromkeys(_FEEDS, (-1, 0))},
)
def later_backtests(store: Store, forecast_model: Stored, city: City, day: date, models: ModelStore) -> Made:
    """Forecasts from the origins after `test_from` that have arrived since the last training."""
    from arterial.features.speeds import Speeds
    from arterial.forecast.issuing import later_backtests

    return ((SPEED_FORECASTS, rows) for rows in later_backtests(models.load(forecast_model), Speeds(city, store), day))


@learned_asset(LINK_PROFILES, also=[SPEEDS_AT], after=["link_speeds", "calendar_days"], settings=of_history)
def link_profiles(observed_speeds: Stored, links: Stored, inferred_speeds: Stored | None, city: City, sql: Sql) -> Made:
    from arterial.features.periods import learning_days
    from arterial.features.weekly import Weekly
    from arterial.repair.weekly import profile_rows

    weekly, days = Weekly(observed_speeds, links, city, sql), learning_days(observed_speeds, city)
    return ((LINK_PROFILES, rows) for rows in profile_rows(weekly, days, inferred_speeds))


@asset(LINK_TYPES, also=[LINK_TYPE_PATTERNS], settings=lambda city: city.models.link_types)
def link_types(link_profiles: Stored, city: City, sql: Sql) -> Made:
    from arterial.embeddings.link_types import link_type_rows

    return link_type_rows(link_profiles, city.models.link_types.methods, sql)
