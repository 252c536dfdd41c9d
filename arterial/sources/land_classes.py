"""What land-use files hold, and which of Arterial's classes the usual names for a use belong to."""

import pyarrow as pa

from arterial.city.entries import LandUse
from arterial.city.options import column_key
from arterial.sources.declaration import Cells, Source
from arterial.sources.reading import values
from arterial.tables.columns import LAT, LON
from arterial.tables.declaration import Column, label
from arterial.tables.ground import AMOUNTS, LAND_CLASS

OSM_KEYS = ("landuse", "leisure", "natural", "amenity", "aeroway")
CLASS_COLUMNS = (
    "land_class",
    "land_use",
    "landuse",
    "fclass",
    "class",
    "use",
    "type",
    "用地类型",
    "用地性质",
    "地类名称",
)
_NAMES = {
    "residential": "housing 居住 居住用地 住宅 住宅用地 城镇住宅用地",
    "commercial": "retail office mixed_use marketplace 商业 商业用地 商服用地 商业服务业设施用地",
    "industrial": "industry quarry landfill depot port construction brownfield 工业 工业用地 物流仓储用地 仓储用地",
    "institutional": (
        "education school university college kindergarten hospital religious military civic 公共管理与公共服务用地 "
        "教育用地"
    ),
    "transport": "railway highway garages parking bus_station aerodrome 交通 交通用地 交通运输用地 道路与交通设施用地",
    "green": (
        "grass forest wood park garden meadow scrub heath grassland wetland recreation_ground village_green "
        "cemetery allotments pitch playground golf_course nature_reserve flowerbed greenfield open_space 绿地 "
        "公园 林地 草地 公园绿地 绿地与广场用地"
    ),
    "farmland": (
        "farmyard orchard vineyard agriculture agricultural plant_nursery greenhouse_horticulture 耕地 农田 园地"
    ),
    "water": "reservoir basin 水域 水体 河流水面",
}
_CLASSES = {name: kind for kind, names in _NAMES.items() for name in (kind, *names.split())}


def land_class(name: str) -> str:
    return _CLASSES.get(column_key(name), "other")


def osm_class(tag: str) -> str | None:
    """Any `landuse` is one. Most values of the other keys are things that stand on the land."""
    key, _, value = tag.partition("=")
    return land_class(value) if key == "landuse" else _CLASSES.get(value)


def _classed(cells: Cells, options: LandUse) -> Cells:
    if "land_class" not in cells:
        return cells
    meanings = {column_key(name): meaning for name, meaning in options.classes.items()}

    def convert(names: pa.Array) -> pa.Array:
        return pa.array(
            [name and meanings.get(column_key(name), land_class(name)) for name in names.to_pylist()], pa.string()
        )

    return cells | {"land_class": values.on_distinct(values.text(cells["land_class"]), convert)}


GRID_FILES = Source(
    "land_use",
    (label("cell_id", ""), LON, LAT, LAND_CLASS, *AMOUNTS),
    series=(),
    parts=("cell_id", "lon", "lat"),
    measures=("land_class", *(column.name for column in AMOUNTS)),
    clean_name="land_use_cells",
    period=None,
    refine=_classed,
)

AREA_FILES = Source(
    "land_use",
    (Column("outline", "BLOB", "", required=False), Column("given_class", "VARCHAR", ""), LAND_CLASS),
    series=(),
    parts=("outline",),
    clean_name="land_use_areas",
    period=None,
)
