import numpy as np
import pandas as pd
import pytest

from tests.towns import MONDAY, drive, places

SETTINGS = '[[plate_reads]]\npath = "reads.csv"\nsites = "cameras.csv"\n'
CAMERAS = places(A=(0, 0), B=(400, 0), C=(400, 400), D=(1000, 0))


def reads(journeys, start=f"{MONDAY} 08:00", apart_s=5):
    """Each journey is a plate, and then cameras with the seconds at which it passed them."""
    rows = [
        (camera, pd.Timestamp(start) + pd.Timedelta(seconds=number * apart_s + second), plate)
        for number, (plate, passes) in enumerate(journeys)
        for camera, second in passes
    ]
    return pd.DataFrame(rows, columns=["camera_id", "time", "plate"])


def flow(count, *passes, name="CAR"):
    return [(f"{name}{number}", passes) for number in range(count)]


def test_speeds_come_from_the_vehicles_that_drove_straight_through(town):
    journeys = [
        *flow(12, ("A", 0), ("B", 40), ("D", 100)),
        ("ab-123", [("A", 0), ("A", 2)]),
        ("AB 123", [("B", 35)]),
        ("STOPPED", [("A", 0), ("B", 600)]),
        ("CLONE", [("A", 0), ("B", 2)]),
        ("MISSED", [("A", 0), ("D", 100)]),
        *((plate, [("A", 0), ("B", 200)]) for plate in ("无牌", "未识别", "", "京A1**45")),
    ]
    town.using(SETTINGS, reads_csv=reads(journeys), cameras_csv=CAMERAS).built()
    assert town.rejected() == {"unread_plate": 8, "double_read": 1}
    assert dict(town.sql("SELECT outcome, count(*) FROM camera_passages GROUP BY 1")) == {
        "kept": 25,
        "too_slow": 1,
        "too_fast": 1,
    }
    assert town.sql("SELECT link_id, source, round(speed_kmh), sample_count FROM observed_speeds ORDER BY 1") == [
        *((link, "plate_reads", 36, 13) for link in ("a0-b0", "b0-c0")),
        *((link, "plate_reads", 36, 12) for link in ("c0-d0", "d0-e0", "e0-f0")),
    ]


def test_a_jam_is_not_taken_for_stopping(town):
    journeys = [
        (f"CAR{number}", [("A", 0), ("B", 40 if number < 60 else 400 + number % 7 * 9)]) for number in range(120)
    ]
    town.using(SETTINGS, reads_csv=reads(journeys), cameras_csv=CAMERAS).built()
    assert town.one("SELECT avg((outcome = 'kept')::INT) FROM camera_passages WHERE travel_s > 300") > 0.95


def test_a_passage_across_midnight_counts_once(town):
    rows = reads(flow(6, ("A", 0), ("B", 40)), start=f"{MONDAY} 23:59:25", apart_s=8)
    town.using(SETTINGS, reads_csv=rows, cameras_csv=CAMERAS).built()
    assert town.sql("SELECT day(day), count(*) FROM camera_passages GROUP BY 1 ORDER BY 1") == [(15, 5), (16, 1)]
    assert town.sql("SELECT day(day), sample_count FROM observed_speeds WHERE link_id = 'a0-b0' ORDER BY 1") == [
        (15, 2),
        (16, 4),
    ]


def test_turns_are_counted_from_plates_and_from_trips(town):
    journeys = flow(4, ("A", 0), ("B", 40), ("C", 80)) + flow(3, ("A", 0), ("B", 40), ("D", 100), name="VAN")
    town.put("a.csv", drive(((50, 0), (400, 0), (400, 350)))).settle(more=SETTINGS)
    town.write(reads_csv=reads(journeys), cameras_csv=CAMERAS).built()
    assert town.sql(
        "SELECT source, to_link_id, movement, vehicle_count FROM turning_counts WHERE from_link_id = 'b0-c0' "
        "ORDER BY ALL"
    ) == [
        ("gps", "c0-c1", "left", 1),
        ("plate_reads", "c0-c1", "left", 4),
        ("plate_reads", "c0-d0", "straight", 3),
    ]


@pytest.mark.parametrize("ahead_s", [0, 10])
def test_a_clock_that_is_off_is_noticed(town, ahead_s):
    waits = np.random.default_rng(1).exponential(15, (60, 4)).round()
    journeys = [
        (
            f"CAR{number}{first}{second}",
            [(first, ahead_s * (first == "B")), (second, seconds + wait + ahead_s * (second == "B"))],
        )
        for number, own in enumerate(waits)
        for (first, second, seconds), wait in zip(
            (("A", "B", 40), ("B", "A", 40), ("B", "D", 60), ("D", "B", 60)), own, strict=True
        )
    ]
    town.using(SETTINGS, reads_csv=reads(journeys), cameras_csv=CAMERAS).built()
    assert town.sql("SELECT ahead_s, is_suspect FROM camera_clocks WHERE camera_id = 'B'") == [
        (pytest.approx(ahead_s, abs=1.5), bool(ahead_s))
    ]


def test_real_passages_give_their_travel_times_with_no_map(town, real_data):
    trips = pd.read_csv(real_data / "kddcup2017-tollgate/trajectories_table5_training2.csv.gz")[:1400]
    start = pd.to_datetime(trips["starting_time"])
    rows = pd.concat(
        pd.DataFrame({"camera_id": camera, "time": time, "plate": "V" + trips.index.astype(str)})
        for camera, time in (
            (trips["intersection_id"], start),
            (trips["tollgate_id"], start + pd.to_timedelta(trips["travel_time"], "s")),
        )
    )
    town.using('[[plate_reads]]\npath = "reads.csv"', roads=False, reads_csv=rows).built()
    truth = trips.groupby(["intersection_id", trips["tollgate_id"].astype(str)])["travel_time"].median()
    for first, second, found in town.sql(
        "SELECT from_camera, to_camera, median(travel_s) FROM camera_travel_times GROUP BY ALL"
    ):
        assert found == pytest.approx(truth[first, second], rel=0.1)
    assert town.one("SELECT count(*) FROM camera_passages WHERE outcome = 'kept'") > 0.93 * len(trips)


@pytest.mark.parametrize("corner", [(402, 3), (403, 11)])
def test_a_camera_on_a_corner_invents_no_turn(town, corner):
    cameras = places(A=(0, 0), B=corner, D=(1000, 0))
    town.using(SETTINGS, reads_csv=reads(flow(5, ("A", 0), ("B", 40), ("D", 100))), cameras_csv=cameras).built()
    assert town.sql(
        "SELECT movement, vehicle_count FROM turning_counts WHERE 'b0-c0' = from_link_id OR 'c0-d0' = to_link_id"
    ) == [("straight", 5)]


def test_a_pair_that_only_a_few_take_and_all_by_a_detour_gives_no_speed(town):
    journeys = flow(20, ("A", 0), ("B", 40)) + flow(3, ("B", 0), ("C", 500), name="LOST")
    town.using(SETTINGS, reads_csv=reads(journeys), cameras_csv=CAMERAS).built()
    assert town.sql("SELECT DISTINCT to_camera FROM camera_travel_times") == [("B",)]
