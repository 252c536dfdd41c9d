"""Boardings on public transport, as counts or as single taps."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import Mask, as_before, first_true, seconds
from arterial.city.entries import RidershipFiles
from arterial.city.settings import City
from arterial.quality.rules import READ, Rule
from arterial.sources.cleaning import REPEAT, Cleaner, conflict
from arterial.sources.declaration import Cells, Source
from arterial.sources.reading import values
from arterial.sources.sites import declare_sites
from arterial.tables.columns import DAY, FILE, ROW_NUMBER, SLOT, TIME
from arterial.tables.declaration import Column, Table, label, measure, with_columns

if TYPE_CHECKING:
    from arterial.network.model import Network

_MODE = Column("mode", "VARCHAR", "Bus, rail, ferry or any other, as the files name it.")
_STATION = Column("station_id", "VARCHAR", "The stop, station or zone.")
_COUNTS = (
    measure("boardings", "Passengers who got on.", 0, 10_000_000, is_count=True),
    measure("alightings", "Passengers who got off.", 0, 10_000_000, is_count=True),
)
_TAPS = {
    **dict.fromkeys(
        ("on", "in", "entry", "tap_on", "tap on", "board", "boarding", "tap in", "进站", "入站", "上车"), "on"
    ),
    **dict.fromkeys(
        ("off", "out", "exit", "tap_off", "tap off", "alight", "alighting", "tap out", "出站", "下车"), "off"
    ),
}
_NO_CARD = r"(?i)^(0+|-1|cash|paper|ticket|unknown|现金|无)$"
_TOTAL_WITHIN = 0.06
_MIN_FOR_PATTERN = 24


def _count_taps(cells: Cells, options: RidershipFiles) -> Cells:
    """A file with no counts has a row a tap, and there a slot without rows had none."""
    size = len(cells["mode"])
    if counted := [column.name for column in _COUNTS if column.name in cells]:
        found = {name: values.uncensored(cells[name]) for name in counted}
        absent = pa.repeat(pa.scalar(options.absent, pa.string()), size)
        return (
            cells
            | {name: found[name][0] for name in counted}
            | {"absent": absent, "tap": pa.nulls(size, pa.string()), "is_censored": found[counted[0]][1]}
        )
    if "card_id" in cells:
        cards = values.measured_text(cells["card_id"])
        cells = cells | {"card_id": pc.if_else(pc.match_substring_regex(cards, _NO_CARD), None, cells["card_id"])}
    tap = values.replaced(cells["tap"], _TAPS).fill_null("") if "tap" in cells else pa.repeat("on", size)
    is_on, is_off = (pc.equal(tap, side) for side in ("on", "off"))
    problem = first_true({"unknown_tap": ~np.asarray(pc.or_(is_on, is_off))})
    counts = {"boardings": is_on.cast(pa.float64())} | (
        {"alightings": is_off.cast(pa.float64())} if "tap" in cells else {}
    )
    return (
        cells
        | counts
        | {"tap": tap, "absent": pa.repeat("zero", size), "is_censored": pa.repeat(False, size), "problem": problem}
    )


RIDERSHIP_STATIONS = declare_sites("ridership", "ridership_stations", _STATION, lies="beside")

RIDERSHIP = Source(
    "ridership",
    (
        _MODE,
        _STATION.optional(),
        label("line", "The line or route."),
        label("category", "The kind of ticket, or whatever else tells a station's rows for one time apart."),
        TIME.meaning("When the card was tapped, or the start of the interval that was counted."),
        Column("card_id", "VARCHAR", "A keyed hash of the card's number.", required=False, is_personal=True),
        label("tap", "`on` or `off` for a single tap, and NULL for a count."),
        *_COUNTS,
        Column(
            "is_censored", "BOOLEAN", "Whether the file gave only a limit, such as <50. Half of it is stored.", False
        ),
        label("absent", "What a slot without a row means: `zero` or `missing`."),
    ),
    series=("station_id", "line"),
    parts=("mode", "category"),
    stamps=("is_censored", "absent"),
    clean_name="ridership",
    period="month",
    refine=_count_taps,
    sites=RIDERSHIP_STATIONS.source,
)

STATION_DEMAND = Table(
    "station_demand",
    "Boardings by station and slot, from each station's first day on. A slot with no row is not known.",
    (
        _MODE,
        _STATION.meaning("The station, or `line <line>` for taps that have no stop."),
        SLOT,
        *_COUNTS,
        Column(
            "method",
            "VARCHAR",
            "`counted`; `censored` if it holds half of a limit; or `absent`, for a zero that had no row.",
        ),
        DAY,
    ),
    key=("mode", "station_id", "slot"),
)

LOST_RIDERSHIP = Table(
    "lost_ridership",
    "What could be read of each row that was rejected or lost a value, so that its slot is not taken for known.",
    (
        _MODE.optional(),
        _STATION.optional(),
        label("line", "The line or route."),
        TIME.optional(),
        Column("rule", "VARCHAR", "The rule that it broke."),
        DAY,
        FILE,
        ROW_NUMBER,
    ),
    is_internal=True,
)


class RidershipCleaner(Cleaner):
    source = RIDERSHIP
    table = RIDERSHIP.clean_table("Every count and tap that passed the cleaning rules.")
    also = (LOST_RIDERSHIP,)
    completes = ("boardings", "alightings")
    rules = (
        Rule("unknown_tap", "Its tap is neither on nor off.", READ, "Give the codes' meanings in `values`."),
        REPEAT,
        conflict(
            "Check that `time` has the hour. If the rows are parts of one count, name the column that tells "
            "them apart as `line` or `category`."
        ),
    )

    def __init__(self, city: City, roads: Network | None = None) -> None:
        super().__init__(city, roads)
        self._counts: list[pa.Table] = []
        self._bare_taps = Counter[bool]()

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        """People tap in the same second, so taps without a card repeat each other only in two files."""
        faults, is_tap = self.repeats(rows), np.asarray(rows["tap"].is_valid())
        is_bare = is_tap & np.asarray(rows["card_id"].is_null())
        if is_bare.any():
            faults["repeat"] = np.where(is_bare, _in_a_lesser_file(rows, faults["repeat"]), faults["repeat"])
            is_round = seconds(rows["time"])[is_bare] % 300 == 0
            is_alone = ~as_before(rows, ["station_id", "line", "mode", "time"])[is_bare]
            self._bare_taps.update({True: (is_round & is_alone).sum(), False: (~is_round | ~is_alone).sum()})
        return {"fault": first_true(faults | {"conflict": faults["conflict"] & ~is_tap})}

    def derive(self, kept: pa.Table) -> dict[str, pa.Array]:
        counts = kept.filter(pc.and_(kept["tap"].is_null(), kept["station_id"].is_valid()))
        self._counts.append(counts.select(["mode", "station_id", "time", "boardings", "day", "file"]))
        return {}

    def traces(self, rejected: pa.Table, rules: pa.ChunkedArray | str) -> Iterator[tuple[Table, pa.Table]]:
        """A tap that does not say both where and when casts no doubt: it is one passenger among all."""
        has_place = pc.field("station_id").is_valid() | pc.field("line").is_valid()
        has_time, is_count = pc.field("time").is_valid(), pc.field("tap").is_null()
        is_lost = ~pc.field("rule").isin(["excluded", "repeat", "conflict"])
        is_placed = (has_place & has_time) | (is_count & (has_place | has_time))
        yield LOST_RIDERSHIP, with_columns(rejected, rule=rules).filter(is_lost & is_placed)

    def breach(self, rejected: Counter[str], row_count: int) -> str | None:
        if self._bare_taps[True] >= _MIN_FOR_PATTERN and self._bare_taps[False] < 0.05 * self._bare_taps[True]:
            return "the rows look like counts, one to an interval, but no column is `boardings`. Name it in `columns`."
        if not (total := self._counts and _total_among(counts := pa.concat_tables(self._counts))):
            return None
        mode, station = total
        own = counts.filter((pc.field("mode") == mode) & (pc.field("station_id") == station))
        self.suspects.update(zip(own["day"].to_pylist(), own["file"].to_pylist(), strict=True))
        return (
            f"the {mode} station {station!r} is the sum of the others, and would double the ridership. Leave it out "
            f"""with `where`, as in where = "station <> '{station}'", with the file's own name for that column."""
        )


def _in_a_lesser_file(rows: pa.Table, is_as_before: Mask) -> Mask:
    """Of equal rows, whether each is in another file than the one that has most of them."""
    run = np.cumsum(~(is_as_before & as_before(rows, ["file"]))) - 1
    sizes, group = np.bincount(run), np.cumsum(~is_as_before)[np.diff(run, prepend=-1) > 0]
    order = np.lexsort((-sizes, group))
    return ~np.isin(run, order[np.diff(group[order], prepend=-1) != 0])


def _total_among(counts: pa.Table) -> tuple[str, str] | None:
    """A hub may have as many passengers as all the rest, but not in every single hour."""
    rows = counts.to_pandas().groupby(["mode", "station_id", "time"], as_index=False)["boardings"].sum()
    at_once = rows.groupby(["mode", "time"])["boardings"]
    rows["error"] = (at_once.transform("sum") - 2 * rows["boardings"]).abs()
    by_station = rows[at_once.transform("size") >= 3].groupby(["mode", "station_id"])
    sums = by_station[["error", "boardings"]].sum()
    totals = sums.index[(sums["error"] < _TOTAL_WITHIN * sums["boardings"]) & (by_station["boardings"].nunique() >= 8)]
    return totals[0] if len(totals) else None
