"""Plate reads into passages between cameras, without the vehicles that were misread, stopped, or went round."""

from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from arterial.arrays import Array, as_before, seconds
from arterial.city.days import day_span
from arterial.city.settings import City
from arterial.compiled import inline, kernel
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.tables.cameras import CAMERA_CLOCKS, CAMERA_PASSAGES
from arterial.tables.declaration import with_columns

MAX_TRAVEL = timedelta(hours=1)
_RED_LIGHT_S = 30, 120  # the least and the most that is allowed for a wait, which a quarter of vehicles must show
_SPARSE_S = 7200  # passages that span more than this say little of each other
_SLOWEST_MS = 10 / 3.6
_BLOCK, _EITHER_SIDE, _ALIKE = 24, 10, 9
_OUTCOMES = pa.array(["kept", "too_fast", "too_slow"])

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
_MIN_FOR_CLOCK = 30


def pair_reads(plate_reads: Stored, camera_pairs: Stored | None, city: City, day: date, sql: Sql) -> Made:
    """`plate_reads` are this day's and the next's. A passage belongs to the day on which it starts."""
    reads, plates, plate = _reads(plate_reads, day, city)
    encoded = reads["camera_id"].combine_chunks().dictionary_encode()
    cameras, camera, time = encoded.dictionary, encoded.indices.to_numpy().astype(np.int64), seconds(reads["time"])
    first = np.flatnonzero(
        (np.diff(plate) == 0) & (np.diff(camera) != 0) & (np.diff(time) <= MAX_TRAVEL.total_seconds())
    )
    pair, pairs = pd.factorize(camera[first] * len(cameras) + camera[first + 1])
    ends = {
        "from_camera": cameras.take(pairs // max(len(cameras), 1)),
        "to_camera": cameras.take(pairs % max(len(cameras), 1)),
    }
    length_m = np.full(len(pairs), np.nan)
    if camera_pairs:
        known = camera_pairs.read().select([*ends, "length_m"]).to_pandas()
        length_m = pa.table(ends).to_pandas().merge(known, how="left")["length_m"].to_numpy()
        first, pair = (values[np.isfinite(length_m)[pair]] for values in (first, pair))

    # By pair and time, since each passage is judged against those just before and after it.
    order = np.argsort((pair << 32) + ((time[first] - time.min(initial=np.inf)) * 1000).astype(np.int64), kind="stable")
    first, pair = first[order], pair[order]
    travel_s, outcome = time[first + 1] - time[first], np.zeros(len(first), np.int8)
    starts = np.flatnonzero(np.diff(pair, prepend=-1, append=-1))
    least_s = np.nan_to_num(length_m * 3.6 / city.cleaning.max_speed_kmh)
    # Where few vehicles pass, all may have gone round. They are held to half the city's usual speed.
    some = slice(None, None, len(first) // 10_000 + 1)
    usual_ms = np.quantile(length_m[pair[some]] / np.maximum(travel_s[some], 1), 0.6) if len(first) else np.nan
    most_s = np.nan_to_num(length_m / np.maximum(usual_ms / 2, _SLOWEST_MS), nan=np.inf) + 2 * _RED_LIGHT_S[0]
    quick_s = np.full(len(pairs), np.nan)
    _judge(starts, pair, time[first], travel_s, least_s, most_s, np.empty(_BLOCK + 2 * _EITHER_SIDE), outcome)
    for start, end in pairwise(starts):
        if (
            end - start >= _MIN_FOR_CLOCK
            and len(kept := travel_s[start:end][outcome[start:end] == 0]) >= _MIN_FOR_CLOCK
        ):
            quick_s[pair[start]] = np.partition(kept, len(kept) // 10)[len(kept) // 10]
    quick = pa.table(ends | {"quick_s": quick_s, "length_m": np.nan_to_num(length_m, nan=1)}).filter(
        np.isfinite(quick_s)
    )
    yield CAMERA_CLOCKS, with_columns(sql.table(_CLOCKS, quick=quick), day=day)

    is_kept_from = np.zeros(len(time) + 1, bool)
    is_kept_from[first[outcome == 0]] = True
    onward = np.r_[camera, 0][first + 2]
    columns = {
        "plate": plates.take(plate[first]),
        **{name: ids.take(pair) for name, ids in ends.items()},
        "started_at": reads["time"].take(first),
        "travel_s": travel_s.round(6),
        "outcome": _OUTCOMES.take(outcome),
        "onward_camera": cameras.take(pa.array(onward, mask=~is_kept_from[first + 1] | (outcome != 0))),
    }
    is_today = time[first] < day_span(day, city.timezone)[1].timestamp()
    passages = pa.table(columns)
    yield CAMERA_PASSAGES, with_columns(passages if is_today.all() else passages.filter(is_today), day=day)


def _reads(plate_reads: Stored, day: date, city: City) -> tuple[pa.Table, pa.Array, Array]:
    """The reads, by plate and time; the plates; and each read's position among them.

    A day's reads are stored in that order, so only the next day's first hours have to be put in their places.
    """
    end, names = day_span(day, city.timezone)[1], ["plate", "camera_id", "time"]
    own = plate_reads.read(names, pc.field("day") == day)
    is_new = ~as_before(own, ["plate"])
    plates, plate = own["plate"].filter(is_new).combine_chunks(), np.cumsum(is_new) - 1
    later = plate_reads.read(names, (pc.field("day") > day) & (pc.field("time") < end + 2 * MAX_TRAVEL))
    later = later.filter(pc.is_in(later["plate"], plates)) if len(later) else later
    if not len(later):
        return own, plates, plate
    later_plate = pc.index_in(later["plate"], plates).to_numpy()
    order = np.insert(
        np.arange(len(own)), np.searchsorted(plate, later_plate, "right"), len(own) + np.arange(len(later))
    )
    return pa.concat_tables([own, later]).drop_columns("plate").take(order), plates, np.r_[plate, later_plate][order]


@kernel
def _judge(
    starts: Array,
    pair: Array,
    time: Array,
    travel_s: Array,
    least_s: Array,
    most_s: Array,
    window: Array,
    outcome: Array,
) -> None:
    """Hold each block of passages, five minutes long at most, against the median of it and of those around it."""
    for number in range(len(starts) - 1):
        first, end = starts[number], starts[number + 1]
        least, block = least_s[pair[first]], first
        while block < end:
            block_end = block + 1
            while block_end < min(end, block + _BLOCK) and time[block_end] - time[block] < 300:
                block_end += 1
            count, since, until = 0, max(first, block - _EITHER_SIDE), min(end, block_end + _EITHER_SIDE)
            for other in range(since, until):
                if travel_s[other] > least:
                    window[count], count = travel_s[other], count + 1
            low, high = least, np.inf
            most = most_s[pair[first]] if count < 5 or time[until - 1] - time[since] > _SPARSE_S else np.inf
            if count >= 3:
                median = _median(window, count)
                wait = min(max(2 * (window[3 * (count - 1) // 4] - median), _RED_LIGHT_S[0]), _RED_LIGHT_S[1])
                for position in range(count):
                    window[position] = abs(window[position] - median)
                # 4.5 median deviations are three standard ones.
                high = median + max(4.5 * _median(window, count), median / 2, wait)
                low = least if least > 0 else median / 5
            for passage in range(block, block_end):
                outcome[passage] = 1 if travel_s[passage] <= low else 2 if travel_s[passage] > high else 0
                # Where a jam begins or ends, a vehicle is like those just after it, or just before.
                for start in (passage - _ALIKE, passage + 1):
                    if outcome[passage] == 2 and start >= first and start + _ALIKE <= end:
                        for position in range(_ALIKE):
                            window[position] = travel_s[start + position]
                        outcome[passage] = 2 if travel_s[passage] > 1.25 * _median(window, _ALIKE) else 0
                outcome[passage] = 2 if travel_s[passage] > most else outcome[passage]
            block = block_end


@inline
def _median(values: Array, count: int) -> float:
    """The lower one. It sorts the values, by insertion since they are few."""
    for end in range(1, count):
        value, position = values[end], end
        while position and values[position - 1] > value:
            values[position], position = values[position - 1], position - 1
        values[position] = value
    return float(values[(count - 1) // 2])
