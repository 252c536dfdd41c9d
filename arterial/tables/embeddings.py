"""Vectors for links, routes and people, and what is inferred from them."""

from arterial.tables.columns import DAY, HOUR, LAT, LINK_ID, LON, TRIP_ID
from arterial.tables.declaration import Column, Table
from arterial.tables.features import DAY_TYPE, rounded
from arterial.tables.models import MODEL_ID, model_parts

EMBEDDING = Column("embedding", "FLOAT[]", "Its vector. Those of different trainings cannot be compared.")

ROAD_ENCODER = model_parts("road_encoder", "Toast's weights, and the record of its versions.")
TRAVEL_TIME_MODEL = model_parts("travel_time_model", "The champion at routes' travel times, and its versions.")

LINK_EMBEDDINGS = Table(
    "link_embeddings",
    "A vector for every link, by Toast. Links that lie on the same routes, or are alike, have vectors that are alike.",
    (LINK_ID, EMBEDDING, MODEL_ID),
    key=("link_id",),
)

NODE2VEC_EMBEDDINGS = Table(
    "node2vec_embeddings", "The baseline's vectors.", (LINK_ID, EMBEDDING), key=("link_id",), is_internal=True
)

ROUTE_EMBEDDINGS = Table(
    "route_embeddings",
    "A vector of length 1 for every trip with a route. It says where the trip went, and not when or how fast.",
    (TRIP_ID, EMBEDDING, MODEL_ID, DAY),
    key=("trip_id",),
)

SIMILAR_ROUTES = Table(
    "similar_routes",
    "The trips whose routes are most like that of a trip, best first.",
    (TRIP_ID, Column("similarity", "DOUBLE", "The cosine of the two vectors: 1 for the same route."), DAY),
    parameters="trip, count := 10",
    query="""
        SELECT other.trip_id, round(list_inner_product(other.embedding, own.embedding)::DOUBLE, 4) AS similarity,
            other.day
        FROM route_embeddings AS other, (FROM route_embeddings WHERE trip_id = trip) AS own
        WHERE other.model_id = own.model_id AND other.trip_id <> own.trip_id
        ORDER BY similarity DESC, other.trip_id LIMIT count
    """,
)

SUGGESTED_ROAD_CLASSES = Table(
    "suggested_road_classes",
    "A likely class for each link that has none, or only `road`, from those that have one. `links` stays as it is.",
    (
        LINK_ID,
        Column("road_class", "VARCHAR", "The likeliest of the map's own classes."),
        Column("probability", "DOUBLE", "How likely it is."),
        Column("model", "VARCHAR", "What suggested it, as in `evaluations`."),
    ),
    key=("link_id",),
)

INFERRED_SPEEDS = Table(
    "inferred_speeds",
    "A usual speed for each link that was never observed. `link_profiles` spreads it over the week.",
    (
        LINK_ID,
        rounded("speed_kmh", "The geometric mean that its observed speeds would have.", required=True),
        rounded("low_kmh", "That is under this one time in ten.", required=True),
        rounded("high_kmh", "It is over this one time in ten.", required=True),
        Column("model", "VARCHAR", "What inferred it, as in `evaluations`."),
    ),
    key=("link_id",),
)

GRAPH_EMBEDDINGS = Table(
    "graph_embeddings",
    "A vector for every link, by the variational graph autoencoder: those of its two junctions, end to end.",
    (LINK_ID, EMBEDDING),
    key=("link_id",),
)

MISSING_CONNECTIONS = Table(
    "missing_connections",
    "Junctions that no road joins on the map, though the autoencoder would expect one. They are places to look at.",
    (
        Column("node", "VARCHAR", "One junction, as in `links`."),
        Column("other_node", "VARCHAR", "The other."),
        Column("score", "DOUBLE", "From 0.5 to 1. It ranks them, and is not the chance that a road is there."),
        Column("distance_m", "DOUBLE", "The straight line between them."),
        LON.meaning("The longitude of its middle."),
        LAT.meaning("The latitude of its middle."),
    ),
    key=("node", "other_node"),
)

USER_EMBEDDINGS = Table(
    "user_embeddings",
    "A vector of length 1 for each app user with three trips or searches: of when, how and where they travel.",
    (
        Column("user_id", "VARCHAR", "The user, as in `app_trips`.", is_personal=True),
        EMBEDDING,
        Column("trip_count", "INTEGER", "The trips and searches behind it."),
    ),
    key=("user_id",),
)

_METHOD = Column("method", "VARCHAR", "The clustering method.")
_TYPE = Column("link_type", "INTEGER", "From 1 for the method's commonest type.")

LINK_TYPES = Table(
    "link_types",
    "The links that are observed through the day, in groups whose speeds rise and fall alike.",
    (_METHOD, LINK_ID, _TYPE.meaning("As in `link_type_patterns`; NULL if it is like no group.").optional()),
    key=("method", "link_id"),
)

LINK_TYPE_PATTERNS = Table(
    "link_type_patterns",
    "The daily pattern of each of `link_types`.",
    (
        _METHOD,
        _TYPE,
        Column("description", "VARCHAR", "When on a workday it is slowest, and by how much."),
        Column("link_count", "INTEGER", "Its links."),
        DAY_TYPE,
        HOUR,
        Column("speed_share", "DOUBLE", "Its links' speed in that hour, as a share of their speed over the week."),
    ),
    key=("method", "link_type", "day_type", "hour"),
)
