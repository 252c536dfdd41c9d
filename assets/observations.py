"""What is read from texts and pictures."""

from collections.abc import Callable
from functools import partial

from arterial.city.entries import Files
from arterial.city.settings import City
from arterial.lake.models import ModelStore
from arterial.lake.sql import Sql
from arterial.lake.steps import Compute, Made, Step
from arterial.lake.store import Lake, Stored
from arterial.quality.validator import Validator
from arterial.sources.index import whole_state
from arterial.sources.pretrained import model_state, named_model
from arterial.sources.text_labels import LabelCleaner, labelled_texts, read_labels
from arterial.sources.untimed import WholeReader
from arterial.tables import observations as tables
from arterial.tables.declaration import Table
from arterial.tables.models import EVALUATIONS, MODELS
from assets.clean import WHOLE_ACCOUNTS, read_whole
from assets.declare import asset, daily_asset, monthly_asset

_encoders = partial(asset, layer="encoders")


@asset(LabelCleaner.table, also=WHOLE_ACCOUNTS, layer="clean", **read_whole("text_labels"))
def text_labels(city: City, lake: Lake, sql: Sql, validator: Validator) -> Made:
    return read_labels(WholeReader(city, lake, sql, validator))


@_encoders(
    tables.TEXT_MODEL,
    also=[MODELS, EVALUATIONS],
    remembers=True,
    files=lambda city, _: model_state(city, "text", "encoder"),
)
def text_model(
    text_labels: Stored,
    previous: Stored | None,
    city: City,
    lake: Lake,
    sql: Sql,
    validator: Validator,
    models: ModelStore,
) -> Made:
    from arterial.incidents.training import train_on_labels

    return train_on_labels(labelled_texts(text_labels, WholeReader(city, lake, sql, validator)), previous, city, models)


@monthly_asset(tables.TEXT_READINGS, also=[tables.INCIDENTS], spares=["text_model"], layer="encoders")
def text_readings(texts: Stored, text_model: Stored | None, city: City, models: ModelStore) -> Made:
    from arterial.incidents.reading import text_readings

    return text_readings(texts, text_model, city, models)


def _of_frames(table: Table, key: str, **options: object) -> Callable[[Compute], Step]:
    return daily_asset(
        table, layer="encoders", remembers=True, files=lambda city, _: model_state(city, "images", key), **options
    )


@_of_frames(tables.FRAME_COUNTS, "detector", settings=lambda city: city.models.images.min_score)
def frame_counts(camera_frames: Stored, previous: Stored | None, city: City) -> Made:
    from arterial.imagery.detecting import detect
    from arterial.imagery.frames import frame_rows

    detector, least = named_model(city, "images", "detector"), city.models.images.min_score
    assert detector
    model = f"{model_state(city, 'images', 'detector')} at {least:g}"
    return frame_rows(
        tables.FRAME_COUNTS, camera_frames, previous, model, city, lambda image: detect(image, detector, least).counts()
    )


@_of_frames(tables.FRAME_EMBEDDINGS, "encoder")
def frame_embeddings(camera_frames: Stored, previous: Stored | None, city: City) -> Made:
    from arterial.imagery.encoding import embed_images
    from arterial.imagery.frames import frame_rows

    encoder = named_model(city, "images", "encoder")
    assert encoder
    return frame_rows(
        tables.FRAME_EMBEDDINGS,
        camera_frames,
        previous,
        model_state(city, "images", "encoder"),
        city,
        lambda image: {"embedding": embed_images([image], encoder)[0]},
    )


@_encoders(
    tables.TILE_EMBEDDINGS,
    settings=lambda city: city.rasters,
    files=lambda city, _: (
        whole_state(city, [Files(path=entry.path) for entry in city.rasters]),
        model_state(city, "images", "encoder"),
    ),
)
def tile_embeddings(raster_scenes: Stored, links: Stored, banned_turns: Stored, city: City) -> Made:
    from arterial.imagery.tiles import tile_rows
    from arterial.network.stored import stored_network

    encoder = named_model(city, "images", "encoder")
    assert encoder
    return tile_rows(raster_scenes, stored_network(links, banned_turns), city, encoder)
