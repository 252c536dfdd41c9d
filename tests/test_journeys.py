"""Journeys in a town of 200 m blocks, walked at a metre a second.

Line 1 runs east along the south side, and line 2 north along the east side, from a stop 100 m further on.
"""

import json
from datetime import datetime
from itertools import combinations
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import pytest
import shapely
from google.transit.gtfs_realtime_pb2 import FeedMessage

from arterial import Planner
from arterial.errors import SettingsError
from arterial.features.calendar import Calendar
from arterial.journeys.feeds import Feeds
from arterial.journeys.questions import Pace
from arterial.journeys.stocks import Outlook
from arterial.journeys.transfers import steps_from
from arterial.journeys.transit import Leeway, Transit
from arterial.lake.snapshot import Snapshot
from arterial.network.paths import ways_of
from tests.towns import MONDAY, Town, at, places, write_lines, write_osm, zipped

ZONE = ZoneInfo("Europe/Helsinki")
HOME, WORK = at(0, 0), at(1000, 1000)
SOURCES = """
[[gtfs]]
path = "city.zip"
[[gtfs_realtime]]
path = "*.pb"
max_silence_hours = 0
[[land_use]]
path = "grid.csv"
[[parking]]
path = "parking.csv"
sites = "parks.csv"
max_silence_hours = 0
[[gbfs]]
path = "bikes"
max_silence_hours = 0
[[app_trips]]
path = "app.csv"
max_silence_hours = 0
"""


def instant(text):
    return datetime.fromisoformat(f"2024-01-{text}").replace(tzinfo=ZONE)


def feed(first_minute=485):
    """Line 1 leaves every 10 minutes from 08:05 and takes 3. Line 2 leaves 5 minutes after it, and takes 3 too."""
    runs = [(line, f"{line}-{run}", first_minute + 10 * run + 5 * (line - 1)) for line in (1, 2) for run in range(24)]
    runs += [(1, "owl", 24 * 60 + 40)]
    calls = [
        f"{trip},{number},{stop},{clock},{clock}"
        for line, trip, minute in runs
        for number, stop in enumerate("AB" if line == 1 else "CD")
        for clock in ["{}:{:02}:00".format(*divmod(minute + 3 * number, 60))]
    ]
    shape = places("shape_id", "shape_pt_", a=(1000, 100), b=(1100, 500), c=(1000, 1000)).assign(
        shape_id="s", shape_pt_sequence=[1, 2, 3]
    )
    return zipped(
        {
            "agency.txt": "agency_name,agency_timezone\nBuses,Europe/Helsinki",
            "stops.txt": places("stop_id", "stop_", A=(100, 0), B=(1000, 0), C=(1000, 100), D=(1000, 1000)).to_csv(
                index=False
            ),
            "routes.txt": "route_id,route_short_name,route_type\n1,1,3\n2,2,0",
            "calendar.txt": "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\n"
            "s,1,1,1,1,1,1,1,20240110,20240131",
            "trips.txt": "\n".join(
                [
                    "route_id,service_id,trip_id,shape_id",
                    *(f"{line},s,{trip},{'s' * (line - 1)}" for line, trip, _ in runs),
                ]
            ),
            "stop_times.txt": "\n".join(["trip_id,stop_sequence,stop_id,arrival_time,departure_time", *calls]),
            "shapes.txt": shape.to_csv(index=False),
        }
    )


def capture(when, delays=(), cancelled=(), skipped=()):
    message = FeedMessage(header={"gtfs_realtime_version": "2.0", "timestamp": int(instant(when).timestamp())})
    told = [(trip, {}, [{"stop_sequence": 0, "arrival": {"delay": delay}}]) for trip, delay in delays]
    told += [(trip, {"schedule_relationship": "CANCELED"}, []) for trip in cancelled]
    told += [(trip, {}, [{"stop_sequence": 1, "schedule_relationship": "SKIPPED"}]) for trip in skipped]
    for trip, status, calls in told:
        named = {"trip_id": trip, "start_date": f"202401{when[:2]}", **status}
        message.entity.add(id=trip, trip_update={"trip": named, "stop_time_update": calls})
    return message.SerializeToString()


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    town, stamp = Town(tmp_path_factory.mktemp("town")), int(instant("15 07:55").timestamp())
    stations = places("station_id", empty=(0, 50), near=(0, 100), far=(1000, 900)).to_dict("records")
    stock = [
        {"station_id": name, "num_bikes_available": 5 * (name != "empty"), "num_docks_available": 5}
        for name in ("empty", "near", "far")
    ]
    (town.folder / "bikes").mkdir()
    for name, rows in (("station_information", stations), ("station_status", stock)):
        (town.folder / f"bikes/{name}.json").write_text(json.dumps({"last_updated": stamp, "data": {"stations": rows}}))
    trips = {"origin_lon": HOME[0], "origin_lat": HOME[1], "destination_lon": WORK[0], "destination_lat": WORK[1]}
    trips |= {
        "user_id": ["walker", "rider"] * 20,
        "mode": ["walk", "transit"] * 20,
        "time": pd.date_range(MONDAY, periods=40, freq="10min"),
    }
    return town.using(
        SOURCES,
        city_zip=feed(),
        history_pb=capture(
            "16 12:30", [(f"1-{run}", 120 * (run % 2)) for run in range(24)] + [(f"2-{run}", 0) for run in range(24)]
        ),
        trouble_pb=capture("17 07:00", [("1-0", 240)], ["2-1"], ["2-2"]),
        grid_csv=places("cell_id", home=(0, 0), work=(1000, 1000), sea=(1450, 1450)).assign(jobs=[10, 500, 7]),
        parks_csv=places(full=(1000, 120), free=(800, 0)),
        parking_csv=pd.DataFrame({"site_id": ["full", "free"], "time": f"{MONDAY} 07:00", "free_spaces": [0, 40]}),
        app_csv=pd.DataFrame(trips),
    ).built()


@pytest.fixture(scope="module")
def planner(town):
    return Planner(town.folder)


def plan(planner, when="15 08:00", **options):
    return planner.journeys(HOME, WORK, instant(when), walk_kmh=3.6, **options)


def outline(journey):
    return [(leg.mode, f"{leg.starts_at:%H:%M}") for leg in journey.legs], f"{journey.ends_at:%H:%M:%S}"


def test_the_options_trade_time_changes_and_walking(town, planner, cli):
    quick, *others = plan(planner)
    assert outline(quick) == ([("walk", "08:00"), ("bus", "08:05"), ("walk", "08:08"), ("tram", "08:10")], "08:13:00")
    assert (quick.duration_s, quick.changes, f"{quick.leave_by:%M:%S}") == (780, 1, "03:20")
    assert quick.walk_m == pytest.approx(200, abs=1)
    assert quick.legs[-1].length_m == pytest.approx(np.hypot(100, 400) + np.hypot(100, 500), rel=0.01)
    assert [[leg.mode for leg in one.legs] for one in others] == [["walk", "tram"], ["walk"]]
    assert plan(planner, prefer="fewest_changes")[0].changes == 0
    assert plan(planner, prefer="least_walking")[0].walk_m == quick.walk_m
    ends = [",".join(map(str, point)) for point in (HOME, WORK)]
    asked = ["plan", town.folder, "--from", ends[0], "--to", ends[1], "--at", f"{MONDAY} 08:00"]
    assert json.loads(cli(*asked, "--json").stdout)[0]["duration_s"] == 780
    assert "08:05-08:08  bus 1, A to B" in cli(*asked).stdout


def test_yesterdays_service_runs_after_midnight_and_arrive_by_leaves_last(planner):
    assert outline(planner.journeys(at(100, 0), at(1000, 0), instant("16 00:38"))[0]) == (
        [("bus", "00:40")],
        "00:43:00",
    )
    (journey, *_) = plan(planner, "15 08:30", arrive_by=True)
    assert (f"{journey.starts_at:%H:%M:%S}", outline(journey)[1]) == ("08:13:20", "08:23:00")
    with pytest.raises(SettingsError, match="outside the timetable, which runs from 2024-01-10 to 2024-02-01"):
        plan(planner, "02 08:00")


def test_a_deadline_keeps_the_trade_offs_and_each_leaves_as_late_as_it_can(planner):
    found = plan(planner, "15 08:43", arrive_by=True, modes="walk,transit,bike", bike_kmh=18)
    starts = {(*(leg.mode for leg in one.legs),): f"{one.starts_at:%H:%M:%S}" for one in found}
    assert starts[("bike",)] == "08:36:20"
    assert starts["walk", "bus", "walk", "tram"] == "08:33:20"
    assert starts["walk", "tram"] == "08:21:40"
    assert starts[("walk",)] == "08:09:40"
    assert all(one.legs[0].starts_at == one.starts_at and one.ends_at <= instant("15 08:43") for one in found)
    assert plan(planner, "15 08:43", arrive_by=True, prefer="fewest_changes")[0].changes == 0


def test_no_distance_takes_no_time(planner):
    yard = at(50, 50)
    assert [(one.duration_s, one.length_m) for one in planner.journeys(yard, yard, instant("15 08:00"))] == [(0, 0)]


def test_one_long_road_and_no_timetable_yet(tmp_path):
    town = Town(tmp_path)
    write_lines(tmp_path / "roads.geojson", {"long": [(0, 0), (20_000, 0)]}, speed_limit_kmh=[36])
    town.using('[[gtfs]]\npath = "none-yet/*.zip"').build()
    planner = Planner(tmp_path)
    probes = shapely.points([at(east_m, 0) for east_m in (9200, 9500, 10_500, 10_800)])
    on_foot = planner.isochrones(at(10_000, 0), minutes=[10], mode="walk", walk_kmh=3.6)
    for found in (on_foot, planner.world.navigator.isochrones(at(10_000, 0), minutes=[1])):
        assert found.geometry[0].contains(probes).tolist() == [False, True, True, False]
    assert planner.journeys(at(0, 0), at(20_000, 0), walk_kmh=3.6)[0].duration_s == pytest.approx(20_000, abs=1)
    with pytest.raises(SettingsError, match="no timetable"):
        planner.journeys(at(0, 0), at(100, 0), modes="transit")


def test_delays_cancellations_and_skipped_stops_are_applied(planner):
    (first, *_) = planner.journeys(at(100, 0), at(1000, 0), instant("17 08:06"))
    assert (outline(first), first.legs[0].ride.delay_s) == (([("bus", "08:09")], "08:12:00"), 240)
    assert planner.journeys(at(1000, 100), WORK, instant("17 08:11"), prefer="least_walking")[0].ends_at == instant(
        "17 08:43"
    )


def test_a_tight_change_shows_its_risk_and_a_missed_one_is_planned_anew(planner):
    (journey, *_) = plan(planner)
    ride = journey.legs[-1].ride
    assert ride.miss_risk == pytest.approx(0.5, abs=0.05)
    assert (ride.if_missed_ends_at, journey.warnings[0].kind) == (instant("15 08:23"), "tight_change")
    assert planner.replan(journey, 3, walk_kmh=3.6)[0].ends_at == instant("15 08:23")
    assert plan(planner, change_s=180)[0].ends_at == instant("15 08:23")


def test_bikes_and_car_parks_are_used_only_where_there_will_be_one_left(planner):
    (own,), (shared,) = plan(planner, modes=["bike"], bike_kmh=18), plan(planner, modes="shared_bike", bike_kmh=18)
    assert own.duration_s == 400
    assert shared.duration_s == 100 + 60 + 360 + 30 + 100
    assert [(stock.kind, stock.site_id) for stock in shared.legs[1].stocks] == [("bikes", "near"), ("docks", "far")]
    (parked, *_) = plan(planner, modes=["park_and_ride"])
    assert ([leg.mode for leg in parked.legs], parked.legs[0].to_name) == (["car", "walk", "tram"], "free")
    assert {one.legs[0].mode for one in plan(planner, modes="walk,park_and_ride") if len(one.legs) > 1} == {"car"}


def test_a_users_own_trips_rank_the_options(planner):
    modes = {user: [leg.mode for leg in plan(planner, user=user)[0].legs] for user in ("walker", "rider", "nobody")}
    assert modes["walker"] == ["walk"]
    assert modes["rider"] == modes["nobody"] == ["walk", "bus", "walk", "tram"]


def test_crowding_is_the_forecast_against_the_stations_own_peak(town):
    published, db = Snapshot.of(town.folder), duckdb.connect()
    own = ["links", *(f"transit_{name}" for name in ("stops", "stop_times", "routes", "trips", "service_days"))]
    stations, slot = {"mode": ["bus", "tram"], "station_id": ["A", "other id"]}, instant("15 08:00")
    tables = {
        "station_demand": stations | {"day": slot.date(), "boardings": 100},
        "station_attributes": stations | {"lon": [None, at(1000, 120)[0]], "lat": [None, at(1000, 120)[1]]},
        "demand_forecasts": stations
        | {"slot": slot, "issued_at": slot, "mean_boardings": [90, 10], "is_backtest": False},
    }
    for name in own:
        db.from_arrow(published.table(f"FROM {name}")).create(name)
    for name, columns in tables.items():
        db.from_df(pd.DataFrame(columns)).create(name)
    planner = Planner(Snapshot(town.city, db, dict.fromkeys([*own, *tables], "")))
    found = [
        [leg.ride.crowding for leg in plan(planner, when)[0].legs if leg.ride] for when in ("15 08:00", "15 10:00")
    ]
    assert found == [["busy", "quiet"], [None, None]]


def test_matrices_isochrones_and_access_to_jobs(town, planner):
    options = {"at": instant("15 08:00"), "walk_kmh": 3.6}
    assert planner.matrix([HOME, WORK, (0, 0)], **options)[:, :2].tolist()[:2] == [[0, 780], [2000, 0]]
    assert (
        planner.matrix([HOME], [WORK], window_minutes=9, **options)[0, 0] == 900
    )  # of 13, 12, 11, 10, 19 ... 15 minutes
    area = planner.isochrones(HOME, minutes=[15], **options).geometry[0]
    assert area.contains(shapely.points([at(1000, 950), at(0, 800), at(400, 1000)])).tolist() == [True, True, False]
    town.build(report=True, until="job_access")
    assert town.sql("SELECT mode, jobs FROM job_access WHERE cell_id = 'home' AND minutes = 15 ORDER BY 1") == [
        ("bike", 510),
        ("car", 510),
        ("transit", 510),
        ("walk", 10),
    ]
    assert town.one("SELECT count(*) FROM job_access WHERE cell_id = 'sea'") == 0


def test_access_to_jobs_leaves_when_a_timetable_for_the_afternoon_runs(tmp_path):
    town = Town(tmp_path).using(
        '[[gtfs]]\npath = "city.zip"\n[[land_use]]\npath = "grid.csv"',
        city_zip=feed(first_minute=13 * 60 + 5),
        grid_csv=places("cell_id", home=(0, 0), work=(1000, 1000)).assign(jobs=[10, 500]),
    )
    town.build(report=True, until="job_access")
    query = "SELECT hour, jobs FROM job_access WHERE cell_id = 'home' AND minutes = 15 AND mode = 'transit'"
    assert town.sql(query) == [(14, 510)]


def random_timetable(town, random):
    """Eight stops, and runs that loop, overtake, and refuse passengers."""
    calls = []
    for line in range(6):
        stops = random.integers(8, size=random.integers(2, 6))
        for run in range(random.integers(1, 5)):
            times = random.integers(3000) + np.cumsum(random.integers(0, 300, 2 * len(stops)))
            flags = random.random((len(stops), 2)) > 0.1
            calls += [
                (f"{line}{run}", one, str(stop), *times[2 * one : 2 * one + 2], *flags[one])
                for one, stop in enumerate(stops)
            ]
    names = ["trip_id", "stop_sequence", "stop_id", "arrival_s", "departure_s", "can_board", "can_alight"]
    calls, db = pd.DataFrame(calls, columns=names).astype(dict.fromkeys(names[3:5], "int32")).assign(feed=""), town.db
    db.register("calls", calls).execute(f"""
        CREATE OR REPLACE TABLE transit_stop_times AS FROM calls;
        CREATE OR REPLACE TABLE transit_stops AS
            SELECT DISTINCT feed, stop_id, '' AS name, 0.0 AS lon, 0.0 AS lat, '' AS parent_station FROM calls;
        CREATE OR REPLACE TABLE transit_trips AS SELECT feed, trip_id, '' AS route_id, '' AS service_id, '' AS headsign,
            '' AS shape_id, min(departure_s) AS first_s, [first_s] AS starts_s FROM calls GROUP BY feed, trip_id;
        CREATE OR REPLACE TABLE transit_routes AS SELECT '' AS feed, '' AS route_id, '' AS name, 'bus' AS mode;
        CREATE OR REPLACE TABLE transit_service_days AS
            SELECT '' AS feed, '' AS service_id, DATE '{MONDAY}' AS service_day,
                TIMESTAMPTZ '{MONDAY} 00:00+02' AS starts_at
    """)
    return calls.assign(stop=calls["stop_id"].rank(method="dense").astype(int) - 1)


def every_ride(calls):
    return [
        (on.stop, on.departure_s, off.stop, off.arrival_s)
        for on, off in combinations(calls.itertuples(), 2)
        if on.trip_id == off.trip_id and on.can_board and off.can_alight
    ]


def every_journey(rides, changes, access, egress, leave, max_rides):
    """The arrival, rides and walk of each, with nothing pruned."""
    ready = {(stop, leave + walk, walk) for stop, walk in enumerate(access) if walk < np.inf}
    for count in range(1, max_rides + 1):
        off = {
            (end, arrives, walk)
            for stop, time, walk in ready
            for start, departs, end, arrives in rides
            if start == stop and departs >= time
        }
        yield from (
            (time + egress[stop], count, walk + egress[stop]) for stop, time, walk in off if egress[stop] < np.inf
        )
        ready = {
            (to, time + taken, walk + more)
            for stop, time, walk in off
            for source, to, more, taken in changes
            if source == stop
        }


def test_raptor_equals_a_search_of_every_journey(town):
    random, found, own = np.random.default_rng(0), 0, SimpleNamespace(db=duckdb.connect())
    for _ in range(15):
        calls, snapshot = random_timetable(own, random), Snapshot(town.city, own.db, {})
        count = calls["stop"].max() + 1
        pairs = np.argwhere((random.random((count, count)) < 0.2) | np.diag(random.random(count) < 0.8))
        walks = random.integers(300, size=len(pairs)) * (pairs[:, 0] != pairs[:, 1])
        changes = np.c_[pairs, walks, np.maximum(walks, 60)]
        transfers = SimpleNamespace(at_pace=lambda *_, steps=steps_from(*changes.T, count): steps)  # noqa: B008
        transit = Transit(snapshot, Feeds(snapshot), transfers, instant("15").date())
        start_s, rides = transit.service.start_s, every_ride(calls)
        for _ in range(8):
            access, egress = np.where(random.random((2, count)) < 0.4, random.integers(600, size=(2, count)), np.inf)
            leaves, pace = random.integers(1500) + 200 * np.arange(3), Pace(max_rides=3)
            every = [set(every_journey(rides, changes.tolist(), access, egress, leave, 3)) for leave in leaves]
            best = {
                one
                for one in every[0]
                if not any(other != one and all(np.less_equal(other, one)) for other in every[0])
            }
            front = transit.front(
                Leeway(access, access), Leeway(egress, egress), start_s + leaves[0], start_s + 9999, pace
            )
            assert sorted((one.arrival_s - start_s, len(one.hops), one.walk_s) for one in front) == sorted(best)
            assert all(hop.ready_s <= hop.departs_s <= hop.arrives_s for one in front for hop in one.hops)
            found += len(front)
            (near,), (last,) = np.nonzero(access < np.inf), np.nonzero(egress < np.inf)
            first = steps_from(0 * near, near, access[near], access[near], 1).steps
            earliest = transit.earliest(
                first, steps_from(last, 0 * last, egress[last], egress[last], count), 1, start_s + leaves, 9999, pace
            )
            assert (earliest[:, 0] + leaves).tolist() == [min(own, default=[np.inf])[0] for own in every]
    assert found > 100


def test_a_stock_goes_back_to_its_usual_number():
    times = instant("08 00:00").timestamp() + 3600 * np.arange(4 * 24 + 4)
    counts = np.where(np.arange(len(times)) % 24 >= 8, 0.0, 20)
    counts[-1] = 0
    outlook = Outlook.fit(np.zeros(len(times), int), times, counts, 1, Calendar("Europe/Helsinki", 60))
    expected, chance = outlook.at(times[-1] + np.array([0, 7, 72]) * 3600, np.zeros(3, int))
    assert expected == pytest.approx([0, 0, 16], abs=1.5)
    assert (chance > 0.5).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("tags", "allowed"),
    [
        ("highway=motorway", (False, False, False)),
        ("highway=residential oneway=yes", (True, True, False)),
        ("highway=residential oneway=yes oneway:bicycle=no", (True, True, True)),
        ("highway=residential oneway=yes cycleway:left=lane cycleway:left:oneway=-1", (True, True, True)),
        ("highway=residential vehicle:backward=no", (True, True, False)),
        ("highway=footway", (True, False, False)),
        ("highway=footway bicycle=yes", (True, True, True)),
        ("highway=service access=private foot=yes", (True, False, False)),
        ("highway=cycleway foot=no", (False, True, True)),
    ],
)
def test_who_may_use_a_way(tags, allowed):
    assert ways_of(dict(tag.split("=") for tag in tags.split())) == allowed


def test_people_take_the_footway_that_cars_cannot(tmp_path):
    town, nodes = Town(tmp_path), {1: (0, 0), 2: (300, 0), 3: (300, 400)}
    write_osm(tmp_path / "map.osm", nodes, {1: ([1, 2, 3], {"oneway": "yes"}), 2: ([3, 1], {"highway": "footway"})})
    planner = Planner(town.using("", roads='[roads]\npath = "map.osm"').built().folder)
    ends, options = (at(0, 0), at(300, 400)), {"walk_kmh": 3.6, "bike_kmh": 18}
    assert planner.journeys(*ends, **options)[0].duration_s == 500
    assert [planner.journeys(*way, modes="bike", **options)[0].duration_s for way in (ends, ends[::-1])] == [140, 550]
