"""What the encoders and their uses learn from, and its split by time."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from arterial.city.settings import City
from arterial.embeddings.paths import Paths
from arterial.features.calendar import calendar_of
from arterial.features.periods import MIN_DAYS, days_before_test, real_days, row_counts
from arterial.features.weekly import Weekly
from arterial.lake.sql import Sql
from arterial.lake.store import Stored
from arterial.network.stored import stored_network

MAX_DAYS = 366
_TEST_SHARE, _VALIDATION_SHARE = 0.2, 0.15


class Periods(NamedTuple):
    training: list[date]
    validation: list[date]
    test: list[date]


class History:
    """`tables` are by name. Only the map's are needed."""

    def __init__(self, city: City, tables: Mapping[str, Stored | None], sql: Sql) -> None:
        links, banned_turns = tables["links"], tables["banned_turns"]
        assert links
        assert banned_turns
        self.city, self.options, self.calendar = city, city.models.embeddings, calendar_of(city, 60)
        self.network, self._links, self._tables, self._sql = stored_network(links, banned_turns), links, tables, sql
        self.ids = pa.array(self.network.link_ids, pa.string())

    @cached_property
    def periods(self) -> Periods:
        """By shares of the observed speeds. The test period holds the forecasts' too, since those use the vectors."""
        if not (observed := self._tables.get("observed_speeds")):
            return Periods([], [], [])
        counts, test_from = row_counts(observed), self.city.evaluation.test_from

        def parted(days: list[date], share: float) -> tuple[list[date], list[date]]:
            later = np.cumsum([counts[day] for day in reversed(days)])
            held_out = int(np.clip(np.abs(later - share * later[-1]).argmin() + 1, 1, len(days) - 1))
            return days[:-held_out], days[-held_out:]

        days = real_days(observed)
        before = self._recent([day for day in days if day < (test_from or date.max)])
        if not test_from and len(before) >= MIN_DAYS:
            test_from = min(parted(before, _TEST_SHARE)[1][0], days_before_test(observed, self.city)[-1] + timedelta(1))
        test = self._recent([day for day in days if day >= (test_from or date.max)])
        before = [day for day in before if day < (test_from or date.max)]
        return Periods(*(parted(before, _VALIDATION_SHARE) if len(before) >= MIN_DAYS - 1 else (before, [])), test)

    @property
    def live_days(self) -> list[date]:
        """What may be learned from once the scores are in."""
        training, validation, test = self.periods
        return training + validation + ([] if self.city.evaluation.test_from else test)

    @property
    def card(self) -> dict[str, object]:
        """For `models`."""
        starts = [self.calendar.start_of(days[0]) if days else None for days in self.periods]
        ends = [self.calendar.start_of(days[-1] + timedelta(1)) for days in self.periods if days]
        named = dict(zip(("data_from", "validation_from", "test_from"), starts, strict=True))
        return named | {"data_to": max(ends, default=None), "settings": self.options.model_dump_json()}

    @cached_property
    def weekly(self) -> Weekly:
        observed = self._tables["observed_speeds"]
        assert observed
        return Weekly(observed, self._links, self.city, self._sql)

    def paths(self, days: Sequence[date]) -> Paths | None:
        """The sound routes of those days, if the city has GPS."""
        trips, traversals = self._tables.get("trips"), self._tables.get("link_traversals")
        if not (trips and traversals):
            return None
        return Paths.read(trips, traversals, self.ids, days).sound(self.city.speeds.min_quality)

    def _recent(self, days: list[date]) -> list[date]:
        """As many as have `max_routes` trips, but enough to split."""
        days, trips = days[-MAX_DAYS:], self._tables.get("trips")
        counts = row_counts(trips) if trips else {}
        later = np.cumsum([counts.get(day, 0) for day in reversed(days)])
        return days[-max(int(np.sum(later <= self.options.max_routes)), MIN_DAYS + 3) :]
