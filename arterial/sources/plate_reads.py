"""Number plates read by cameras."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import as_before, first_true, seconds
from arterial.city.entries import Files
from arterial.quality.rules import FAULT, READ, Rule
from arterial.sources.cleaning import REPEAT, Cleaner
from arterial.sources.declaration import Cells, Source
from arterial.sources.ledger import MIN_ROWS_FOR_SHARE
from arterial.sources.sites import HEADING, declare_sites
from arterial.tables.columns import TIME
from arterial.tables.declaration import Column, label

DOUBLE_READ_S = 60
CAMERA_ID = Column("camera_id", "VARCHAR", "The camera.")
PLATE = Column(
    "plate", "VARCHAR", "A keyed hash of the plate, in capitals and without spaces or dashes.", is_personal=True
)
# What cameras write for a plate that they could not read, or read only in part.
_UNREAD = (
    r"^.{0,1}$|[?*#\x{FFFD}]|[无未]|识别|车牌|^0+$|^X+$|"
    r"^(UNKNOWN|UNREAD(ABLE)?|NO(T|NE)?(READ|PLATE|DETECTED|FOUND|RECOGNI[SZ]ED)?|NULL|NAN|N/?A|\\N|ERROR|INVALID)$"
)


def _tidy_plates(cells: Cells, options: Files) -> Cells:
    """Placeholders go before hashing, or they would pair with each other."""
    plates = cells["plate"].cast(pa.string()).fill_null("")
    if not pc.all(pc.match_substring_regex(plates, r"^[A-Z0-9\x{4E00}-\x{9FFF}]*$")).as_py():
        plates = pc.replace_substring_regex(pc.utf8_upper(pc.utf8_normalize(plates, "NFKC")), r"[\s.·•_-]+", "")
    is_unread = pc.match_substring_regex(plates, _UNREAD)
    return cells | {
        "plate": pc.if_else(is_unread, None, plates),
        "problem": first_true({"unread_plate": np.asarray(is_unread)}),
    }


PLATE_CAMERAS = declare_sites("plate_reads", "plate_cameras", CAMERA_ID, HEADING, lies="on")

PLATE_READS = Source(
    "plate_reads",
    (
        PLATE,
        TIME,
        CAMERA_ID,
        label("lane", "The lane, as the file has it."),
        label("direction", "The direction, as the file has it."),
        label("vehicle_class", "The kind of vehicle, as the file has it."),
    ),
    series=("plate",),
    clean_name="plate_reads",
    refine=_tidy_plates,
    sites=PLATE_CAMERAS.source,
)


class PlateCleaner(Cleaner):
    source = PLATE_READS
    table = PLATE_READS.clean_table("Every plate read that passed the cleaning rules.")
    rules = (
        Rule(
            "unread_plate", "Its plate is blank, a placeholder, or read only in part.", READ, counts_toward_breach=False
        ),
        REPEAT,
        Rule(
            "double_read",
            f"That camera read the plate in the {DOUBLE_READ_S} seconds before.",
            FAULT,
            counts_toward_breach=False,
        ),
    )

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        is_again, step = as_before(rows, ["plate", "camera_id", "problem"]), np.diff(seconds(rows["time"]), prepend=0)
        return {
            "fault": first_true({"repeat": is_again & (step == 0), "double_read": is_again & (step <= DOUBLE_READ_S)})
        }

    def breach(self, rejected: Counter[str], row_count: int) -> str | None:
        if row_count >= MIN_ROWS_FOR_SHARE and rejected["unread_plate"] > 0.95 * row_count:
            return (
                "nearly no plate is whole. "
                "Check that `plate` is the right column, and that it is not masked with stars."
            )
        return None
