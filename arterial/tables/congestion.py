"""What the travel-time index stands on. The index itself is in `questions`."""

from arterial.tables.columns import LINK_ID
from arterial.tables.declaration import Column, Table

AREA_KIND = Column("kind", "VARCHAR", "`city`, `district` or `corridor`.")
AREA = Column("area", "VARCHAR", "Its name.")
SAMPLES = Column("sample_count", "BIGINT", "The traversals behind it.")
LENGTH = Column("length_m", "DOUBLE", "The length of its links.")

AREAS = Table(
    "areas",
    "The city as a whole, and the districts and corridors of its settings.",
    (
        AREA_KIND,
        AREA,
        Column("link_count", "INTEGER", "Its links."),
        LENGTH,
        Column("geometry", "GEOMETRY", "A district's outline, a corridor's lines, or the map's box.", required=False),
    ),
    key=("kind", "area"),
)

AREA_LINKS = Table(
    "area_links",
    "The links of each area. A link is in a district if its middle is.",
    (AREA_KIND, AREA, LINK_ID),
    key=("kind", "area", "link_id"),
)

CONGESTION_GRADES = Table(
    "congestion_grades",
    "The grades of the travel-time index, from the settings.",
    (Column("grade", "VARCHAR", "Its name."), Column("from_index", "DOUBLE", "The lowest index that has it.")),
    key=("grade",),
)

FREE_FLOW_SPEEDS = Table(
    "free_flow_speeds",
    "The speed that the travel-time index measures each link against. A link with none is left out of the index.",
    (
        LINK_ID,
        Column("free_flow_kmh", "DOUBLE", "Its speed without congestion."),
        Column("method", "VARCHAR", "`night` (the mean at night), `percentile` (the 85th of its slots) or `limit`."),
        SAMPLES,
        Column("reference_from", "DATE", "The first day of the period that the speeds come from.", required=False),
        Column("reference_to", "DATE", "The last.", required=False),
    ),
    key=("link_id",),
)
