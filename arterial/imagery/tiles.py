"""Squares of imagery around the roads, as vectors."""

import warnings
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from PIL import Image

from arterial.arrays import Array, as_lists
from arterial.city.settings import City
from arterial.imagery.encoding import embed_images
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.network.model import Network
from arterial.pretrained import Pretrained
from arterial.progress import with_progress
from arterial.sources.rasters import Scene, used_scenes
from arterial.tables.observations import TILE_EMBEDDINGS
from arterial.threads import stop_if_asked

_PIXELS, _MIN_SIDE_M, _AT_ONCE, _WHITE = 32, 400, 16, 0.45
_COLOURS = ("nir", "red", "green")  # the usual false colours, in which plants are red


def tile_rows(raster_scenes: Stored, roads: Network, city: City, encoder: Pretrained) -> Made:
    """A square is 32 pixels of the finest scene across, and at least 400 m. One that is half void is left out."""
    with ExitStack() as stack:
        if not (scenes := [one for one in used_scenes(raster_scenes, city, stack) if one.kind == "imagery"]):
            return
        side_m = round(max(_PIXELS * min(scene.pixel_m for scene in scenes), _MIN_SIDE_M))
        middles = shapely.get_coordinates(roads.projection.project(roads.middles))
        corners, tile = np.unique(middles // side_m * side_m, axis=0, return_inverse=True)
        link_ids, steps = (
            pd.Series(roads.link_ids).groupby(tile).agg(list),
            (np.arange(_PIXELS) + 0.5) * side_m / _PIXELS,
        )
        east, north = (one.ravel() for one in np.meshgrid(steps, steps[::-1]))
        for start in with_progress(range(0, len(corners), _AT_ONCE), "Looking at tiles"):
            stop_if_asked()
            pictures = {
                number: picture
                for number, (x, y) in enumerate(corners[start : start + _AT_ONCE], start)
                if (picture := _picture(scenes, *roads.projection.to_degrees(x + east, y + north)))
            }
            if pictures:
                vectors = as_lists(embed_images([*pictures.values()], encoder))
                columns = [*pictures], link_ids[[*pictures]].to_list(), [side_m] * len(pictures), vectors
                yield TILE_EMBEDDINGS, pa.table(list(columns), TILE_EMBEDDINGS.schema.names)


def _picture(scenes: list[Scene], lon: Array, lat: Array) -> Image.Image | None:
    """Of several scenes, the median. A colour that a scene lacks is its near infrared."""
    seen = [dict(zip(scene.bands, scene.at(lon, lat), strict=True)) for scene in scenes]
    with warnings.catch_warnings(action="ignore"):  # of pixels that no scene shows
        pixels = np.nanmedian([[bands.get(name, bands["nir"]) for name in _COLOURS] for bands in seen], axis=0).T
    if np.isnan(pixels).mean() > 0.5:
        return None
    bright = np.sqrt(np.clip(np.where(np.isnan(pixels), np.nanmean(pixels, axis=0), pixels) / _WHITE, 0, 1))
    return Image.fromarray((255 * bright).astype(np.uint8).reshape(_PIXELS, _PIXELS, 3))
