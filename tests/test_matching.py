import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arterial import Matcher, read_network
from arterial.errors import InputError
from tests.towns import along, drive, fixes_at, grid, write_lines, write_osm

EAST = ["a0-b0", "b0-c0", "c0-d0", "d0-e0", "e0-f0"]


@pytest.fixture(scope="module")
def matcher(tmp_path_factory):
    return Matcher(read_network(write_lines(tmp_path_factory.mktemp("map") / "a.geojson", grid()), direction="both"))


def route(matcher, fixes):
    return matcher.match(fixes)["link_id"].tolist()


def eastward(*metres):
    return [(x, 0) for x in metres]


def test_fixes_a_minute_apart_give_every_link_its_times(matcher):
    found = matcher.match(fixes_at(eastward(50, 950), every_s=60))
    start = found["entered_at"][0]
    assert found["link_id"].tolist() == EAST
    assert found["seq"].tolist() == [0, 1, 2, 3, 4]
    assert found["driven_m"].tolist() == pytest.approx([150, 200, 200, 200, 150], abs=0.1)
    assert (found["left_at"] - start).dt.total_seconds().tolist() == pytest.approx([10, 23.33, 36.67, 50, 60], abs=0.02)


def test_waiting_at_a_light_is_not_a_u_turn_and_the_wait_stays_on_its_link(matcher):
    found = matcher.match(fixes_at(eastward(80, 180, 177, 175, 179, 280, 380)))
    assert found["link_id"].tolist() == EAST[:2]
    assert (found["left_at"] - found["entered_at"]).dt.total_seconds()[0] == pytest.approx(42, abs=0.5)


def test_a_real_u_turn_is_kept(matcher):
    found = matcher.match(fixes_at(eastward(20, 90, 160, 230, 300, 340, 280, 220, 150, 80)))
    assert found["link_id"].tolist() == ["a0-b0", "b0-c0", "b0-c0:r", "a0-b0:r"]
    assert found["driven_m"].tolist() == pytest.approx([180, 140, 140, 120], abs=1)


def test_a_route_that_loops_is_kept(matcher):
    fixes = drive([(50, 0), (400, 0), (400, 200), (200, 200), (200, 0), (550, 0)])
    assert route(matcher, fixes) == ["a0-b0", "b0-c0", "c0-c1", "b1-c1:r", "b0-b1:r", "b0-c0", "c0-d0"]


@pytest.mark.parametrize("wild", [[0], [4, 5], [9]])
def test_outliers_go_and_their_neighbours_stay(matcher, wild):
    points = eastward(*range(50, 951, 100))
    for number in wild:
        points[number] = (points[number][0], 1000)
    found = matcher.explain(fixes_at(points))
    assert np.flatnonzero(found.fixes["reason"] != "matched").tolist() == wild
    assert found.traversals["link_id"].tolist() == EAST


def test_three_fixes_off_the_map_leave_two_parts_and_get_a_reason(matcher):
    found = matcher.explain(
        fixes_at([*eastward(50, 150, 250), (400, -300), (500, -400), (600, -300), *eastward(750, 850, 950)], 30)
    )
    assert found.fixes["reason"].tolist() == ["matched"] * 3 + ["no_road_nearby"] * 3 + ["matched"] * 3
    assert found.traversals.groupby("part")["link_id"].agg(list).tolist() == [EAST[:2], EAST[3:]]


def test_fixes_that_a_logger_skipped_do_not_break_the_route_but_lower_its_quality(matcher):
    found = matcher.explain(fixes_at(eastward(20, 60, 100, 880, 920, 960), every_s=4))
    assert found.traversals["link_id"].tolist() == EAST
    assert found.trips["quality"][0] == pytest.approx(5 / 6, abs=0.01)


def test_quality_falls_with_distance_from_the_road(matcher):
    near, far = (matcher.explain(drive([(50, off), (950, off)])).trips["quality"][0] for off in (0, 25))
    assert near > 0.99 > 0.7 > far


def test_it_keeps_to_the_motorway_beside_a_slip_road_and_over_a_bridge(tmp_path):
    nodes = {1: (0, 0), 2: (300, 0), 3: (1200, 0), 4: (400, -14), 5: (700, -14), 6: (700, -200), 7: (700, 200)}
    ways = {
        1: ([1, 2, 3], {"highway": "motorway"}),
        2: ([2, 4, 5], {"highway": "motorway_link", "oneway": "yes"}),
        3: ([6, 5, 7], {}),
    }
    matcher = Matcher(read_network(write_osm(tmp_path / "a.osm", nodes, ways)))
    assert route(matcher, drive([(100, -9), (1100, -9)], kmh=90, every_s=4)) == ["1-0", "1-1"]


@pytest.fixture
def no_left_turn(tmp_path):
    """East along way 1, then left onto way 3, is banned. The legal way is right, round a block."""
    nodes = {1: (-400, 0), 2: (0, 0), 3: (100, 0), 4: (100, -100), 5: (0, -100), 6: (0, 400)}
    ways = {1: ([1, 2], {}), 2: ([2, 3, 4, 5, 2], {"oneway": "yes"}), 3: ([2, 6], {})}
    ban = ({"restriction": "no_left_turn"}, [("way", 1, "from"), ("node", 2, "via"), ("way", 3, "to")])
    return Matcher(read_network(write_osm(tmp_path / "a.osm", nodes, ways, [ban])))


def test_a_banned_turn_is_obeyed_when_the_fixes_allow_it(no_left_turn):
    assert route(no_left_turn, fixes_at([(-350, 0), (-100, 0), (0, 100), (0, 350)], every_s=60)) == [
        "1-0",
        "2-0",
        "3-0",
    ]


def test_a_banned_turn_is_taken_when_the_fixes_show_it(no_left_turn):
    assert route(no_left_turn, drive([(-350, 0), (0, 0), (0, 350)], every_s=3)) == ["1-0", "3-0"]


def test_a_ban_by_way_of_a_link_binds_only_those_who_began_it(tmp_path):
    nodes = {1: (-400, 0), 2: (0, 0), 3: (0, 60), 4: (-400, 60), 5: (0, -300), 6: (80, 0), 7: (80, 60)}
    one_way = {"oneway": "yes"}
    ways = {
        1: ([1, 2], one_way),
        2: ([2, 3], one_way),
        3: ([3, 4], one_way),
        4: ([5, 2], one_way),
        5: ([2, 6, 7, 3], one_way),
    }
    ban = ({"restriction": "no_u_turn"}, [("way", 1, "from"), ("way", 2, "via"), ("way", 3, "to")])
    matcher = Matcher(read_network(write_osm(tmp_path / "a.osm", nodes, ways, [ban])))
    assert route(matcher, fixes_at([(-350, 0), (-100, 0), (-100, 60), (-350, 60)], 45)) == ["1-0", "5-0", "3-0"]
    assert route(matcher, fixes_at([(0, -280), (0, -100), (-100, 60), (-350, 60)], 45)) == ["4-0", "2-0", "3-0"]


def test_a_gap_longer_than_the_table_is_searched(tmp_path):
    lines = {str(number): eastward(5 * number, 5 * number + 5) for number in range(1500)}
    matcher = Matcher(read_network(write_lines(tmp_path / "a.geojson", lines), direction="as_drawn"))
    assert matcher.match(fixes_at(eastward(0, 7500), every_s=280))["driven_m"].sum() == pytest.approx(7500, abs=10)


def test_a_trip_id_is_honoured_and_otherwise_a_gap_splits(matcher):
    fixes = pd.concat([drive([(50, 0), (450, 0)]), drive([(550, 0), (950, 0)], start="2024-01-15 09:00")])
    assert matcher.match(fixes)["trip_id"].nunique() == 2
    assert matcher.match(fixes.assign(trip_id=7))[["vehicle_id", "trip_id"]].drop_duplicates().to_numpy().tolist() == [
        ["CAB-1", 7]
    ]


def test_arrow_row_order_threads_and_the_cache_change_nothing(matcher, tmp_path):
    fixes = pd.concat(
        [drive(vehicle=f"{number:03}", every_s=5 + number % 9) for number in range(400)], ignore_index=True
    )
    expected = Matcher(matcher.network, threads=1).match(fixes)
    Matcher(matcher.network, cache_dir=tmp_path)
    (built,) = tmp_path.iterdir()
    made_ns = built.stat().st_mtime_ns
    cached = Matcher(matcher.network, threads=2, cache_dir=tmp_path)
    pd.testing.assert_frame_equal(cached.match(pa.Table.from_pandas(fixes.sample(frac=1, random_state=0))), expected)
    assert built.stat().st_mtime_ns == made_ns


def test_no_fixes_give_an_empty_frame_with_the_columns(matcher):
    assert list(matcher.match(drive()[:0]).columns) == list(matcher.match(drive()).columns)


def test_swapped_coordinates_and_missing_columns_are_named(matcher):
    with pytest.raises(InputError, match="swapping lon and lat"):
        matcher.match(drive().rename(columns={"lon": "lat", "lat": "lon"}))
    with pytest.raises(InputError, match="no column time"):
        matcher.match(drive().drop(columns="time"))


@given(
    st.lists(st.tuples(st.integers(-200, 1200), st.integers(-200, 1200)), min_size=1, max_size=30), st.integers(1, 90)
)
def test_whatever_the_fixes_each_part_is_connected_and_time_runs_forward(matcher, points, every_s):
    fixes = fixes_at(points, every_s)
    found = matcher.match(fixes).merge(matcher.network.links, on="link_id").sort_values("seq")
    assert found["seq"].tolist() == list(range(len(found)))
    assert found["driven_m"].between(0, found["length_m"] + 0.01).all()
    assert found["entered_at"].between(fixes["time"].min(), found["left_at"]).all()
    assert (found["left_at"] <= fixes["time"].max()).all()
    for _, part in found.groupby("part"):
        assert part["entered_at"].tolist()[1:] == part["left_at"].tolist()[:-1]
        assert part["from_node"].tolist()[1:] == part["to_node"].tolist()[:-1]


@given(st.lists(st.booleans(), min_size=2, max_size=5), st.integers(0, 1000))
def test_a_noisy_staircase_is_recovered(matcher, goes_east, seed):
    corners = np.cumsum([(0, 0), *([(200, 0) if east else (0, 200) for east in goes_east])], axis=0)
    points = np.array(along(corners, 50))[1:-1]
    names = [f"{chr(97 + x // 200)}{y // 200}" for x, y in corners]
    noisy = points + np.random.default_rng(seed).normal(0, 6, points.shape)
    assert route(matcher, fixes_at(noisy, 5)) == [f"{names[at]}-{names[at + 1]}" for at in range(len(goes_east))]
