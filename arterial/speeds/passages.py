"""Plate reads into passages between cameras."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import Array, as_before, seconds
from arterial.city.days import day_span
from arterial.city.settings import City
from arterial.lake.sql import ROWS_A_CHUNK, Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.speeds.passage_filter import OUTCOMES, judge_passages
from arterial.tables.cameras import CAMERA_CLOCKS, CAMERA_PASSAGES
from arterial.tables.declaration import with_columns

MAX_TRAVEL = timedelta(hours=1)

# The quickest passages met no queue and no red light, so they are alike in both directions unless a clock is off.
_CLOCKS = """
    WITH both_ways AS (
        SELECT way.to_camera AS camera_id, back.quick_s * way.length_m / back.length_m AS expected_s,
            (way.quick_s - expected_s) / (1 + way.length_m / back.length_m) AS ahead_s,
            abs(ahead_s) >= greatest(3, 0.12 * (way.quick_s + expected_s) / 2) AS is_off
        FROM quick AS way JOIN quick AS back ON way.from_camera = back.to_camera AND way.to_camera = back.from_camera
    )
    SELECT camera_id, round(median(ahead_s), 1) AS ahead_s, count(*) AS neighbour_count,
        bool_and(is_off) AND (min(ahead_s) > 0 OR max(ahead_s) < 0) AS is_suspect
    FROM both_ways GROUP BY camera_id ORDER BY camera_id
"""


def pair_reads(plate_reads: Stored, camera_pairs: Stored | None, city: City, day: date, sql: Sql) -> Made:
    """`plate_reads` are this day's and the next's. A passage belongs to the day on which it starts."""
    reads, plates, plate = _reads(plate_reads, day, city)
    encoded = reads["camera_id"].unify_dictionaries().combine_chunks()
    encoded = encoded if len(encoded) else encoded.cast(pa.string()).dictionary_encode()
    cameras, camera, time = encoded.dictionary, encoded.indices.to_numpy(), seconds(reads["time"])
    first = np.flatnonzero(
        (np.diff(plate) == 0) & (np.diff(camera) != 0) & (np.diff(time) <= MAX_TRAVEL.total_seconds())
    )
    pair, pairs = pd.factorize(camera[first].astype(np.int64) * len(cameras) + camera[first + 1])
    ends = {
        "from_camera": cameras.take(pairs // max(len(cameras), 1)),
        "to_camera": cameras.take(pairs % max(len(cameras), 1)),
    }
    length_m = np.full(len(pairs), np.nan)
    if camera_pairs:
        known = camera_pairs.read().select([*ends, "length_m"]).to_pandas()
        length_m = pa.table(ends).to_pandas().merge(known, how="left")["length_m"].to_numpy()
        is_pair = np.isfinite(length_m)[pair]
        first, pair = first[is_pair], pair[is_pair]

    started_s = time[first]
    travel_s = time[first + 1] - started_s
    outcome, quick_s = judge_passages(pair, started_s, travel_s, length_m, city.cleaning.max_speed_kmh)
    quick = pa.table(ends | {"quick_s": quick_s, "length_m": np.nan_to_num(length_m, nan=1)}).filter(
        np.isfinite(quick_s)
    )
    yield CAMERA_CLOCKS, with_columns(sql.table(_CLOCKS, quick=quick), day=day)

    is_kept_from = np.zeros(len(time) + 1, bool)
    is_kept_from[first[outcome == 0]] = True
    is_today = started_s < day_span(day, city.timezone)[1].timestamp()
    for start in range(0, len(first), ROWS_A_CHUNK):
        rows = start + np.flatnonzero(is_today[start : start + ROWS_A_CHUNK])
        own, is_last = first[rows], ~is_kept_from[first[rows] + 1] | (outcome[rows] != 0)
        codes = {
            "from_camera": (camera[own], cameras),
            "to_camera": (camera[own + 1], cameras),
            "onward_camera": (pa.array(camera.take(own + 2, mode="clip"), mask=is_last), cameras),
            "outcome": (outcome[rows].astype(np.int32), pa.array(OUTCOMES)),
        }
        passages = pa.table({name: pa.DictionaryArray.from_arrays(*coded) for name, coded in codes.items()})
        started_at = pa.array((started_s[rows] * 1e6).round().astype("datetime64[us]"))
        yield (
            CAMERA_PASSAGES,
            with_columns(
                passages,
                plate=plates.take(plate[own]),
                started_at=started_at,
                travel_s=travel_s[rows].round(6),
                day=day,
            ),
        )


def _reads(plate_reads: Stored, day: date, city: City) -> tuple[pa.Table, pa.Array, Array]:
    """The reads, by plate and time; the plates; and each read's position among them.

    A day's reads are stored in that order, so only the next day's first hours have to be put in their places.
    """
    end, names = day_span(day, city.timezone)[1], ["plate", "camera_id", "time"]
    own = plate_reads.read(names, pc.field("day") == day, ["camera_id"])
    is_new = ~as_before(own, ["plate"])
    plates, plate = own["plate"].filter(is_new).combine_chunks(), np.cumsum(is_new) - 1
    later = plate_reads.read(names, (pc.field("day") > day) & (pc.field("time") < end + 2 * MAX_TRAVEL), ["camera_id"])
    later = later.filter(pc.is_in(later["plate"], plates)) if len(later) else later
    if not len(later):
        return own, plates, plate
    later_plate = pc.index_in(later["plate"], plates).to_numpy()
    order = np.insert(
        np.arange(len(own)), np.searchsorted(plate, later_plate, "right"), len(own) + np.arange(len(later))
    )
    return pa.concat_tables([own, later]).drop_columns("plate").take(order), plates, np.r_[plate, later_plate][order]
