import numpy as np
import pandas as pd
import pytest

from tests.towns import HELSINKI, MONDAY, a_days_work, places, times

SITED = '[[detectors]]\npath = "d.csv"\nsites = "sites.csv"\n'


def readings(*sites, count=1, every="5min", start=f"{MONDAY} 08:00", **columns):
    return pd.concat([pd.DataFrame({"site_id": site, "time": times(count, every, start), **columns}) for site in sites])


def test_sites_are_placed_by_id_ends_heading_or_position(town):
    sites = places(west=(100, 4), both=(300, 4), named=(0, 0), section=(400, 200), far=(100, 100))
    sites.loc[0, "heading_deg"], sites.loc[2, "link_id"] = 265, "e4-e5"
    sites.loc[3, ["end_lon", "end_lat"]] = HELSINKI.to_degrees(800, 200)
    town.using(SITED, d_csv=readings(*sites["site_id"], "a1-a2", speed_kmh=30), sites_csv=sites).built()
    assert dict(town.sql("SELECT site_id, link_ids FROM detector_sites")) == {
        "west": ["a0-b0:r"],
        "both": ["b0-c0", "b0-c0:r"],
        "named": ["e4-e5"],
        "section": ["c1-d1", "d1-e1"],
        "far": [],
        "a1-a2": ["a1-a2"],
    }
    assert town.sql("SELECT count(*), min(speed_kmh), max(speed_kmh) FROM observed_speeds") == [(7, 30, 30)]


def test_lanes_add_up_and_sites_in_a_row_do_not(town):
    sites = places(left=(50, 2), right=(50, -2), later=(150, 0)).assign(heading_deg=90)
    rows = [
        readings(site, count=2, every="15min", speed_kmh=speed, vehicle_count=count)
        for site, speed, count in (("left", 60, 10), ("right", 30, 20), ("later", 36, 34))
    ]
    town.using(SITED, d_csv=pd.concat(rows), sites_csv=sites).built()
    assert town.sql("SELECT DISTINCT vehicle_count, counted_s, flow_vph FROM link_volumes") == [(32, 900, 128)]
    assert town.sql("SELECT DISTINCT speed_kmh, sample_count FROM observed_speeds") == [(36, 64)]


def test_stale_stuck_and_impossible_values_go_and_true_zeros_stay(town):
    rows = [
        readings("stale", count=3, speed_kmh=50, vehicle_count=[4, 0, 0]),
        readings("stuck", count=50, speed_kmh=50, vehicle_count=9),
        readings("closed", count=60, vehicle_count=0),
        readings("jam", count=2, speed_kmh=[0, 300], vehicle_count=[2, 9000]),
    ]
    town.using('[[detectors]]\npath = "d.csv"', roads=False, d_csv=pd.concat(rows)).built()
    assert town.rejected() == {"stale_speed": 2, "stuck": 100, "invalid_speed_kmh": 1, "impossible_flow": 1}
    assert town.sql("SELECT link_id, speed_kmh FROM observed_speeds ORDER BY 1") == [("jam", 0), ("stale", 50)]
    assert town.one("SELECT count(*) FROM link_volumes WHERE link_id = 'closed' AND vehicle_count = 0") == 60
    assert [state.problem for state in town.build(report=True) if state.problem] == []


@pytest.mark.parametrize(
    ("adjacency", "ends", "expected"),
    [
        ("1,0,0\n0.5,1,0\n0,0,1\n", False, {("a", "b", 0.5)}),
        (",a,b,c\na,0,0,2\nb,0,0,0\nc,0,0,0\n", False, {("a", "c", 2)}),
        ("from,to\nc,a\n", False, {("c", "a", 1)}),
        (None, True, {("b", "a", 1), ("a", "c", 1)}),
    ],
)
def test_with_no_road_map_the_sites_are_the_graph(town, adjacency, ends, expected):
    sites = places(b=(0, 0), a=(500, 0), c=(900, 0))
    sites = sites.merge(places(prefix="end_", b=(500, 0), a=(900, 0), c=(900, 300))) if ends else sites
    settings = SITED + 'adjacency = "adj.csv"' * bool(adjacency)
    town.using(
        settings, roads=False, d_csv=readings(*"abc", speed_kmh=40), sites_csv=sites, adj_csv=adjacency or ""
    ).built()
    assert set(town.sql("SELECT link_id, neighbour_id, weight FROM link_neighbours")) == expected
    assert town.one("SELECT round(length_m) FROM links WHERE link_id = 'b'") == (500 if ends else None)


@pytest.mark.parametrize(("day", "slots"), [("2024-03-31", 276), ("2024-10-27", 300)])
def test_a_day_on_which_the_clocks_change(town, day, slots):
    clock = pd.date_range(day, periods=slots, freq="5min", tz="Europe/Helsinki").tz_localize(None)
    rows = pd.DataFrame({"time": clock, "x": np.arange(slots) / 10 + 1, "y": 200 - np.arange(slots) / 10})
    town.using('[[detectors]]\npath = "d.csv"\nwide = "speed_kmh"', roads=False, d_csv=rows).built()
    assert town.one("SELECT list(speed_kmh ORDER BY slot) FROM observed_speeds WHERE link_id = 'x'") == pytest.approx(
        list(rows["x"])
    )


def test_swapped_sites_and_foreign_ids_are_named(town):
    sites = places(a=(100, 0))
    town.using(SITED, d_csv=readings("a", speed_kmh=40), sites_csv=sites.rename(columns={"lon": "lat", "lat": "lon"}))
    assert "swapping lon and lat" in town.problems()[0]
    assert "No id in `sites`" in town.write(sites_csv=sites.assign(site_id="z")).problems()[0]


def test_a_bad_day_of_one_source_does_not_hold_back_anothers_speeds(town):
    town.put("a.csv", a_days_work(MONDAY)).settle(more='[[detectors]]\npath = "d.csv"')
    rows = readings("a1-a2", "a1-a2", count=100, every="1min", speed_kmh=40).assign(vehicle_count=np.arange(200))
    assert "conflict" in town.write(d_csv=rows).problems()[0]
    assert town.sql("SELECT DISTINCT source FROM observed_speeds") == [("gps",)]
    town.write(d_csv=rows.assign(lane=np.arange(200) // 100)).built()
    assert town.sql("SELECT DISTINCT source FROM observed_speeds ORDER BY 1") == [("detectors",), ("gps",)]


@pytest.mark.parametrize(("shift", "is_same_values", "total"), [("1D", False, 96), ("2h", True, 48)])
def test_a_rolling_export_is_told_from_corrected_times_though_values_recur(town, shift, is_same_values, total):
    counts = np.random.default_rng(0).integers(0, 12, (2, 48))
    rows = readings("a", count=48, vehicle_count=counts[0])
    town.using('[[detectors]]\npath = "d.csv"', roads=False, d_csv=rows).built()
    town.write(
        d_csv=rows.assign(time=rows["time"] + pd.Timedelta(shift), vehicle_count=counts[int(not is_same_values)])
    ).built()
    assert town.one("SELECT count(*) FROM detector_readings") == total


def test_a_file_for_each_measurement_gives_whole_rows(town):
    settings = "".join(
        f'[[detectors]]\npath = "{name}.csv"\nwide = "{name}"\n' for name in ("speed_kmh", "vehicle_count")
    )
    town.using(
        settings,
        roads=False,
        speed_kmh_csv=f"time,A\n{MONDAY} 08:00,40\n",
        vehicle_count_csv=f"time,A\n{MONDAY} 08:00,7\n",
    ).built()
    assert (town.sql("SELECT speed_kmh, sample_count FROM observed_speeds"), town.rejected()) == (
        [(40, 7)],
        {"repeat": 1},
    )


def test_a_failed_lane_leaves_no_volume_and_a_total_is_no_lane(town):
    lanes = [("A", "1", np.arange(60)), ("A", "2", 50), ("B", "1", np.arange(60)), ("B", "Total", np.arange(60))]
    rows = pd.concat(readings(site, count=60, lane=lane, vehicle_count=counts) for site, lane, counts in lanes)
    town.using('[[detectors]]\npath = "d.csv"', roads=False, d_csv=rows).built()
    assert town.sql("SELECT link_id, max(vehicle_count) FROM link_volumes GROUP BY 1") == [("B", 59)]


def test_an_occupancy_given_as_a_share_is_noticed(town):
    rows = readings("A", count=200, start=MONDAY, occupancy_pct=np.linspace(0, 0.4, 200))
    assert '"fraction"' in town.using('[[detectors]]\npath = "d.csv"', roads=False, d_csv=rows).problems()[0]
