"""Rides: where people were picked up and dropped off, on H3 cells."""

from datetime import date, timedelta

import h3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from arterial.arrays import Array
from arterial.city.days import day_span
from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.matching.daily import fixes_around
from arterial.matching.points import IDS, first_of_each
from arterial.matching.tracks import cut_trips, read_track
from arterial.tables.declaration import with_columns
from arterial.tables.trips import CELLS, RIDES

_LONGEST_SILENCE = timedelta(hours=1)  # within one ride, as in a tunnel or beyond the map's edge


def find_rides(gps_points: Stored, city: City, day: date, sql: Sql) -> Made:
    """A ride is a trip that the file names, or else a spell of being occupied, or else a move between stops."""
    start, end = (instant.timestamp() for instant in day_span(day, city.timezone))
    cells: set[str] = set()
    for fixes in fixes_around(gps_points, city, day, sql):
        track = read_track(fixes)
        is_named, is_flagged = (np.asarray(fixes[name].is_valid()) for name in ("trip_id", "occupied"))
        is_new, silence = first_of_each(fixes.select(IDS)), np.diff(track.seconds, prepend=np.inf)
        is_first = first_of_each(fixes.select([*IDS, "occupied"])) | (silence > _LONGEST_SILENCE.total_seconds())
        is_seen = ~is_new & (silence <= city.trips.max_gap_s)  # the change that comes with a fix
        is_seen[1:] &= is_flagged[:-1] & is_flagged[1:]
        if not (is_named | is_flagged).all():
            between_stops = cut_trips(track, is_first, city.trips, city.cleaning.max_speed_kmh)[0]
            is_first = np.where(is_named | is_flagged, is_first, between_stops)

        first = np.flatnonzero(is_first)
        last = np.r_[first[1:], len(fixes)] - 1
        by_flag = is_flagged[first] & ~(is_named[first] & is_new[first] & np.r_[is_new[1:], True][last])
        is_ride = np.asarray(fixes["occupied"].fill_null(True))[first] & (by_flag | (last > first))
        chosen = is_ride & (track.seconds[first] >= start) & (track.seconds[first] < end)
        first, last, by_flag = first[chosen], last[chosen], by_flag[chosen]
        is_seen = np.r_[is_seen | (is_new & is_named), is_named[-1]]
        ends = [pa.array(fix, mask=by_flag & ~is_seen[change]) for fix, change in ((first, first), (last, last + 1))]
        origin, destination = (_cells(fixes.take(fix), city.cells.h3_resolution) for fix in ends)
        cells.update(origin.drop_null().unique().to_pylist(), destination.drop_null().unique().to_pylist())
        heads = fixes.take(first)
        rides = with_columns(
            heads,
            given_trip_id=heads["trip_id"],
            day=day,
            basis=_basis(by_flag, is_named[first]),
            picked_up_at=fixes["time"].take(ends[0]),
            dropped_off_at=fixes["time"].take(ends[1]),
            origin_cell=origin,
            destination_cell=destination,
        )
        yield RIDES, rides.filter(pc.or_(origin.is_valid(), destination.is_valid()))
    yield CELLS, _outlines(sorted(cells))


def _basis(by_flag: Array, is_named: Array) -> pa.Array:
    return pa.array(np.select([by_flag, is_named], ["occupied", "trip_id"], "stops"))


def _cells(fixes: pa.Table, resolution: int) -> pa.Array:
    places = zip(fixes["lat"].to_pylist(), fixes["lon"].to_pylist(), strict=True)
    return pa.array(
        [None if lat is None else h3.latlng_to_cell(lat, lon, resolution) for lat, lon in places], pa.string()
    )


def _outlines(cells: list[str]) -> pa.Table:
    lat, lon = np.reshape([h3.cell_to_latlng(cell) for cell in cells], (-1, 2)).T
    shapes = [shapely.Polygon(np.flip(h3.cell_to_boundary(cell), axis=1)).wkb for cell in cells]
    return pa.table({"cell": cells, "lon": lon, "lat": lat, "geometry": shapes})
