"""Toast and its four uses, the autoencoder, people, and types of link."""

import json
import shutil
from itertools import pairwise

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import arterial
from arterial.city.models import Clustering
from arterial.embeddings.link_types import link_type_rows
from arterial.embeddings.paths import Paths
from arterial.embeddings.roads import Roads
from arterial.embeddings.search import detours
from arterial.embeddings.skip_gram import skip_gram, walks_of
from arterial.embeddings.walks import walks_from
from arterial.lake.sql import Sql
from arterial.lake.store import Lake
from tests.towns import BLOCK_M, HELSINKI, Town, along, fixes_at, grid, places, times, write_lines

SIZE, DAYS = 14, [f"2024-01-{day}" for day in (15, 16, 17, 18)]
MAIN, KMH = (1, 4, 8, 12), {True: 60, False: 24}
UNMAPPED, UNCLASSED = "g10-h10", ("f4-g4", "f6-g6")
SETTINGS = """[evaluation]\ntest_from = 2024-01-18
[models.embeddings]\nwidth = 16\nmax_steps = 80\nlearning_rate = 0.01\nmax_trees = 40\ntime_of_day = true\n"""
ALONG_MAIN = [f"{chr(97 + column)}4-{chr(98 + column)}4" for column in range(1, 11)]


def trips(day, seed, slowing=1):
    """Along a street to a main road, and on by main roads.

    The top row is never driven, and rides at 08:00 take longer.
    """
    random, parts = np.random.default_rng(seed), []
    for number in range(330):
        (x, y), (column, row), end = (
            random.integers(SIZE - 1, size=2),
            random.choice(MAIN, 2),
            random.integers(SIZE - 1),
        )
        hour, points = random.choice([8, 13]), []
        for a, b in pairwise(np.array([(x, y), (column, y), (column, row), (end, row)]) * BLOCK_M):
            is_main = a[0] == b[0] or a[1] // BLOCK_M in MAIN
            points += (
                along([a, b], KMH[is_main] / 3.6 * 6 / (1.5 if hour == 8 else 1) / slowing)[:-1]
                if (a != b).any()
                else []
            )
        if len(points) > 8 and y != 10:
            parts.append(fixes_at(points, 6, f"{day} {hour}:{number % 40}", f"cab{number}"))
    return pd.concat(parts)


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    town = Town(tmp_path_factory.mktemp("routes"), learns=True).settle(more=f"{SETTINGS}autoencoder = true")
    lines = {name: line for name, line in grid(SIZE).items() if name != UNMAPPED}
    is_main = [(a[0] if a[0] == b[0] else a[1]) // BLOCK_M in MAIN for a, b in lines.values()]
    classes = [
        None if name in UNCLASSED else "primary" if main else "residential"
        for name, main in zip(lines, is_main, strict=True)
    ]
    write_lines(town.folder / "roads.geojson", lines, road_class=classes)
    for number, day in enumerate(DAYS):
        town.put(f"{day}.csv", trips(day, number))
    assert [state.problem for state in town.build(report=True) if state.problem] == []
    return town


def scores(city, task, metric, scenario="all"):
    where = f"task = '{task}' AND split = 'test' AND scenario = '{scenario}' AND metric = '{metric}'"
    return dict(city.sql(f"SELECT model, value FROM evaluations WHERE {where}"))


def test_every_link_and_trip_has_a_vector(city):
    assert city.sql("SELECT count(*), min(len(embedding)) FROM link_embeddings") == city.sql(
        "SELECT count(*), 16 FROM links"
    )
    assert city.one("SELECT count(*) FROM route_embeddings") == city.one(
        "SELECT count(*) FROM trips WHERE length_m > 0"
    )
    assert city.one("SELECT max(abs(list_inner_product(embedding, embedding) - 1)) FROM route_embeddings") < 1e-5
    learned = dict(city.sql("SELECT metric, value FROM evaluations WHERE task = 'embeddings'"))
    assert learned["recovered"] > 0.015  # chance, among some 400 links, is 0.0025
    assert "Travel time of a route" in (city.folder / "report/index.html").read_text()


def test_a_class_is_suggested_where_the_map_has_none(city):
    assert dict(city.sql("SELECT link_id, road_class FROM suggested_road_classes")) == {
        name + side: kind
        for name, kind in zip(UNCLASSED, ("primary", "residential"), strict=True)
        for side in ("", ":r")
    }
    found = scores(city, "road_class", "micro_f1")
    assert found["toast"] > max(found["node2vec"], found["majority"]) + 0.1


def test_links_that_were_never_observed_get_their_profile_by_inference(city):
    unseen = "SELECT link_id FROM links EXCEPT SELECT link_id FROM observed_speeds WHERE day < '2024-01-18'"
    inferred = "SELECT DISTINCT link_id FROM link_profiles WHERE method = 'inferred'"
    assert sorted(city.sql(inferred)) == sorted(city.sql(unseen)) != []
    assert city.sql("FROM inferred_speeds WHERE NOT low_kmh <= speed_kmh OR NOT speed_kmh <= high_kmh") == []
    ratio = "profile.speed_kmh / inferred.speed_kmh"
    joined = "link_profiles AS profile JOIN inferred_speeds AS inferred USING (link_id)"
    assert city.one(f"SELECT max(abs(ln({ratio}))) FROM {joined} WHERE hour = 3") < 0.1


def test_the_command_the_macro_and_python_find_the_same_routes(city, cli):
    trip = city.one("SELECT arg_max(trip_id, length_m) FROM trips")
    by_sql = city.sql(f"SELECT trip_id, similarity FROM similar_routes('{trip}', count := 4)")
    printed = json.loads(cli("similar", city.folder, "--trip", trip, "--count", 4, "--json").output)
    assert [row["similarity"] for row in printed] == pytest.approx([value for _, value in by_sql], abs=2e-4)
    assert printed[0]["trip_id"] == by_sql[0][0] != trip
    best = arterial.Routes(city.folder).similar(link_ids=ALONG_MAIN)["trip_id"][0]
    assert (
        len(
            {link for (link,) in city.sql(f"SELECT link_id FROM link_traversals WHERE trip_id = '{best}'")}
            & {*ALONG_MAIN}
        )
        >= 6
    )
    assert scores(city, "route_search", "hit_rate_10")["toast"] > 0.8


def test_travel_time_follows_the_route_and_the_hour(city, cli):
    routes = arterial.Routes(city.folder)
    noon, rush = (routes.travel_time(link_ids=ALONG_MAIN, at=f"2024-01-22 {hour}:10") for hour in ("13", "08"))
    assert (noon.duration_s, rush.duration_s) == pytest.approx((120, 180), rel=0.1)
    assert noon.low_s <= noon.duration_s <= noon.high_s
    assert routes.travel_time(link_ids=ALONG_MAIN, at="2024-01-22T06:10Z") == rush
    via = [text for x in (300, 2100) for text in ("--via", "{},{}".format(*HELSINKI.to_degrees(x, 800)))]
    printed = json.loads(cli("eta", city.folder, *via, "--at", "2024-01-22 13:10", "--json").output)
    assert (printed["length_m"], printed["duration_s"]) == pytest.approx((1800, 108), rel=0.1)
    assert {"profile_sum", "node2vec", "toast"} <= scores(city, "travel_time", "mae").keys()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "in one way"),
        (["--trip", "x", "--links", "a0-b0"], "in one way"),
        (["--trip", "'; DROP"], "No trip"),
        (["--links", "a0-b0,zz"], "No link has the id 'zz'"),
        (["--links", "a0-b0,c0-d0"], "does not start where"),
        (["--via", "north"], "LON,LAT"),
        (["--via", "1,2"], "2 to 1,000 points"),
        (["--via", "1,2", "--via", "3,4"], "point 1"),
        (["--links", "a0-b0", "--at", "noon"], "not a time"),
    ],
)
def test_a_wrong_route_gets_a_message(city, cli, arguments, message):
    result = cli("eta", city.folder, "--at", "2024-01-22 08:00", *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_the_autoencoder_finds_the_street_that_the_map_lacks(city):
    lon, lat = HELSINKI.to_degrees(6.5 * BLOCK_M, 10 * BLOCK_M)
    assert city.sql("SELECT lon, lat FROM missing_connections ORDER BY score DESC LIMIT 1") == [
        pytest.approx((lon, lat), abs=1e-5)
    ]
    assert "autoencoder" in scores(city, "road_class", "micro_f1")


@pytest.mark.slow
def test_nothing_is_learned_from_the_test_period_or_from_the_classes(city, tmp_path):
    other = Town(tmp_path / "other", learns=True)
    shutil.copytree(city.folder, other.folder, symlinks=True, dirs_exist_ok=True)
    other.put(f"{DAYS[-1]}.csv", trips(DAYS[-1], 99, slowing=2))
    Lake(other.folder).request_training()
    other.build(until="travel_time_model")
    query = "SELECT link_id, embedding FROM link_embeddings ORDER BY 1"
    assert other.sql(query) == city.sql(query)
    asked = [arterial.Routes(town.folder).travel_time(link_ids=ALONG_MAIN, at="2024-01-22") for town in (city, other)]
    assert (asked[0][:4], asked[1].model_id) == (asked[1][:4], "travel_time-2")
    assert scores(other, "travel_time", "mae")["toast"] > 5 * scores(city, "travel_time", "mae")["toast"]

    network = arterial.read_network(city.folder / "roads.geojson", direction="both")
    blind = arterial.Network(network.links.assign(road_class=None))
    default = city.city.models.embeddings.context
    assert np.array_equal(Roads(network).context(default), Roads(blind).context(default))
    assert Roads(network).context(["road_class"]).shape[1] == 2


def test_a_detour_is_a_legal_route_with_the_same_ends(city):
    roads = Roads(arterial.read_network(city.folder / "roads.geojson", direction="both"))
    random = np.random.default_rng(0)
    paths = Paths.of(
        [walk for walk in walks_from(roads.turns, np.arange(40), 15, random) if len({*walk}) == 15], roads.length_m
    )
    found = dict(detours(roads, paths, np.arange(len(paths)), random))
    assert len(found) > 10
    for number, route in found.items():
        assert (route[0], route[-1]) == (paths[number][0], paths[number][-1])
        assert roads.turns[route[:-1], route[1:]].all()
        assert len({*paths[number]} - {*route}) >= 3


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=14), st.integers(0, 99))
def test_a_walk_takes_only_turns_that_exist_and_stops_only_in_a_trap(pairs, seed):
    turns = csr_array((np.ones(len(pairs), np.float32), tuple(np.transpose(pairs))), (6, 6))
    for walk in walks_from(turns, np.arange(6), 8, np.random.default_rng(seed)):
        for link, following in pairwise(walk):
            assert (link, following) in pairs or (following < 0 and link not in dict(pairs))


def test_skip_gram_learns_nearness_and_the_context():
    ring, random = np.arange(300), np.random.default_rng(0)
    walks = walks_of(csr_array((np.ones(300, np.float32), (ring, (ring + 1) % 300))), 100, random)
    flags = random.integers(2, size=(300, 1)).astype(np.int8)
    plain, taught = (skip_gram(walks, context, 32, random) for context in (flags[:, :0].copy(), flags))
    near, far = (np.abs(plain - np.roll(plain, steps, 0)).mean() for steps in (1, 50))
    assert near < 0.6 * far
    misses = [np.linalg.lstsq(vectors, flags - flags.mean())[1][0] for vectors in (plain, taught)]
    assert misses[1] < misses[0] / 2


def test_every_clustering_tells_mornings_from_evenings(tmp_path):
    random, hour = np.random.default_rng(0), np.arange(48)
    peaks = np.repeat([8, 17, 99], 40)
    speeds = 50 * np.exp(-0.5 * np.exp(-((hour - peaks[:, None]) ** 2) / 4) + random.normal(0, 0.02, (120, 48)))
    rows = {
        "link_id": np.repeat([f"{n:03}" for n in range(120)], 48),
        "speed_kmh": speeds.ravel(),
        "hour": np.tile(hour % 24, 120),
    }
    rows |= {"day_type": np.tile(np.repeat(["workday", "rest_day"], 24), 120), "method": ["own"] * speeds.size}
    made = list(link_type_rows(pa.table(rows), Clustering.__args__, Sql(duckdb.connect(), Lake(tmp_path))))
    kinds = [rows["link_type"].to_pandas() for table, rows in made if table.name == "link_types"]
    assert len(kinds) == 6
    for own in kinds:
        assert (own.notna().mean() > 0.7, own.nunique(), own.groupby(peaks).nunique().max()) == (True, 3, 1)
    words = {rows["description"][0].as_py()[-5:] for table, rows in made if table.name != "link_types"}
    assert words == {"08:00", "17:00", "teady"}


def test_users_with_the_same_habits_have_like_vectors(tmp_path):
    homes = places(prefix="origin_", **{f"u{n}": (3000 * (n % 2), 0) for n in range(12)}).rename(
        columns={"site_id": "user_id"}
    )
    rows = pd.concat(
        homes.assign(time=day + pd.to_timedelta(np.arange(12) % 2 * 9, "h"), mode=["bike", "car"] * 6)
        for day in times(5, "1D")
    ).assign(destination_lon=24.95, destination_lat=60.18)
    town = Town(tmp_path, learns=True).using('[[app_trips]]\npath = "app.csv"', roads=False, app_csv=rows).built()
    likeness = (
        "SELECT list_inner_product(a.embedding, b.embedding) AS value FROM user_embeddings AS a, user_embeddings AS b"
    )
    assert town.sql(f"SELECT count_if(value > 0.99), count_if(value < 0.6) FROM ({likeness})") == [(72, 72)]
    assert town.sql("SELECT DISTINCT trip_count FROM user_embeddings SEMI JOIN app_trips USING (user_id)") == [(5,)]
