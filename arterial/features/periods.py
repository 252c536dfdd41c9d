"""Which days count, and which of them may be learned from."""

from collections.abc import Mapping
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
import pyarrow.parquet as pq

from arterial.city.settings import City
from arterial.lake.store import Stored

MIN_DAYS, MAX_HELD_OUT_DAYS = 4, 14
_TEST_SHARE, _FULL_SHARE = 0.2, 0.15


def full_days(counts: Mapping[date, int]) -> list[date]:
    """Those with a fair part of a usual day's values."""
    usual = np.quantile([*counts.values()] or [0], 0.75, method="higher")
    return sorted(day for day, count in counts.items() if count and count >= _FULL_SHARE * usual)


def held_out_for_test(day_count: int, most: int = MAX_HELD_OUT_DAYS) -> int:
    """Of that many full days, where `test_from` does not say."""
    return min(round(day_count * _TEST_SHARE), most) if day_count >= MIN_DAYS else 0


def real_among(counts: Mapping[date, int]) -> list[date]:
    """The full days, and thin ones that follow on from them, as today does. The rest are a wrong clock's."""
    real = set(full_days(counts))
    for day in sorted(counts):
        real |= {day} if day - timedelta(1) in real else set()
    return sorted(real)


def real_days(observed_speeds: Stored) -> list[date]:
    return real_among(row_counts(observed_speeds))


def learning_days(observed_speeds: Stored, city: City) -> list[date]:
    """The latest `history_days`, before `test_from`."""
    days = [day for day in real_days(observed_speeds) if day < (city.evaluation.test_from or date.max)]
    return days[-city.models.history_days :]


def days_before_test(observed_speeds: Stored, city: City) -> list[date]:
    days, counts = learning_days(observed_speeds, city), row_counts(observed_speeds)
    full = full_days({day: counts[day] for day in days})
    count = 0 if city.evaluation.test_from else held_out_for_test(len(full))
    return [day for day in days if not count or day < full[-count]]


@lru_cache(maxsize=2)
def row_counts(table: Stored) -> dict[date, int]:
    return {day: pq.read_metadata(path).num_rows for day, path in zip(table.days, sorted(table.paths), strict=True)}
