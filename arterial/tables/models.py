"""Models, and how well they do. Every task writes to the same tables."""

from arterial.tables.columns import SLOT
from arterial.tables.declaration import Column, Table, label

MODEL_ID = Column("model_id", "VARCHAR", "The model, as in `models`.")
_TASK = Column("task", "VARCHAR", "What is learned, such as `repair`, `forecast`, `demand` or `travel_time`.")


def _optional(name: str, kind: str, description: str) -> Column:
    return Column(name, kind, description, required=False)


def model_parts(name: str, description: str) -> Table:
    columns = Column("part", "VARCHAR", "Its name."), Column("content", "BLOB", "JSON, or an array in NumPy's format.")
    return Table(name, description, columns, key=("part",), is_internal=True)


MODELS = Table(
    "models",
    "Every training of every task: what it saw, how it scored, and what became of it.",
    (
        MODEL_ID.meaning("The task and the version."),
        _TASK,
        Column("version", "INTEGER", "From 1."),
        label("model", "The best candidate of that training."),
        label("members", "The candidates in it, if it is a blend."),
        label("status", "What became of it.", "champion", "retired", "rejected", "skipped"),
        label("reason", "Why it was rejected or skipped, or is only a baseline."),
        Column("trained_at", "TIMESTAMPTZ", "When."),
        _optional("data_from", "TIMESTAMPTZ", "The start of the training period."),
        _optional("validation_from", "TIMESTAMPTZ", "Its end, and the start of the validation period."),
        _optional("test_from", "TIMESTAMPTZ", "The start of the test period."),
        _optional("data_to", "TIMESTAMPTZ", "The end of the data."),
        _optional("learned_to", "TIMESTAMPTZ", "The end of what it was refitted on for live use."),
        _optional("series_count", "INTEGER", "The links or stations."),
        _optional("value_count", "BIGINT", "Their values."),
        label("data_version", "A digest of those values."),
        label("settings", "Its `[models.<task>]`, as JSON."),
        _optional("validation_mae", "DOUBLE", "Its mean absolute error on validation."),
        _optional("test_mae", "DOUBLE", "And on test."),
    ),
    key=("model_id",),
)

EVALUATIONS = Table(
    "evaluations",
    "The scores of each task's last training. Within a split and scenario, all models are scored on the same rows.",
    (
        _TASK,
        Column("model", "VARCHAR", "The candidate or baseline; `previous_champion` is the one that was in use."),
        Column("split", "VARCHAR", "`validation`, which chose the champion, or `test`."),
        Column("scenario", "VARCHAR", "`all`, a horizon, a kind of gap, or a mode and a part of its forecasts."),
        Column(
            "metric",
            "VARCHAR",
            "`mae`, `rmse`, `mape`, `wape`, `kl_divergence`, `precision` or `recall`. The champion also has "
            "`coverage`, `interval_width`, `cross_entropy`, `gain`, `gain_low` and `gain_high`. "
            "Icing has `f1`, `average_precision` and `brier`; crash risk has `poisson_deviance` and `caught_share`.",
        ),
        _optional("value", "DOUBLE", "In the task's unit, in nats, or as a share. NULL if no row counts."),
        Column("row_count", "BIGINT", "The rows that count."),
        Column("is_baseline", "BOOLEAN", "Whether it is one of the simple alternatives."),
        Column("is_champion", "BOOLEAN", "Whether it is the one in use."),
    ),
    key=("task", "model", "split", "scenario", "metric"),
)

EVALUATION_ERRORS = Table(
    "evaluation_errors",
    "The champion's test errors by hour and by place, beside the best baseline's.",
    (
        _TASK,
        Column("breakdown", "VARCHAR", "`hour` or `place`."),
        Column("key", "VARCHAR", "The local hour, of the origin for a forecast; the link; or `<mode>/<station_id>`."),
        Column("mae", "DOUBLE", "The champion's mean absolute error."),
        Column("baseline", "VARCHAR", "The baseline."),
        Column("baseline_mae", "DOUBLE", "Its error."),
        Column("row_count", "BIGINT", "The rows scored."),
    ),
    key=("task", "breakdown", "key"),
)

EVALUATION_EXAMPLES = Table(
    "evaluation_examples",
    "A test day at a place where the champion does as it usually does, and at one where it does badly.",
    (
        _TASK,
        Column("caption", "VARCHAR", "What is shown."),
        Column("key", "VARCHAR", "The link."),
        SLOT,
        _optional("observed", "DOUBLE", "What was measured."),
        _optional("estimate", "DOUBLE", "What the champion made of it."),
        _optional("low", "DOUBLE", "The bottom of its 80% interval."),
        _optional("high", "DOUBLE", "The top."),
    ),
    key=("task", "caption", "key", "slot"),
)

SOURCE_WORTH = Table(
    "source_worth",
    "A model's test error with each source and without it.",
    (
        _TASK,
        Column("model", "VARCHAR", "The first fused candidate, or else the champion."),
        Column(
            "source",
            "VARCHAR",
            "`road_embedding`, `weather`, `air_quality`, `incidents`, `land_use`, `imagery` or `cameras`; "
            "for demand, also `other_modes` or `alightings`.",
        ),
        Column("present_share", "DOUBLE", "The share of the rows for which it has any value."),
        _optional("mae_with", "DOUBLE", "The mean absolute error with every source."),
        _optional("mae_without", "DOUBLE", "With this one withheld or shuffled, whichever does better."),
        _optional("gain", "DOUBLE", "The share by which the source lowers the error."),
        _optional("gain_low", "DOUBLE", "The bottom of its 95% interval."),
        _optional("gain_high", "DOUBLE", "The top."),
        Column("row_count", "BIGINT", "The values scored."),
    ),
    key=("task", "source"),
)

OF_EVERY_TASK = (MODELS, EVALUATIONS, EVALUATION_ERRORS, EVALUATION_EXAMPLES, SOURCE_WORTH)
