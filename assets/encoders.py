"""An encoder for each kind of data, and what is read from each."""

from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING, Any

from arterial.city.settings import City
from arterial.lake.models import ModelStore
from arterial.lake.sql import Sql
from arterial.lake.steps import Compute, Made, Step
from arterial.lake.store import Stored
from arterial.tables import embeddings as tables
from arterial.tables.declaration import Table
from arterial.tables.models import EVALUATIONS, MODELS
from assets.declare import asset, daily_asset, learned_asset
from assets.features import Store, of_history

if TYPE_CHECKING:
    from arterial.embeddings.uses import Uses

_MAP, _TRAFFIC = ("links", "banned_turns"), ("observed_speeds", "trips", "link_traversals")
_VECTORS = ("road_encoder", "node2vec_embeddings", "graph_embeddings")


def on_history(*made: Table, reads: tuple[str, ...] = _VECTORS, **options: Any) -> Callable[[Compute], Step]:
    def settings(city: City) -> object:
        return of_history(city), city.speeds.min_quality, city.models.embeddings.model_dump(exclude={"autoencoder"})

    gathers = {"store": (*_MAP, *_TRAFFIC, *reads)}
    return learned_asset(*made, gathers=gathers, outlasts=_TRAFFIC, settings=settings, **options)


def _uses(store: Store, city: City, sql: Sql, models: ModelStore) -> Uses:
    from arterial.embeddings.uses import Uses

    return Uses(city, store, sql, models)


@on_history(
    tables.ROAD_ENCODER,
    tables.LINK_EMBEDDINGS,
    reads=(),
    also=[tables.NODE2VEC_EMBEDDINGS, MODELS, EVALUATIONS],
    remembers=True,
)
def road_encoder(store: Store, previous: Stored | None, city: City, sql: Sql, models: ModelStore) -> Made:
    from arterial.embeddings.encoding import train_encoder
    from arterial.embeddings.history import History

    return train_encoder(History(city, store, sql), previous, models)


@asset(
    tables.GRAPH_EMBEDDINGS,
    also=[tables.MISSING_CONNECTIONS, EVALUATIONS],
    gathers={"store": _MAP},
    settings=lambda city: city.models.embeddings,
)
def graph_embeddings(store: Store, city: City, sql: Sql) -> Made:
    from arterial.embeddings.autoencoder import autoencoder_rows
    from arterial.embeddings.history import History
    from arterial.embeddings.roads import Roads

    return autoencoder_rows(history := History(city, store, sql), Roads(history.network))


@daily_asset(tables.ROUTE_EMBEDDINGS, also=[tables.SIMILAR_ROUTES])
def route_embeddings(
    road_encoder: Stored, links: Stored, trips: Stored, link_traversals: Stored, day: date, models: ModelStore
) -> Made:
    from arterial.embeddings.encoding import route_rows

    return route_rows(models, road_encoder, links, trips, link_traversals, day)


@on_history(tables.SUGGESTED_ROAD_CLASSES, also=[EVALUATIONS])
def suggested_road_classes(store: Store, city: City, sql: Sql, models: ModelStore) -> Made:
    from arterial.embeddings.road_classes import road_class_rows

    return road_class_rows(_uses(store, city, sql, models))


@on_history(tables.INFERRED_SPEEDS, also=[EVALUATIONS], version=2)
def inferred_speeds(store: Store, city: City, sql: Sql, models: ModelStore) -> Made:
    from arterial.embeddings.unseen_speeds import unseen_speed_rows

    return unseen_speed_rows(_uses(store, city, sql, models))


@on_history(tables.TRAVEL_TIME_MODEL, also=[MODELS, EVALUATIONS], remembers=True)
def travel_time_model(store: Store, previous: Stored | None, city: City, sql: Sql, models: ModelStore) -> Made:
    from arterial.embeddings.travel_training import train_travel_times

    return train_travel_times(_uses(store, city, sql, models), previous, models)


@on_history(also=[EVALUATIONS])
def route_search_scores(store: Store, city: City, sql: Sql, models: ModelStore) -> Made:
    """How often `similar_routes` finds a route again from a version of it that takes a detour."""
    from arterial.embeddings.search import search_rows

    return search_rows(_uses(store, city, sql, models))


@asset(
    tables.USER_EMBEDDINGS,
    also=[EVALUATIONS],
    learns_from=["app_trips"],
    outlasts=["app_trips"],
    settings=lambda city: (city.models.history_days, city.evaluation, city.calendar),
)
def user_embeddings(app_trips: Stored, city: City, sql: Sql) -> Made:
    from arterial.embeddings.people import user_rows

    return user_rows(app_trips, city, sql)
