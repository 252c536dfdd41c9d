"""What lies around the roads: land use, people, and what rasters show."""

from typing import Literal, get_args

from arterial.tables.columns import FILE, LAT, LINK_ID, LON, ROW_NUMBER
from arterial.tables.declaration import Column, Table, label, measure

LandClass = Literal[
    "residential", "commercial", "industrial", "institutional", "transport", "green", "farmland", "water", "other"
]
LAND_CLASSES: tuple[str, ...] = get_args(LandClass)
LAND_CLASS = label("land_class", "What the land is used for.", *LAND_CLASSES)
AMOUNTS = tuple(
    measure(name, f"{what}.", 0, 10_000_000)
    for name, what in {
        "population": "Residents",
        "jobs": "Jobs",
        "schools": "Schools",
        "healthcare": "Clinics and hospitals",
        "shops": "Shops",
    }.items()
)
NEAR_M = 500

LAND_USE_AREAS = Table(
    "land_use_areas",
    "Areas of one use, mended so that each is valid and none overlaps another: the smaller keeps what two share.",
    (
        LAND_CLASS,
        label("given_class", "Its class, as the file has it."),
        Column("area_m2", "DOUBLE", "Its size."),
        Column("was_invalid", "BOOLEAN", "Whether its outline had to be mended."),
        Column("overlap_m2", "DOUBLE", "What it gave up to smaller areas."),
        Column("geometry", "GEOMETRY", "Its outline."),
        FILE,
        ROW_NUMBER,
    ),
)

LAND_USE_CELLS = Table(
    "land_use_cells",
    "The cells of a grid of people and places.",
    (
        label("cell_id", "The file's id for it."),
        LON,
        LAT,
        LAND_CLASS,
        *AMOUNTS,
        label("link_id", "The nearest link, within 1 km."),
        FILE,
        ROW_NUMBER,
    ),
)

LINK_LAND_USE = Table(
    "link_land_use",
    f"The use of the land within 100 m of each link, and what lies within {NEAR_M} m of its middle.",
    (
        LINK_ID,
        *(
            measure(f"{name}_share", f"The share of the land that is {name}.", 0, 1)
            for name in (*LAND_CLASSES, "unmapped")
        ),
        *(
            column.meaning(f"{column.description[:-1]} in the cells that near, or else in the nearest within 1 km.")
            for column in AMOUNTS
        ),
    ),
    key=("link_id",),
)

RASTER_SCENES = Table(
    "raster_scenes",
    "Every raster that is used.",
    (
        FILE,
        Column("kind", "VARCHAR", "`imagery` or `elevation`."),
        Column("pixel_m", "DOUBLE", "The size of its pixels."),
        Column("valid_share", "DOUBLE", "Of its pixels on the map, the share that hold data."),
        measure("cloud_share", "Of those, the share that are bright in every band: cloud, snow or glare.", 0, 1),
        Column("geometry", "GEOMETRY", "Its box."),
    ),
    key=("file",),
)

LINK_TERRAIN = Table(
    "link_terrain",
    "What the rasters show within 100 m of each link: of several scenes, the median.",
    (
        LINK_ID,
        measure("vegetation_index", "NDVI: (nir - red) / (nir + red).", -1, 1),
        measure("water_index", "NDWI: (green - nir) / (green + nir).", -1, 1),
        measure("built_up_index", "NDBI: (swir - nir) / (swir + nir).", -1, 1),
        measure("elevation_m", "The ground's mean height.", -500, 9000),
        measure("slope_pct", "The ground's mean steepness.", 0, 1000),
        measure(
            "grade_pct",
            "The ground's rise in the link's direction, over 60 m at least. Not a bridge's or tunnel's own.",
            -1000,
            1000,
        ),
    ),
    key=("link_id",),
)
