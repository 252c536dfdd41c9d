"""Driving events, and the distances over which they can be seen."""

import numpy as np
import pandas as pd
import pytest

from tests.driving import noisy_drive, precision_and_recall
from tests.towns import MONDAY, along, drive, fixes_at, grid, write_lines

CORNERS = ((20, 0), (990, 0))


def driven(town, *fixes):
    town.using('[[gps]]\npath = "a.csv"', roads=False, a_csv=pd.concat(fixes)).build(until="driving_events")
    return town


def events(town):
    since = f"epoch(TIMESTAMPTZ '{MONDAY} 08:00')"
    rows = town.sql(f"SELECT kind, epoch(started_at) - {since}, epoch(ended_at) - {since} FROM driving_events")
    return pd.DataFrame(rows, columns=["kind", "start", "end"])


def rates(town):
    return dict(town.sql("SELECT kind, sum(event_count) FROM driving_rates GROUP BY kind"))


@pytest.mark.parametrize(("noise_m", "has_telemetry"), [(0.5, False), (5, True)])
def test_planted_manoeuvres_are_found(town, noise_m, has_telemetry):
    fixes, planted = noisy_drive(200, 0, noise_m, has_telemetry=has_telemetry)
    assert min(precision_and_recall(events(driven(town, fixes)), planted)) > 0.88


def test_noise_strays_a_tunnel_and_a_frozen_speedometer_are_no_events(town):
    random, straight = np.random.default_rng(0), np.array(along(((0, 0), (9000, 0)), 10))
    noisy = [straight + random.normal(0, size, straight.shape) for size in (0.3, 1.5, 3, 8)]
    noisy[0][100] += 40
    noisy[0][200:] += 20
    noisy[0][400:420] = noisy[0][399]
    parked = random.normal(0, 3, straight.shape)
    glitches = np.where(np.arange(len(straight)) % 100 < 5, 0, 36)
    tracks = [fixes_at(one, 1, vehicle=f"V{number}") for number, one in enumerate([*noisy, parked])]
    driven(town, *tracks, fixes_at(straight, 1, vehicle="W", speed_kmh=glitches))
    assert rates(town) == {"speeding": None, "braking": 0, "acceleration": 0, "cornering": 0, "long_spell": 0}
    assert town.one("SELECT count(*) FROM driving_rates WHERE kind = 'braking' AND measurable_km > 8") == 4


def test_at_a_fix_a_minute_braking_is_not_measurable_and_not_zero(town):
    driven(town, noisy_drive(100, 0, 1, has_telemetry=True)[0][::60].rename(columns={"vehicle_id": "trip_id"}))
    assert town.sql(
        "SELECT DISTINCT is_measurable, event_count, events_per_100km, driven_km > 5 FROM driving_rates"
    ) == [(False, None, None, True)]


def test_a_stop_across_midnight_counts_once_at_ten_fixes_a_second(town):
    time = np.arange(0, 60, 0.1)
    metres = np.cumsum(np.clip(20 - 5 * (time - 28), 0, 20)) / 10
    driven(town, fixes_at(np.column_stack([metres, 0 * metres]), 0.1, start=f"{MONDAY} 23:59:30"))
    assert town.sql("SELECT kind, day::VARCHAR, size FROM driving_events") == [
        ("braking", MONDAY, pytest.approx(5, abs=0.5))
    ]
    assert town.one("SELECT sum(driven_m) FROM vehicle_distances") == pytest.approx(metres[-1], rel=0.03)


@pytest.mark.parametrize(("rest_minutes", "hours"), [(10, [12.2]), (20, [6, 6])])
def test_only_a_real_break_ends_a_spell(town, rest_minutes, hours):
    half = along(((0, 0), (180_000, 0)), 500)
    driven(town, fixes_at([*half, *[half[-1]] * rest_minutes, *half[::-1]], 60, start=f"{MONDAY} 21:00"))
    assert [size for (size,) in town.sql("SELECT size FROM driving_events WHERE kind = 'long_spell'")] == hours


def test_speeding_is_against_the_links_limit_and_hot_spots_need_three_vehicles(town, page):
    """Row 0 has a limit of 50, row 2 one of 30 by a rule, and row 4 has none."""
    lines = grid()
    limits, names = [50 if name[1] == name[4] == "0" else None for name in lines], [f"Row {name[1]}" for name in lines]
    write_lines(town.folder / "roads.geojson", lines, speed_limit_kmh=limits, name=names)
    stray = drive(CORNERS, 45, 10, vehicle="stray")
    stray.loc[3, "lon"] += 0.0018
    cabs = [drive(CORNERS, 75, every_s, vehicle=f"fast-{every_s}") for every_s in (1, 5, 20)]
    others = [drive(np.add(CORNERS, (0, north)), 55, 5, vehicle=f"at-{north}") for north in (0, 400, 800)]
    rules = "kind,link_id,speed_limit_kmh\n" + "".join(
        f"speed_limit,{a}2-{b}2,30\n" for a, b in zip("abcde", "bcdef", strict=True)
    )
    town.settle("keep_ids = true", '[[road_rules]]\npath = "r.csv"').write(r_csv=rules)
    town.put("a.csv", pd.concat([stray, *cabs, *others])).built()
    assert dict(town.sql("SELECT vehicle_id, event_count FROM driving_rates WHERE kind = 'speeding'")) == {
        **{"fast-1": 1, "fast-5": 1, "fast-20": 1, "at-400": 1},
        **{"stray": 0, "at-0": 0, "at-800": None},
    }
    assert town.one("SELECT size FROM driving_events WHERE vehicle_id = 'fast-1'") == pytest.approx(25, abs=1)
    assert town.sql("SELECT DISTINCT is_measurable FROM driving_hot_spots WHERE link_id = 'b4-c4'") == [(False,)]
    town.put("b.csv", pd.concat([drive(CORNERS, 75, 5, vehicle=f"more-{number}") for number in range(2)])).build(
        report=True
    )
    page.goto((town.folder / "report/index.html").as_uri())
    text = page.inner_text("#driving")
    assert ("Row 0" in text, "Row 2" in text, "fast-" in page.content()) == (True, False, False)


def test_noise_neither_hides_speeding_nor_splits_it_nor_moves_a_parked_vehicle(town):
    write_lines(town.folder / "roads.geojson", {"long": [(0, 0), (5000, 0)]}, speed_limit_kmh=[50])
    random, tracks = np.random.default_rng(0), []
    for every_s, noise_m in ((1, 8), (2, 3), (5, 5)):
        line = np.array(along(((50, 0), (4950, 0)), 75 / 3.6 * every_s))
        tracks.append(fixes_at(line + random.normal(0, noise_m, line.shape), every_s, vehicle=f"every-{every_s}"))
    town.settle("keep_ids = true").put("a.csv", pd.concat([*tracks, fixes_at(random.normal(100, 5, (3600, 2)), 1)]))
    town.build(until="driving_events")
    assert town.sql("SELECT count(DISTINCT vehicle_id), count(*) FROM driving_events WHERE kind = 'speeding'") == [
        (3, 3)
    ]
    assert town.one("SELECT coalesce(sum(driven_m), 0) FROM vehicle_distances WHERE vehicle_id = 'CAB-1'") < 500
