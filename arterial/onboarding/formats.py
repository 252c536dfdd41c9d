"""Telling the files that are not plain tables: maps, rasters, timetables, live feeds and pictures."""

import zipfile
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath

import pyarrow.parquet as pq

from arterial.city.entries import Files, Raster
from arterial.city.options import column_key
from arterial.errors import ArterialError, SettingsError
from arterial.onboarding.drafts import Draft
from arterial.sources import gbfs, gtfs_realtime
from arterial.sources.camera_images import IMAGES, name_facts
from arterial.sources.land_classes import CLASS_COLUMNS
from arterial.sources.reading.formats import read_tables
from arterial.sources.reading.members import DAMAGE, ending, members

_MAPS = (".shp", ".gpkg", ".geojson", ".fgb", ".geoparquet")
_HEAD_BYTES = 20_000_000


def draft_format(path: Path) -> Draft | None:
    """None for what may be a table, or cannot be told."""
    with suppress(*DAMAGE, ArterialError, RuntimeError, ValueError, StopIteration):
        if path.name.lower() == "stop_times.txt" or (
            path.suffix.lower() == ".zip"
            and any(PurePosixPath(name).name == "stop_times.txt" for name in zipfile.ZipFile(path).namelist())
        ):
            return Draft("gtfs", timezone=_agency_zone(path.with_name("agency.txt") if path.suffix == ".txt" else path))
        if path.suffix.lower() in (".tif", ".tiff"):
            return _raster(path)
        if path.suffix.lower() in _MAPS or (
            path.suffix.lower() == ".parquet" and b"geo" in (pq.read_schema(path).metadata or {})
        ):
            return _layer(path)
        with closing(members(path)) as inside:
            member, stream = next(inside)
            kind = ending(member or path.name)
            if kind in IMAGES:
                return Draft("camera_images", ids={name_facts(f"{path}/{member}" if member else str(path))[0]})
            head = stream.read(100)
            if b"OSMHeader" in head or kind == ".osm":
                return _osm(path)
            if kind == ".json" and {"stations", "bikes", "vehicles", "feeds"} & set(
                gbfs.read_document(head + stream.read(_HEAD_BYTES))[1]
            ):
                return Draft("gbfs")
            if head[:1] == b"\n" and head[2:3] == b"\n" and gtfs_realtime.read_message(head + stream.read(_HEAD_BYTES)):
                return Draft("gtfs_realtime")
    return None


def _agency_zone(path: Path) -> str | None:
    with suppress(*DAMAGE, ArterialError, KeyError):
        for member, stream in members(path):
            if (member or path.name).endswith("agency.txt"):
                for _, blocks in read_tables(stream, "agency.txt", Files(path=""), ["agency_timezone"]):
                    return next(
                        (str(block.cells["agency_timezone"][0]).strip() for block in blocks if len(block.cells)), None
                    )
    return None


def _osm(path: Path) -> Draft | None:
    import osmium

    for node in osmium.FileProcessor(path, osmium.osm.NODE):
        return Draft("roads", place=(node.lon, node.lat), has_places=True)
    return None


def _raster(path: Path) -> Draft:
    import rasterio

    from arterial.sources.rasters import Scene

    with rasterio.open(path, driver="GTiff") as data:
        try:
            west, south, east, north = Scene(data, Raster(path=""), path.name).box
        except SettingsError:
            return Draft(
                "rasters",
                questions=[
                    (
                        f"say which of its {data.count} bands is which.",
                        "bands = { green = 2, red = 3, nir = 4, swir = 5 }",
                    )
                ],
            )
    return Draft("rasters", place=((west + east) / 2, (south + north) / 2))


def _layer(path: Path) -> Draft | None:
    """A layer of points is a table."""
    import geopandas as gpd

    layer = gpd.read_parquet(path) if "parquet" in path.suffix.lower() else gpd.read_file(path, layer=0, rows=200)
    if not isinstance(layer, gpd.GeoDataFrame):
        return None
    kinds, names = " ".join(layer.geom_type.dropna()), {column_key(str(name)): name for name in layer.columns}
    west, south, east, north = (layer.to_crs(4326) if layer.crs else layer).total_bounds
    draft = Draft(
        "roads", has_places=True, place=((west + east) / 2, (south + north) / 2) if abs(north) <= 90 else None
    )
    if not draft.place:
        draft.questions.append(("it does not say which coordinate system it is in.", 'crs = "EPSG:3857"'))
    if "Line" in kinds:
        if not names.keys() & {"oneway", "one_way"}:
            draft.questions.append(
                (
                    "say whether each line is one direction of travel, or may be driven both ways.",
                    'direction = "as_drawn"\ndirection = "both"',
                )
            )
        return draft
    if "Polygon" not in kinds:
        return None
    draft.source = "land_use" if names.keys() & {*CLASS_COLUMNS, "population", "jobs"} else "districts"
    if draft.source == "districts" and "name" not in names:
        draft.options["name_column"] = next((str(name) for name in layer.select_dtypes("str").columns), "name")
    return draft
