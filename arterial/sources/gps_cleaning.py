"""The rules that are particular to GPS: off the map, repeats, jumps, and a wrong datum."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from arterial.arrays import METRES_PER_DEGREE, Array, as_before, first_true
from arterial.city.options import Datum
from arterial.city.settings import City
from arterial.compiled import kernel
from arterial.lake.store import Stored
from arterial.matching.points import first_of_each
from arterial.matching.stored import stored_matcher
from arterial.matching.tracks import NOISE_M, Track, metres_between, read_track
from arterial.network.datum import from_wgs84, in_china, to_wgs84
from arterial.network.stored import stored_network
from arterial.quality.rules import FAULT, READ, Rule, Test
from arterial.sources.cleaning import Cleaner
from arterial.sources.gps import GPS, GPS_POINTS
from arterial.sources.map_box import PLACE_RULES, MapBox, misplaced

_LOOK_BACK = 8  # so up to seven wild fixes in a row can go
_BREAK_COST = 3.6  # in fixes: four that agree with each other outweigh a step that nothing explains
_MIN_HEADING_M = 5.0
_SAMPLE_SIZE, _MIN_SAMPLE = 2000, 20


class GpsCleaner(Cleaner):
    source, table = GPS, GPS_POINTS

    def __init__(self, city: City, links: Stored | None, banned_turns: Stored | None) -> None:
        super().__init__(city, stored_network(links, banned_turns) if links and banned_turns else None)
        self._tables = (links, banned_turns) if links and banned_turns else None
        self._box = MapBox(city, self.roads)
        self._samples: list[Array] = []
        top = city.cleaning.max_speed_kmh
        self.columns = [replace(c, bounds=(0, top)) if c.name == "speed_kmh" else c for c in GPS.columns]
        self.rules = [
            Rule("invalid_polyline", "Its polyline is not a list of [lon, lat] pairs.", READ),
            *PLACE_RULES,
            Rule("repeat", "Another row has its vehicle there in that second.", FAULT, counts_toward_breach=False),
            Rule(
                "same_minute",
                "Another row has its vehicle elsewhere in that minute, and neither has seconds.",
                FAULT,
                "Export the times with their seconds, which spreadsheets drop.",
            ),
            Rule(
                "jump",
                f"Reaching it from its neighbours takes more than {top:g} km/h.",
                Test("jump_kmh", "between", high=top),
                "Check that no two vehicles share an id, and that the times have their seconds.",
            ),
        ]

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        track = read_track(rows)
        is_placed = np.asarray(rows["problem"].is_null()) & np.isfinite(track.lon + track.lat)
        faults = self._box.faults(track.lon, track.lat)
        self._samples.append(np.array([track.lon, track.lat])[:, is_placed][:, :: len(rows) // _SAMPLE_SIZE + 1])

        # Copies go first, or they would lend a wild fix their weight.
        series = np.cumsum(first_of_each(rows.select(GPS.series)))
        is_repeat, jump_kmh = np.zeros(len(rows), bool), np.zeros(len(rows))
        usable = np.flatnonzero(is_placed & ~faults["off_map"])
        is_repeat[usable] = _as_before(series[usable], *(values[usable] for values in track))
        usable = usable[~is_repeat[usable]]
        jump_kmh[usable] = _jumps(
            Track(*(values[usable] for values in track)), series[usable], self.city.cleaning.max_speed_kmh
        )
        usable = usable[jump_kmh[usable] <= self.city.cleaning.max_speed_kmh]
        is_tied = np.zeros(len(rows), bool)
        is_tied[usable] = _as_before(series[usable], track.seconds[usable])
        has_seconds = np.bincount(series, np.round(track.seconds, 3) % 60 > 0) > 0
        is_repeat |= is_tied & has_seconds[series]  # two fixes within one second

        return {
            "fault": first_true(faults | {"repeat": is_repeat, "same_minute": is_tied}),
            "jump_kmh": pa.array(jump_kmh),
        }

    def derive(self, kept: pa.Table) -> dict[str, pa.Array]:
        lon, lat, seconds = read_track(kept)
        east, north = np.diff(lon) * np.cos(np.radians(lat[1:])) * METRES_PER_DEGREE, np.diff(lat) * METRES_PER_DEGREE
        is_step = as_before(kept, GPS.series)[1:] & (np.diff(seconds) <= self.city.trips.max_gap_s)
        metres = np.hypot(east, north)
        speed = metres / np.where(is_step, np.diff(seconds), np.nan) * 3.6
        speed[speed > self.city.cleaning.max_speed_kmh] = np.nan
        heading = np.where((speed > 0) & (metres >= _MIN_HEADING_M), np.degrees(np.arctan2(east, north)) % 360, np.nan)

        def of_fixes(of_steps: Array) -> pa.Array:
            values = np.where(np.r_[False, is_step], np.r_[np.nan, of_steps], np.r_[of_steps, np.nan])
            return pa.array(np.round(values[: len(kept)], 1), from_pandas=True)

        return {
            "derived_speed_kmh": of_fixes(speed),
            "derived_heading_deg": of_fixes(heading),
        }

    def breach(self, rejected: Counter[str], row_count: int) -> str | None:
        lon, lat = np.concatenate([np.empty((2, 0)), *self._samples], axis=1)
        west, south, east, north = self._box.bounds
        if (
            self._tables
            and len(lon) >= _MIN_SAMPLE
            and in_china(np.array([west, east]), np.array([south, north])).any()
        ):
            matcher = stored_matcher(self.city, *self._tables)
            near = (lon > west - 0.02) & (lon < east + 0.02) & (lat > south - 0.02) & (lat < north + 0.02)
            if cause := _wrong_datum(lon[near], lat[near], matcher.distance_to_road_m):
                return cause
        return misplaced(rejected, row_count)


def _as_before(*columns: Array) -> Array:
    return np.asarray(np.all([np.diff(values, prepend=np.nan) == 0 for values in columns], axis=0))


def _wrong_datum(lon: Array, lat: Array, distance_to_road_m: Callable[[Array, Array], Array]) -> str | None:
    """A shift that brings the fixes much closer to the roads is the one that they lack."""
    lon, lat = np.unique(np.round([lon, lat], 5), axis=1)
    if len(lon) < _MIN_SAMPLE or (as_given := distance_to_road_m(lon, lat).mean()) < 12:
        return None
    datums: tuple[Datum, ...] = ("gcj02", "bd09")
    shifts = {
        **{f'They look like {d}: set datum = "{d}" in [[gps]].': to_wgs84(lon, lat, d) for d in datums},
        **{
            f'Set datum = "{d}" in [roads] if the map is in it, or else "wgs84" in [[gps]].': from_wgs84(lon, lat, d)
            for d in datums
        },
    }
    distance, remedy = min((distance_to_road_m(*shifted).mean(), remedy) for remedy, shifted in shifts.items())
    if distance > as_given / 2.5:
        return None
    east, north = np.mean(shifts[remedy][0] - lon) * np.cos(np.radians(lat.mean())), np.mean(shifts[remedy][1] - lat)
    offset_m = np.hypot(east, north) * METRES_PER_DEGREE
    return f"the fixes are offset from the roads by about {offset_m:.0f} m, the shift of another datum. {remedy}"


def _jumps(track: Track, series: Array, max_speed_kmh: float) -> Array:
    """The speed needed to reach each fix that lies off its series' longest chain, from the chain; 0 for the rest."""
    is_kept, starts = np.zeros(len(series), bool), np.flatnonzero(np.diff(series, prepend=-1, append=-1))
    _keep_longest_chains(
        track, starts, max_speed_kmh / 3.6, np.empty(len(series)), np.empty(len(series), np.int64), is_kept
    )
    speeds, (chain, wild) = np.zeros(len(series)), (np.flatnonzero(is_kept), np.flatnonzero(~is_kept))
    after = np.searchsorted(chain, wild)
    for other in (chain[np.maximum(after - 1, 0)], chain[np.minimum(after, len(chain) - 1)]):
        east = (track.lon[wild] - track.lon[other]) * np.cos(np.radians(track.lat[wild]))
        metres = np.hypot(east, track.lat[wild] - track.lat[other]) * METRES_PER_DEGREE
        needed = metres / np.maximum(np.abs(track.seconds[wild] - track.seconds[other]), 1e-3) * 3.6
        speeds[wild] = np.maximum(speeds[wild], needed * (series[wild] == series[other]))
    return speeds


@kernel
def _keep_longest_chains(
    track: Track, starts: Array, max_speed_ms: float, score: Array, back: Array, is_kept: Array
) -> None:
    """Keep, of each series, the most fixes that one vehicle could have visited; of equal chains, the shortest.

    Testing each fix against the one before would reject the neighbours of a wild fix with it, or everything after a
    wild first fix.
    """
    for series in range(len(starts) - 1):
        first, end, best = starts[series], starts[series + 1], starts[series]
        for fix in range(first, end):
            score[fix], back[fix] = 1.0, -1
            if fix > first and score[best] > _BREAK_COST:
                score[fix], back[fix] = score[best] + 1 - _BREAK_COST, best
            for earlier in range(fix - 1, max(first, fix - _LOOK_BACK) - 1, -1):
                if score[earlier] + 1 > score[fix]:
                    metres = metres_between(track, earlier, fix)
                    if metres <= max_speed_ms * (track.seconds[fix] - track.seconds[earlier]) + NOISE_M:
                        offer = score[earlier] + 1 - min(metres * 1e-6, 0.01)
                        if offer > score[fix]:
                            score[fix], back[fix] = offer, earlier
            best = fix if score[fix] > score[best] else best
        while best >= 0:
            is_kept[best], best = True, back[best]
