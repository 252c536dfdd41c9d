"""What is read from texts and pictures."""

from arterial.tables.columns import DAY, FILE, LINK_ID, ROW_NUMBER, TIME
from arterial.tables.declaration import Column, Table, label
from arterial.tables.embeddings import EMBEDDING
from arterial.tables.models import model_parts

TEXT_MODEL = model_parts("text_model", "The classifier that was learned from `text_labels`, and its versions.")

_READ = (
    TIME.meaning("When the text was published."),
    label(
        "kind",
        "One of your own labels; or else `crash`, `breakdown`, `hazard`, `roadworks`, `weather`, `event`, `closure` or "
        "`congestion`. NULL if it reports no incident.",
    ),
    Column("is_over", "BOOLEAN", "Whether it says that the incident has ended."),
    Column("method", "VARCHAR", "`lexicon`, or the classifier's `model_id`."),
    Column("probability", "DOUBLE", "The classifier's, of that kind.", required=False),
    Column("sentiment", "DOUBLE", "From -1 to 1, by its words."),
    Column("keywords", "VARCHAR[]", "Up to five, by TF-IDF among the texts of its month."),
    Column("wording", "VARCHAR", "As in `texts`."),
    DAY,
    FILE,
    ROW_NUMBER,
)

TEXT_READINGS = Table(
    "text_readings",
    "What each of `texts` says. They join on `file` and `row_number`.",
    (*_READ, Column("link_ids", "VARCHAR[]", "As in `texts`.")),
)

INCIDENTS = Table(
    "incidents",
    "Every text that reports an incident, once for each link that it is placed on.",
    (LINK_ID.meaning("The link, or NULL if the text could not be placed.").optional(), *_READ),
    query=f"""
        SELECT unnest(if(len(link_ids) > 0, link_ids, [NULL])) AS link_id, {", ".join(one.name for one in _READ)}
        FROM text_readings WHERE kind IS NOT NULL
    """,
)

COUNTED = ("car", "bus", "truck", "motorcycle", "bicycle", "person")
_FRAME = (
    Column("camera_id", "VARCHAR", "The camera."),
    TIME.meaning("When the picture was taken."),
    Column("picture", "VARCHAR", "As in `camera_frames`."),
    Column("model", "VARCHAR", "The pretrained model, a digest of it if it is a folder, and any `min_score`."),
    DAY,
)

FRAME_COUNTS = Table(
    "frame_counts",
    "What a pretrained detector finds in each of `camera_frames`, parked or moving. A van is a car or a truck.",
    (
        *_FRAME,
        Column("vehicle_count", "INTEGER", "Cars, buses, trucks and motorcycles."),
        *(Column(f"{name}_count", "INTEGER", f"What it takes for a {name}.") for name in COUNTED),
    ),
)

FRAME_EMBEDDINGS = Table(
    "frame_embeddings",
    "A vector of length 1 for each of `camera_frames`, by a pretrained CNN or vision Transformer.",
    (*_FRAME, EMBEDDING.meaning("Its vector.")),
)

TILE_EMBEDDINGS = Table(
    "tile_embeddings",
    "A vector of length 1 for each square of imagery that holds a link's middle.",
    (
        Column("tile", "INTEGER", "Its number."),
        Column("link_ids", "VARCHAR[]", "Those links."),
        Column("side_m", "DOUBLE", "Its size."),
        EMBEDDING.meaning("Its vector."),
    ),
    key=("tile",),
)
