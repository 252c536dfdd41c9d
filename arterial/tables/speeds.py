"""Speeds on links."""

from arterial.tables.columns import DAY, HOUR, LINK_ID, SLOT, SOURCE
from arterial.tables.declaration import Column, Table
from arterial.tables.roads import TURNS

OBSERVED_SPEEDS = Table(
    "observed_speeds",
    "The measured speed on a link in a slot. To combine rows, divide their summed metres by their summed seconds.",
    (
        LINK_ID,
        SLOT,
        SOURCE,
        Column("speed_kmh", "DOUBLE", "Distance over time, queues included."),
        Column("sample_count", "INTEGER", "The vehicles behind it, or the readings if a detector counts none."),
        Column("driven_m", "DOUBLE", "The metres that they drove. A detector site with no length counts as 500 m."),
        Column("driven_s", "DOUBLE", "The seconds that they took."),
        DAY,
        HOUR,
    ),
    key=("link_id", "slot", "source"),
)

LINK_VOLUMES = Table(
    "link_volumes",
    "Vehicles counted on a link, over all its lanes, in the readings that start in a slot.",
    (
        LINK_ID,
        SLOT,
        SOURCE,
        Column(
            "vehicle_count",
            "DOUBLE",
            "The vehicles: a mean over sites one after another, and half where a site counts both directions.",
        ),
        Column(
            "counted_s",
            "DOUBLE",
            "The time in which they were counted, which may be longer than the slot.",
            required=False,
        ),
        Column("flow_vph", "DOUBLE", "Vehicles an hour.", required=False),
        DAY,
        HOUR,
    ),
    key=("link_id", "slot", "source"),
)

TURNING_COUNTS = Table(
    "turning_counts",
    "The tracked vehicles that made each turn. They are a sample, so use them for shares and not for totals.",
    (*TURNS.columns, SLOT, SOURCE, Column("vehicle_count", "INTEGER", "The vehicles."), DAY, HOUR),
    key=("from_link_id", "to_link_id", "slot", "source"),
)
