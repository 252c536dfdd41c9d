"""A city's observed speeds as a panel, merged over their sources."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from arterial.arrays import Array, in_metres, numbers_of
from arterial.city.settings import City
from arterial.features.calendar import Calendar, calendar_of
from arterial.features.conditions import condition_feeds
from arterial.features.graphs import Neighbours
from arterial.features.monitoring import UNMEASURED
from arterial.features.panel import Feed, Panel, Readings, Timely
from arterial.features.periods import learning_days, real_days
from arterial.features.reported import camera_feeds, incident_feeds
from arterial.features.stored import instants_of, numbers_in
from arterial.features.vectors import vector_attributes
from arterial.lake.store import Stored
from arterial.tables.features import TRAILING_DAYS

_MAX_CELLS, _MIN_DAYS = 80_000_000, 14


class Speeds:
    """`tables` are the feature store's, by name. Each that is left out is left out of the panel."""

    def __init__(self, city: City, tables: Mapping[str, Stored | None]) -> None:
        observed, weights = tables["observed_speeds"], tables["source_weights"]
        assert observed
        assert weights
        self._city, self._tables, self._observed, self._weights = city, tables, observed, weights
        self.calendar, self.days = calendar_of(city, city.speeds.slot_minutes), observed.days

    @property
    def real_days(self) -> list[date]:
        return real_days(self._observed)

    @property
    def monitored(self) -> list[str]:
        table = self._tables["monitored_links"]
        return table.read()["link_id"].to_pylist() if table else []

    @property
    def why_unmonitored(self) -> str:
        if not learning_days(self._observed, self._city):
            return f"There are no speeds{' before `test_from`' * bool(self.days)}."
        share = self._city.models.monitored_share
        return (
            f"No link is observed in {share:.0%} of the slots, so links have only their profiles. "
            f"Raise `slot_minutes` in [speeds] if readings come less often than that, or lower `monitored_share`."
        )

    @property
    def test_from(self) -> int | None:
        day = self._city.evaluation.test_from
        return self.calendar.start_of(day) if day else None

    def to_learn_from(self) -> Panel:
        """A large city gets fewer days than `history_days`, so that they fit in memory."""
        ids, test_from = self.monitored, self._city.evaluation.test_from or date.max
        most = min(self._city.models.history_days, max(_MAX_CELLS // (len(ids) * self.calendar.slots_a_day), _MIN_DAYS))
        days = learning_days(self._observed, self._city)[-most:] + [d for d in self.real_days if d >= test_from][:most]
        monitored = self._tables["monitored_links"]
        assert monitored
        panel = replace(self.panel(ids, days), is_tracked=~monitored.read()["has_detector"].to_numpy())
        if not (table := self._tables.get("link_attributes")):
            return panel
        rows = table.read().to_pandas().set_index("link_id").reindex(ids)
        places = in_metres(rows[["lon", "lat"]].to_numpy())
        telling = rows.drop(columns=["lon", "lat"]).loc[:, lambda frame: frame.nunique() > 1]
        attributes = {name: one.to_numpy(object if name == "road_class" else float) for name, one in telling.items()}
        for name, made in (("road_vector", "link_embeddings"), ("tile_vector", "tile_embeddings")):
            attributes |= vector_attributes(name, vectors, ids) if (vectors := self._tables.get(made)) else {}
        return replace(panel, attributes=attributes, places=places if np.isfinite(places).any() else None)

    def panel(self, ids: Sequence[str], days: Sequence[date]) -> Panel:
        return Panel(ids, self.calendar, self.readings(ids, days), self._graphs(ids), feeds=self._feeds(ids, days))

    def readings(self, ids: Sequence[str], days: Sequence[date]) -> dict[date, Readings]:
        key, paths = tuple(ids), dict(zip(self.days, sorted(self._observed.paths), strict=True))
        days = [day for day in days if day in paths]
        with ThreadPoolExecutor(2) as pool:
            found = pool.map(lambda day: _readings(paths[day], day, self._weights, key, self.calendar), days)
            return dict(zip(days, found, strict=True))

    def observed(self, ids: Sequence[str], day: date) -> Array:
        """At full precision."""
        return _merged(self._observed.on([day]).paths[0], day, self._weights, ids, self.calendar)[0]

    def _graphs(self, ids: Sequence[str]) -> dict[str, Neighbours]:
        if not (table := self._tables.get("link_graphs")):
            return {}
        rows, graphs = table.read(), {}
        own, other = (numbers_in(rows[name], ids) for name in ("link_id", "neighbour_id"))
        names = rows["graph"].unique().to_pylist()
        number, weight = numbers_in(rows["graph"], names), numbers_of(rows, "weight")
        for which, name in enumerate(names):
            kept = (number == which) & (own >= 0) & (other >= 0)
            graphs[name] = Neighbours.of_pairs(own[kept], other[kept], weight[kept], len(ids))
        return graphs

    def _feeds(self, ids: Sequence[str], days: Sequence[date]) -> dict[str, Timely]:
        feeds: dict[str, Timely] = {}
        if conditions := self._tables.get("known_conditions"):
            weights = {
                "weather": self._tables["link_weather_stations"],
                "air_quality": self._tables["link_air_quality_stations"],
            }
            feeds |= condition_feeds(conditions.on(days).read(), ids, weights)
        if (volumes := self._tables.get("link_volumes")) and (counted := sorted({*days} & {*volumes.days})):
            flows = np.concatenate([_flows(volumes.on([day]).paths[0], day, ids, self.calendar) for day in counted])
            slot_s = self.calendar.slot_s
            feeds["flow_vph"] = Feed(self.calendar.clock(counted).instants + slot_s, flows, slot_s)
        if texts := self._tables.get("text_readings"):
            feeds |= incident_feeds(texts, ids, days)
        if cameras := self._tables.get("image_cameras"):
            frames = self._tables["frame_counts"], self._tables["frame_embeddings"]
            feeds |= camera_feeds(*frames, cameras, ids, days, self.calendar.slot_s)
        return feeds


def _cells(
    path: Path, day: date, columns: list[str], ids: Sequence[str], calendar: Calendar
) -> tuple[pa.Table, Array, int]:
    """One day's rows for these links, where each lies in [slot, link], and the size of that."""
    rows = pq.read_table(
        path, columns=["link_id", "slot", *columns], read_dictionary=["link_id", "source"], partitioning=None
    )
    link, instants = numbers_in(rows["link_id"], ids), calendar.clock_of(day).instants
    slot = (instants_of(rows["slot"]) - instants[0]) // calendar.slot_s
    kept = (link >= 0) & (slot >= 0) & (slot < len(instants))
    return rows.select(columns).filter(kept), (slot * len(ids) + link)[kept], len(instants) * len(ids)


def _merged(path: Path, day: date, weights: Stored, ids: Sequence[str], calendar: Calendar) -> tuple[Array, Array]:
    """Each source weighs by the inverse of its variance. A lone source's speed comes out as it went in."""
    (rows, cells, size), known = (
        _cells(path, day, ["source", "speed_kmh", "sample_count"], ids, calendar),
        weights.read(),
    )
    source, count = numbers_in(rows["source"], known["source"].to_pylist()), numbers_of(rows, "sample_count")
    base, vehicle = (np.r_[numbers_of(known, f"{name}_variance"), UNMEASURED[name]][source] for name in UNMEASURED)
    weight = 1 / (base + vehicle / count)
    with np.errstate(invalid="ignore"):
        speed = np.bincount(cells, weight * numbers_of(rows, "speed_kmh"), size) / np.bincount(cells, weight, size)
    return speed.round(3).reshape(-1, len(ids)), np.bincount(cells, count, size).reshape(-1, len(ids))


@lru_cache(maxsize=TRAILING_DAYS + 4)
def _readings(path: Path, day: date, weights: Stored, ids: tuple[str, ...], calendar: Calendar) -> Readings:
    speed, count = _merged(path, day, weights, ids, calendar)
    return Readings.of(speed, np.minimum(count, 1000))


def _flows(path: Path, day: date, ids: Sequence[str], calendar: Calendar) -> Array:
    rows, cells, size = _cells(path, day, ["flow_vph"], ids, calendar)
    flows = np.full(size, np.nan, np.float16)
    flows[cells] = np.minimum(numbers_of(rows, "flow_vph"), 60_000)
    return flows.reshape(-1, len(ids))
