"""Speeds on links."""

from arterial.tables.columns import DAY, HOUR, LINK_ID, SLOT, SOURCE
from arterial.tables.declaration import Column, Table

OBSERVED_SPEEDS = Table(
    "observed_speeds",
    "The measured speed on a link in a slot. To combine rows, divide their summed metres by their summed seconds.",
    (
        LINK_ID,
        SLOT,
        SOURCE,
        Column("speed_kmh", "DOUBLE", "Distance over time, queues included."),
        Column("sample_count", "INTEGER", "The traversals behind it."),
        Column("driven_m", "DOUBLE", "The metres that they drove."),
        Column("driven_s", "DOUBLE", "The seconds that they took."),
        DAY,
        HOUR,
    ),
    key=("link_id", "slot", "source"),
)
