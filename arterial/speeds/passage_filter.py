"""Which passages between two cameras were misread, stopped, or went round."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from arterial.arrays import Array
from arterial.compiled import inline, kernel

OUTCOMES = ("kept", "too_fast", "too_slow")
_RED_LIGHT_S = 30, 120  # the least and the most that is allowed for a wait, which a quarter of vehicles must show
_SPARSE_S = 7200  # passages that span more than this say little of each other
_SLOWEST_MS = 10 / 3.6
_BLOCK, _EITHER_SIDE, _ALIKE = 24, 10, 9
_MIN_FOR_QUICK = 30
_THREADS = 2


def judge_passages(
    pair: Array, started_s: Array, travel_s: Array, length_m: Array, max_speed_kmh: float
) -> tuple[Array, Array]:
    """Each passage's position in OUTCOMES, and the time within which each pair's quickest tenth passed, if it had
    enough.

    `pair` is a position in `length_m`, which is NaN where it is not known.
    """
    outcome, quick_s = np.zeros(len(pair), np.int8), np.full(len(length_m), np.nan)
    if not len(pair):
        return outcome, quick_s
    least_s, origin_s = np.nan_to_num(length_m * 3.6 / max_speed_kmh), started_s.min()
    # Where few vehicles pass, all may have gone round. They are held to half the city's usual speed.
    some = slice(None, None, len(pair) // 10_000 + 1)
    usual_ms = np.quantile(length_m[pair[some]] / np.maximum(travel_s[some], 1), 0.6)
    most_s = np.nan_to_num(length_m / np.maximum(usual_ms / 2, _SLOWEST_MS), nan=np.inf) + 2 * _RED_LIGHT_S[0]

    def judge_share(share: int) -> None:
        own = np.flatnonzero(pair % _THREADS == share)
        second = (started_s[own] - origin_s).astype(np.int64)
        own = own[np.argsort((pair[own] << 32) + (second << 12) + travel_s[own].astype(np.int64))]
        starts = np.cumsum(np.r_[0, np.bincount(pair[own], minlength=len(length_m))])
        taken_s, verdicts = travel_s[own], np.zeros(len(own), np.int8)
        _judge(starts, started_s[own], taken_s, least_s, most_s, np.empty(_BLOCK + 2 * _EITHER_SIDE), verdicts)
        outcome[own] = verdicts
        for number, (start, end) in enumerate(pairwise(starts.tolist())):
            if (
                end - start >= _MIN_FOR_QUICK
                and len(kept := taken_s[start:end][verdicts[start:end] == 0]) >= _MIN_FOR_QUICK
            ):
                quick_s[number] = np.partition(kept, len(kept) // 10)[len(kept) // 10]

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(judge_share, range(_THREADS)))
    return outcome, quick_s


@kernel
def _judge(
    starts: Array,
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
        least, block = least_s[number], first
        while block < end:
            block_end = block + 1
            while block_end < min(end, block + _BLOCK) and time[block_end] - time[block] < 300:
                block_end += 1
            count, since, until = 0, max(first, block - _EITHER_SIDE), min(end, block_end + _EITHER_SIDE)
            for other in range(since, until):
                if travel_s[other] > least:
                    window[count], count = travel_s[other], count + 1
            low, high = least, np.inf
            most = most_s[number] if count < 5 or time[until - 1] - time[since] > _SPARSE_S else np.inf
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
