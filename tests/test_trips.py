import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arterial.city.options import Trips
from arterial.matching.tracks import Track, cut_trips
from tests.towns import HELSINKI, MONDAY, along, drive, fixes_at

RING = [(0, 0), (1000, 0), (1000, 1000), (0, 1000)]


def trips(town, *fixes):
    assert town.put("a.csv", pd.concat(fixes)).problems() == []
    return town.sql(
        "SELECT strftime(started_at, '%H:%M:%S'), strftime(ended_at, '%H:%M:%S') FROM trips ORDER BY started_at"
    )


def with_wait(seconds, **columns):
    return fixes_at([(x, 0) for x in [50, 150, 250, *[350] * (seconds // 10 + 1), 450, 550, 650, 750]], **columns)


def speed_on(town, link):
    return town.one(f"SELECT sum(driven_m) / sum(driven_s) * 3.6 FROM observed_speeds WHERE link_id = '{link}'")


def test_a_gap_splits_a_trip(town):
    assert len(trips(town, drive([(50, 0), (450, 0)]), drive([(550, 0), (950, 0)], start=f"{MONDAY} 08:06"))) == 2


def test_a_stop_splits_a_trip_and_its_time_is_in_no_speed(town):
    assert trips(town, with_wait(600)) == [("08:00:00", "08:00:30"), ("08:10:30", "08:11:10")]
    assert speed_on(town, "b0-c0") == pytest.approx(36, abs=0.1)
    assert town.sql("SELECT reason, count(*) FROM unmatched_fixes GROUP BY 1") == [("standing", 59)]


def test_a_queue_stays_in_its_trip_and_slows_its_link(town):
    assert len(trips(town, with_wait(100))) == 1
    assert (speed_on(town, "b0-c0"), speed_on(town, "c0-d0")) == pytest.approx((6, 36), abs=0.1)


def test_a_wait_before_moving_off_is_left_out(town):
    assert trips(town, fixes_at([(x, 0) for x in [50, 52, 49, 50, 150, 250, 350, 351]])) == [("08:00:30", "08:01:00")]


def test_a_change_of_occupancy_splits_and_only_the_fare_gives_speeds(town):
    fixes = drive()
    assert len(trips(town, fixes.assign(occupied=(fixes.index >= 5) & (fixes.index < 15)))) == 3
    assert town.one("SELECT list(link_id ORDER BY link_id) FROM observed_speeds") == [
        "d0-e0",
        "e0-f0",
        "f0-f1",
        "f1-f2",
    ]


def test_speed_is_distance_over_time_not_a_mean_of_speeds(town):
    trips(town, drive(kmh=18, vehicle="slow"), drive(kmh=54, vehicle="fast"))
    assert town.sql(
        "SELECT round(speed_kmh, 1), sample_count, strftime(slot, '%H:%M'), source FROM observed_speeds "
        "WHERE link_id = 'b0-c0'"
    ) == [(27, 2, "08:00", "gps")]


def test_a_trip_across_midnight_is_whole_and_each_day_has_its_slots(town):
    assert trips(town, drive(start=f"{MONDAY} 23:58:30")) == [("23:58:30", "00:01:40")]
    assert town.sql(
        "SELECT strftime(slot, '%d %H:%M'), sum(sample_count) FROM observed_speeds GROUP BY 1 ORDER BY 1"
    ) == [
        ("15 23:55", 5),
        ("16 00:00", 5),
    ]


@pytest.mark.parametrize(("day", "slot_count"), [("2024-03-31", 276), ("2024-10-27", 300)])
def test_a_day_on_which_the_clocks_change_has_all_its_slots(town, day, slot_count):
    start = pd.Timestamp(day, tz="Europe/Helsinki") - pd.Timedelta(hours=1)
    fixes = drive(RING * 250, every_s=30, start=start)
    trips(town, fixes.assign(time=fixes["time"].dt.tz_localize(None)))
    assert town.one(f"SELECT count(DISTINCT slot) FROM observed_speeds WHERE slot::DATE = '{day}'") == slot_count
    assert town.one("SELECT count(*) FROM rejected_rows") == 0
    assert town.one("SELECT max(epoch(ended_at) - epoch(started_at)) FROM trips") <= 10 * 3600
    assert town.one("SELECT sum(fix_count) FROM trips") == len(fixes)


def test_two_given_trips_with_one_vehicle_and_start_keep_apart(town):
    trips(town, drive(trip_id="a"), drive(trip_id="b", kmh=30))
    assert town.one("SELECT count(DISTINCT trip_id) FROM trips") == 2


def test_a_file_with_only_trip_ids(town):
    assert len(trips(town, drive(trip_id="a").drop(columns="vehicle_id"))) == 1
    assert town.sql("SELECT vehicle_id, basis FROM rides") == [(None, "trip_id")]


def test_rides_count_the_ends_that_were_seen(town):
    import h3

    whole, begun_unseen = drive(vehicle="a"), drive(vehicle="b")
    trips(
        town,
        whole.assign(occupied=whole.index.isin(range(1, 19))),
        begun_unseen.assign(occupied=begun_unseen.index < 19),
    )
    origin, destination = (h3.latlng_to_cell(whole["lat"][row], whole["lon"][row], 8) for row in (1, 18))
    assert town.sql("SELECT cell, pickup_count, dropoff_count FROM cell_counts ORDER BY 2 DESC") == [
        (origin, 1, 0),
        (destination, 0, 2),
    ]
    assert town.sql("SELECT origin_cell, destination_cell, hour(slot), ride_count, mean_duration_s FROM od_counts") == [
        (origin, destination, 8, 1, 170)
    ]
    assert town.one("SELECT count(*) FROM cells") == 2


def test_without_occupancy_a_ride_runs_from_stop_to_stop(town):
    trips(town, with_wait(600))
    assert town.sql("SELECT basis, count(*) FROM rides GROUP BY 1") == [("stops", 2)]


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 3, 30, 200]), st.sampled_from([20, 60, 400]), st.integers(1, 12)),
        min_size=3,
        max_size=12,
    ),
    st.integers(0, 60),
)
def test_where_the_view_begins_does_not_move_a_later_trip(spells, skipped):
    """Two days see one vehicle through different windows, and must agree."""
    metres, seconds = np.cumsum(
        [(step, pause) for step, pause, count in spells for _ in range(count)], axis=0
    ).T.astype(float)
    track = Track(*HELSINKI.to_degrees(metres, 0 * metres), seconds)

    def found(first):
        part = Track(*(values[first:] for values in track))
        starts = np.flatnonzero(cut_trips(part, np.arange(len(part.lon)) == 0, Trips(), 200)[0]) + first
        return [(a, b) for a, b in zip(starts, [*starts[1:], len(metres)], strict=True) if b - a > 1]

    skipped = min(skipped, len(metres) - 1)
    clear = seconds[skipped] + 3 * 300
    assert [trip for trip in found(skipped) if seconds[trip[0]] > clear] == [
        trip for trip in found(0) if seconds[trip[0]] > clear
    ]


def test_every_clean_fix_is_matched_or_has_a_reason(town):
    wandering = fixes_at(
        [*along([(50, 0), (950, 0)], 100), (1300, -300), (1000, 100), (1000, 200)], vehicle="b", every_s=30
    )
    trips(town, with_wait(600), wandering, drive(vehicle="c")[:1], drive(vehicle="d", start=f"{MONDAY} 23:59"))
    assert town.one("SELECT (SELECT sum(matched_fix_count) FROM trips) + count(*) FROM unmatched_fixes") == town.one(
        "SELECT count(*) FROM gps_points"
    )
    assert town.one("SELECT list(DISTINCT reason ORDER BY reason) FROM unmatched_fixes") == [
        "lone_fix",
        "no_road_nearby",
        "standing",
    ]


def test_a_blank_occupancy_splits_nothing_and_invents_no_ride(town):
    flags = [0, 0, None, None, 0, 1, 1, None, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0]
    assert len(trips(town, drive(occupied=flags))) == 3
    assert town.sql("SELECT basis, origin_cell IS NOT NULL, destination_cell IS NOT NULL FROM rides") == [
        ("occupied", True, True)
    ]
