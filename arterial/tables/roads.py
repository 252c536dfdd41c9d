"""The road network."""

from arterial.tables.columns import LAT, LINK_ID, LON, ROAD_NAME
from arterial.tables.declaration import Column, Table

LINKS = Table(
    "links",
    "Every road from one junction to the next, once for each direction that may be driven. "
    "With no road map, every detector site, which may be a point or have no place.",
    (
        LINK_ID.meaning(
            "The file's own id, or `<way>-<piece>` from OSM. `:r` marks the direction against the drawing."
        ),
        Column("from_node", "VARCHAR", "The junction at which the link starts."),
        Column("to_node", "VARCHAR", "The junction at which it ends."),
        Column("length_m", "DOUBLE", "Its length.", required=False),
        Column("road_class", "VARCHAR", "OSM's `highway` value, or the layer's own class.", required=False),
        Column("speed_limit_kmh", "DOUBLE", "The limit that the map states.", required=False),
        Column("lanes", "INTEGER", "Lanes in this direction.", required=False),
        ROAD_NAME,
        Column("access", "VARCHAR", "`public`, `destination` (no through traffic) or `taxi` (closed to other cars)."),
        Column("is_bridge", "BOOLEAN", "Whether the map says that it is a bridge or viaduct."),
        Column("geometry", "GEOMETRY", "The centre line in WGS84, in the direction of travel.", required=False),
    ),
    key=("link_id",),
)

BANNED_TURNS = Table(
    "banned_turns",
    "Sequences of links that may not be driven: turn restrictions and barriers.",
    (Column("link_ids", "VARCHAR[]", "Two links for a turn at one junction, or more for one by way of other links."),),
    key=("link_ids",),
)

NETWORK_FAULTS = Table(
    "network_faults",
    "The map's health: places that a route cannot reach or leave.",
    (
        Column("kind", "VARCHAR", "`island`, `no_way_out`, `no_way_in`, `dead_end` or `duplicate`."),
        LINK_ID.meaning("The longest link concerned."),
        ROAD_NAME,
        Column("link_count", "INTEGER", "The links concerned."),
        Column("length_m", "DOUBLE", "Their length together."),
        LON,
        LAT,
    ),
    key=("kind", "link_id"),
)

TURNS = Table(
    "turns",
    "Every way through a junction of three roads or more, banned or not.",
    (
        Column("node", "VARCHAR", "The junction, as in `links`."),
        LINK_ID.named("from_link_id", "The link into it."),
        LINK_ID.named("to_link_id", "The link out of it."),
        Column("movement", "VARCHAR", "`left`, `straight` (within 35 degrees), `right` or `u_turn`."),
    ),
    key=("from_link_id", "to_link_id"),
)

LINK_NEIGHBOURS = Table(
    "link_neighbours",
    "The graph of a city that has detectors and no road map.",
    (
        LINK_ID,
        LINK_ID.named("neighbour_id", "A link that follows it, or lies near it."),
        Column("weight", "DOUBLE", "The adjacency file's; 1 for shared end points; or falling with distance."),
        Column("method", "VARCHAR", "`adjacency`, `end_points` or `positions`."),
    ),
    key=("link_id", "neighbour_id"),
)
