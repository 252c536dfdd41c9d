"""What became of every file and every row."""

from arterial.tables.columns import DAY, FILE, ROW_NUMBER, SOURCE
from arterial.tables.declaration import Column, Table

_ROWS_READ = Column("rows_read", "BIGINT", "Rows read. In a file of polylines, fixes; in a wide file, cells.")
_ROWS_KEPT = Column("rows_kept", "BIGINT", "Rows in the source's clean table.")
_ROWS_REJECTED = Column("rows_rejected", "BIGINT", "Rows in `rejected_rows`.")
_ITEM = Column(
    "item", "INTEGER", "The fix's position in its row's polyline, or the cell's in a wide row, from 1.", required=False
)
_MESSAGE = Column("message", "VARCHAR", "Why the file cannot be read, and the remedy.", required=False)
_DAY = DAY.meaning("The city's local day, or NULL for a source without times.").optional()
_RULE = Column("rule", "VARCHAR", "The first rule that it broke, as in `cleaning_rules`.")

FILES_READ = Table(
    "files_read",
    "Every file that was read or tried, those since rotated away included. `source_files` adds what became of it.",
    (
        SOURCE,
        FILE,
        _ROWS_READ,
        Column("first_time", "TIMESTAMPTZ", "The earliest time in it.", required=False),
        Column("last_time", "TIMESTAMPTZ", "The latest time in it.", required=False),
        _MESSAGE,
    ),
    key=("source", "file"),
)

ROW_COUNTS = Table(
    "row_counts",
    "Rows read, kept and rejected, by file and published day.",
    (SOURCE, FILE, _DAY, _ROWS_READ, _ROWS_KEPT, _ROWS_REJECTED),
    key=("source", "file", "day"),
)

REJECTED_ROWS = Table(
    "rejected_rows",
    "Every row that was left out, and why. A row with no readable time is filed under its neighbour's day.",
    (SOURCE, FILE, ROW_NUMBER, _ITEM, _DAY, _RULE),
)

REJECTED_VALUES = Table(
    "rejected_values",
    "Bad measurements in rows that were kept. The clean table has NULL in their place.",
    (
        SOURCE,
        FILE,
        ROW_NUMBER,
        _ITEM,
        _DAY,
        Column("column_name", "VARCHAR", "The column that held it."),
        Column("value", "DOUBLE", "The value, or NULL if it was not a number.", required=False),
        _RULE,
    ),
)

CLEANING_RULES = Table(
    "cleaning_rules",
    "The rules that each source's rows were held to.",
    (
        SOURCE,
        Column("rule", "VARCHAR", "The rule's name."),
        Column("description", "VARCHAR", "What is wrong with a row that breaks it."),
        Column("remedy", "VARCHAR", "What to look at if many rows do, or empty."),
        Column("rejects", "VARCHAR", "`row` or `value`."),
        Column("counts_toward_breach", "BOOLEAN", "Whether its rows count toward `max_rejected_share`."),
    ),
    key=("source", "rule"),
    repeats_daily=True,
)

SOURCE_FILES = Table(
    "source_files",
    "Every file, and what became of its rows: read = kept + rejected + pending.",
    (
        SOURCE,
        FILE,
        _ROWS_READ,
        _ROWS_KEPT,
        _ROWS_REJECTED,
        Column("rows_pending", "BIGINT", "Rows on days that are held back, or have not been run."),
        Column("outcome", "VARCHAR", "`passed`, `empty`, `pending`, `rejected` (no row kept) or `unreadable`."),
        _MESSAGE,
    ),
    key=("source", "file"),
    query="""
        WITH cleaned AS (
            SELECT source, file, sum(rows_kept) AS kept, sum(rows_rejected) AS rejected FROM row_counts GROUP BY ALL
        ), joined AS (
            SELECT source, file, message, coalesce(rows_read, 0) AS held,
                coalesce(kept, 0)::BIGINT AS rows_kept, coalesce(rejected, 0)::BIGINT AS rows_rejected
            FROM files_read FULL JOIN cleaned USING (source, file)
        )
        SELECT source, file, greatest(held, rows_kept + rows_rejected) AS rows_read, rows_kept, rows_rejected,
            greatest(held - rows_kept - rows_rejected, 0) AS rows_pending,
            CASE WHEN message IS NOT NULL THEN 'unreadable'
                WHEN held <> rows_kept + rows_rejected THEN 'pending'
                WHEN held = 0 THEN 'empty'
                WHEN rows_kept = 0 THEN 'rejected'
                ELSE 'passed' END AS outcome,
            message
        FROM joined
    """,
)

HELD_BACK = Table(
    "held_back",
    "What the last attempt could not publish. The warehouse has the last good version of it, if there was one.",
    (
        Column("asset", "VARCHAR", "The asset that failed."),
        DAY.optional(),
        Column("reason", "VARCHAR", "The cause and the remedy."),
    ),
    key=("asset", "day"),
)
