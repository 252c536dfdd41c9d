"""Vehicles timed between cameras."""

from arterial.tables.columns import DAY, SLOT
from arterial.tables.declaration import Column, Table, label

_FROM, _TO = Column("from_camera", "VARCHAR", "The first camera."), Column("to_camera", "VARCHAR", "The next one.")

CAMERA_PAIRS = Table(
    "camera_pairs",
    "Cameras that follow one another: the likeliest route from one to the other passes no third.",
    (
        _FROM,
        _TO,
        Column("length_m", "DOUBLE", "That route's length."),
        Column("link_ids", "VARCHAR[]", "Its links, in order."),
        Column("driven_m", "DOUBLE[]", "How much of each it covers."),
    ),
    key=("from_camera", "to_camera"),
)

CAMERA_PASSAGES = Table(
    "camera_passages",
    "A plate read at one camera of a pair and next at the other. With no road map, at any two cameras.",
    (
        Column("plate", "VARCHAR", "As in `plate_reads`.", is_personal=True),
        _FROM,
        _TO,
        Column("started_at", "TIMESTAMPTZ", "When it was read at the first."),
        Column("travel_s", "DOUBLE", "The time until the second."),
        Column(
            "outcome", "VARCHAR", "`kept`; `too_fast`, as after a misread; or `too_slow`, if it stopped or went round."
        ),
        label("onward_camera", "Where it went next, if that passage was kept too."),
        DAY,
    ),
)

CAMERA_TRAVEL_TIMES = Table(
    "camera_travel_times",
    "The time between two cameras, from the kept passages whose middle lies in a slot.",
    (
        _FROM,
        _TO,
        SLOT,
        Column("travel_s", "DOUBLE", "Their median."),
        Column("speed_kmh", "DOUBLE", "The route's length over it.", required=False),
        Column("sample_count", "INTEGER", "The passages."),
        DAY,
    ),
    key=("from_camera", "to_camera", "slot"),
)

CAMERA_CLOCKS = Table(
    "camera_clocks",
    "A clock that is ahead makes the way to its camera seem longer, and the way back shorter. Lights can do so too.",
    (
        Column("camera_id", "VARCHAR", "A camera with passages in both directions."),
        DAY,
        Column("ahead_s", "DOUBLE", "How far ahead of its neighbours' clocks its own seems: the median over them."),
        Column("neighbour_count", "BIGINT", "The cameras that it was compared with."),
        Column(
            "is_suspect",
            "BOOLEAN",
            "Whether each of them puts it off the same way, by 3 s and 12% of the time or more.",
        ),
    ),
    key=("camera_id", "day"),
)
