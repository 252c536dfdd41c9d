"""The user's districts, and the links in each."""

from collections.abc import Iterator

import numpy as np
import shapely

from arterial.arrays import Array
from arterial.city.options import column_key
from arterial.city.settings import City
from arterial.errors import InputError, SettingsError
from arterial.network.datum import to_wgs84
from arterial.network.layers import load_layer
from arterial.network.model import Network


def read_districts(city: City, network: Network) -> Iterator[tuple[str, Array, shapely.Geometry]]:
    """Features of one name are one district. Districts may overlap."""
    if not (options := city.districts):
        return
    try:
        layer = load_layer(city.locate(options.path), options, "Polygon", options.encoding)
    except (InputError, SettingsError) as error:
        raise SettingsError(f"[districts] {options.path}: {error}") from error
    names = {column_key(str(name)): name for name in layer.columns}
    if column_key(options.name_column) not in names:
        raise SettingsError(
            f"[districts] {options.path}: set `name_column` to one of {', '.join(map(str, layer.columns))}."
        )
    middles = shapely.STRtree(network.middles)
    found = False
    for name, shapes in layer.geometry.groupby(
        layer[names[column_key(options.name_column)]].convert_dtypes().astype("str").fillna("unnamed")
    ):
        shape = shapely.union_all(shapely.make_valid(shapely.force_2d(shapes.to_numpy())))
        shape = shapely.transform(shape, lambda x, y: to_wgs84(x, y, options.datum or "wgs84"), interleaved=False)
        members = np.sort(middles.query(shape, "intersects"))
        found |= len(members) > 0
        yield str(name), members, shape
    if not found:
        raise SettingsError(
            f"[districts] {options.path}: no road lies in any of them. They must be areas; check `crs`."
        )
