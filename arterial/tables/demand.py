"""Demand that is counted from GPS, and demand that is forecast."""

from arterial.tables.columns import DAY, SLOT
from arterial.tables.declaration import Column, Table
from arterial.tables.features import MODE, STATION, rounded
from arterial.tables.models import MODEL_ID

MIN_PICKUPS = 20
COUNTED = ("station_demand", "taxi_demand")  # the tables that hold boardings

TAXI_DEMAND = Table(
    "taxi_demand",
    f"Rides by H3 cell and slot, as in `station_demand`, from the slot after a cell's {MIN_PICKUPS}th pick-up on. "
    "A slot with no GPS fix in the whole city has no row, and is not known.",
    (
        MODE.meaning("`taxi`."),
        STATION.meaning("The H3 cell, as in `cells`."),
        SLOT,
        rounded("boardings", "Pick-ups.", required=True),
        rounded("alightings", "Drop-offs.", required=True),
        DAY,
    ),
    key=("mode", "station_id", "slot"),
)

DEMAND_FORECASTS = Table(
    "demand_forecasts",
    "The champion's forecasts from every origin of the test period, and for the 24 hours after the data ends.",
    (
        MODE,
        STATION,
        Column("issued_at", "TIMESTAMPTZ", "The origin. Only data from before it is used."),
        SLOT,
        rounded(
            "boardings",
            "The middle forecast: as often too high as too low, and rounded as the counts are.",
            required=True,
        ),
        rounded("low", "The count is under this at most about one time in ten.", required=True),
        rounded("high", "It is over this about one time in ten.", required=True),
        MODEL_ID,
        Column("is_backtest", "BOOLEAN", "Whether it is of the test period, by a model that never learned from that."),
        Column("minutes_ahead", "INTEGER", "From `issued_at` to the end of the slot."),
        rounded("mean_boardings", "The expected number. Use this one in sums over stations or slots.", required=True),
    ),
    key=("mode", "station_id", "issued_at", "slot"),
)

DEMAND_LADDER = Table(
    "demand_ladder",
    "The next slot's test error of each rung from LSTM to KA2M2, which shows whether one mode helps another.",
    (
        MODE,
        Column("is_dense", "BOOLEAN", "Whether it is the mode with the most stations, whose memory the others adapt."),
        Column("rung", "VARCHAR", "`lstm`, `c_lstm`, `mt_lstm`, `marn_s`, `marn_c` or `ka2m2`."),
        Column("seed", "INTEGER", "Of its training."),
        Column("mae", "DOUBLE", "The mean absolute error, in boardings."),
        Column("row_count", "BIGINT", "The values scored."),
    ),
    key=("mode", "rung", "seed"),
)
