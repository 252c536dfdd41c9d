"""Trips and searches from a journey app."""

from collections import Counter

import numpy as np
import pyarrow as pa

from arterial.arrays import METRES_PER_DEGREE, first_true, numbers_of, seconds
from arterial.city.entries import Files
from arterial.city.settings import City
from arterial.quality.rules import FAULT, Rule
from arterial.sources.cleaning import REPEAT, Cleaner
from arterial.sources.declaration import Cells, Source
from arterial.sources.map_box import PLACE_RULES, MapBox, misplaced
from arterial.sources.reading import values
from arterial.tables.columns import LAT, LON, TIME
from arterial.tables.declaration import Column, label

_ROAD_M = 300
_MAX_KMH = 400  # a fast train
_ENDS = ("origin", "destination")
_MODES = {
    "walk": "walking foot pedestrian 步行",
    "bike": "bicycle cycling cycle ebike scooter 骑行 自行车 单车",
    "car": "drive driving auto 驾车 自驾",
    "taxi": "cab ridehail 打车 出租车 网约车",
    "transit": "bus metro subway tram train rail ferry pt public_transport 公交 地铁",
    "other": "",
}


def _worded(cells: Cells, options: Files) -> Cells:
    modes = {word: mode for mode, words in _MODES.items() for word in words.split()}
    kind = (
        values.replaced(cells["kind"], {"搜索": "search", "行程": "trip"})
        if "kind" in cells
        else pa.repeat("trip", len(cells["user_id"]))
    )
    return (
        cells
        | {"kind": kind}
        | ({"mode": values.replaced(values.choice(cells["mode"]), modes)} if "mode" in cells else {})
    )


APP_TRIPS = Source(
    "app_trips",
    (
        Column("user_id", "VARCHAR", "A keyed hash of the user's id.", required=False, is_personal=True),
        TIME.meaning("When the trip began, or the search was made."),
        Column("ended_at", "TIMESTAMPTZ", "When the trip ended.", required=False),
        label("kind", "What the row records.", "trip", "search"),
        label("mode", "How they went, or asked to go.", *_MODES),
        *(
            column.named(f"{end}_{column.name}", f"The {end}'s {word}.")
            for end in _ENDS
            for column, word in ((LON, "longitude"), (LAT, "latitude"))
        ),
    ),
    series=("user_id",),
    may_be_anonymous=True,
    clean_name="app_trips",
    period="month",
    refine=_worded,
)


class AppTripCleaner(Cleaner):
    source = APP_TRIPS
    table = APP_TRIPS.clean_table(
        "Every app trip and search that passed the cleaning rules.",
        Column("distance_m", "DOUBLE", "The straight line from origin to destination."),
        *(label(f"{end}_link_id", f"The link nearest to the {end}, within {_ROAD_M} m.") for end in _ENDS),
        *(Column(f"{end}_cell", "VARCHAR", f"The H3 cell of the {end}.") for end in _ENDS),
    )
    uses_roads = True
    rules = (
        *PLACE_RULES,
        REPEAT,
        Rule(
            "impossible_trip",
            f"It ends before it begins, or is faster than {_MAX_KMH} km/h.",
            FAULT,
            "Check which column is which.",
        ),
    )

    @staticmethod
    def settings(city: City) -> object:
        return city.cells

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        """A trip into or out of the city stays: only one with neither end on the map is off it."""
        box = MapBox(self.city, self.roads)
        (lon, lat), (end_lon, end_lat) = ((numbers_of(rows, name) for name in place) for place in self.source.places)
        start, end = box.faults(lon, lat), box.faults(end_lon, end_lat)
        metres = np.hypot((end_lon - lon) * np.cos(np.radians(lat)), end_lat - lat) * METRES_PER_DEGREE
        faults = {"swapped": start["swapped"] | end["swapped"], "off_map": start["off_map"] & end["off_map"]}
        faults |= {"repeat": self.repeats(rows)["repeat"]}
        faults["off_map"] |= ((lon == 0) & (lat == 0)) | ((end_lon == 0) & (end_lat == 0))
        took_s = seconds(rows["ended_at"]) - seconds(rows["time"])
        faults["impossible_trip"] = (took_s < 0) | (metres * 3.6 > _MAX_KMH * (took_s + 60))
        return {"fault": first_true(faults), "distance_m": pa.array(metres.round())}

    def derive(self, kept: pa.Table) -> dict[str, pa.Array]:
        import h3

        derived, resolution = {}, self.city.cells.h3_resolution
        for end in _ENDS:
            lon, lat = numbers_of(kept, f"{end}_lon"), numbers_of(kept, f"{end}_lat")
            derived[f"{end}_cell"] = pa.array(
                [h3.latlng_to_cell(*place, resolution) for place in zip(lat, lon, strict=True)], pa.string()
            )
            derived[f"{end}_link_id"] = self.nearest_links(kept, _ROAD_M, f"{end}_")
        return derived

    def breach(self, rejected: Counter[str], row_count: int) -> str | None:
        return misplaced(rejected, row_count)
