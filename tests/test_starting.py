"""`arterial init` and `arterial check`."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from tests.towns import BEIJING, MONDAY, a_days_work, drive, places, times


def initialised(town, cli):
    (town.folder / "city.toml").unlink()
    assert cli("init", town.folder).exit_code == 0
    text = (town.folder / "city.toml").read_text()
    return tomllib.loads(text), text


def answer(town, *lines):
    text = (town.folder / "city.toml").read_text()
    for line in lines:
        assert f"# {line}" in text
        text = text.replace(f"# {line}", line)
    town.write(city_toml=text)


def test_init_then_check_then_run(town, cli):
    for day in (MONDAY, "2024-01-16"):
        town.put(
            f"taxis_{day}.csv",
            a_days_work(day).rename(
                columns={"vehicle_id": "Taxi ID", "time": "ts", "lon": "Longitude", "lat": "Latitude"}
            ),
        )
    loops = "Loop export\nDetector;Date;Time;Speed (mph)\nL1;15.01.2024;08:00;25,0\n"
    settings, _ = initialised(
        town.write(loops_csv=loops, where_csv=places("code", L1=(100, 0)), notes_csv="a,b\nx,y\n"), cli
    )
    assert (settings["timezone"], settings["gps"][0]["path"]) == ("Europe/Helsinki", "gps/taxis_*.csv")
    assert cli("init", town.folder).exit_code == 2

    result = cli("check", town.folder)
    assert (result.exit_code, "direction of travel is unknown" in " ".join(result.output.split())) == (2, True)
    answer(town, 'direction = "both"')
    assert cli("check", town.folder).exit_code == 0
    assert not (town.folder / ".arterial").exists()
    assert town.built().sql("SELECT DISTINCT round(speed_kmh, 1) FROM observed_speeds WHERE source = 'detectors'") == [
        (40.2,)
    ]


@pytest.mark.parametrize(("minutes", "expected"), [(1, None), (5, None), (15, 15), (45, 15), (60, 60)])
def test_slots_are_as_long_as_the_detectors_interval(town, cli, minutes, expected):
    times = pd.date_range(MONDAY, periods=12, freq=f"{minutes}min").delete([2, 3, 7])
    rows = pd.DataFrame({"site_id": "L1", "time": times, "speed_kmh": range(40, 49)})
    settings, _ = initialised(town.write(loops_csv=rows), cli)
    assert settings.get("speeds", {}).get("slot_minutes") == expected


def test_chinese_files_are_recognised_and_the_datum_is_asked_for(town, cli):
    (town.folder / "roads.geojson").unlink()
    fixes = drive(place=BEIJING, vehicle="京B12345", speed=30).set_axis(
        ["车牌", "时间", "经度", "纬度", "速度"], axis=1
    )
    passes = f"卡口编号,过车时间,号牌号码\n甲,{MONDAY} 08:00:00,京A12345\n"
    settings, text = initialised(town.write(a_csv=fixes.to_csv(index=False).encode("gbk"), b_csv=passes), cli)
    assert (settings["timezone"], settings["gps"][0]["encoding"]) == ("Asia/Shanghai", "gb18030")
    assert settings["plate_reads"][0]["columns"] == {"time": "过车时间", "plate": "号牌号码", "camera_id": "卡口编号"}
    assert "12345" not in text
    assert "needs a `datum`" in cli("check", town.folder).stderr
    answer(town, 'datum = "gcj02"')
    assert town.built().one("SELECT count(speed_kmh) FROM gps_points") == len(fixes)


def test_a_date_that_could_be_either_way_round_is_left_as_a_question(town, cli):
    _, text = initialised(town.write(w_csv="station,timestamp,temperature\nA,01/02/2024 08:00,3\n"), cli)
    assert '# time_format = "%m/%d/%Y %H:%M"' in text
    answer(town, 'direction = "both"', 'time_format = "%d/%m/%Y %H:%M"')
    assert town.built().one("SELECT month(slot) FROM weather") == 2


@pytest.mark.parametrize(("zone", "is_odd"), [("", True), ('timezone = "UTC"', False)])
def test_check_questions_a_morning_peak_at_five(town, cli, zone, is_odd):
    clock = times(576, "5min", MONDAY)
    counts = sum(80 * np.exp(-(((clock.hour + 2) % 24 - peak) ** 2) / 4) for peak in (7, 16)).to_numpy().round()
    rows = pd.DataFrame({"site_id": "A", "time": clock, "vehicle_count": counts, "Speed": 50})
    result = cli("check", town.using(f'[[detectors]]\npath = "d.csv"\n{zone}', roads=False, d_csv=rows).folder)
    words = " ".join(result.output.split())
    assert (result.exit_code, "set `timezone`" in words, f"peaks are at 0{5 if is_odd else 7}:00" in words) == (
        0,
        is_odd,
        True,
    )
    assert 'add speed_kmh = "Speed"' in words


@pytest.mark.parametrize(
    ("settings", "status", "advice"),
    [
        ('[[wether]]\npath = "w.csv"', 2, "did you mean `weather`"),
        ('[[weather]]\npath = "w.csv"\nsites = { path = "s.csv", colums = {} }', 2, "did you mean `columns`"),
        ('[[weather]]\npath = "w.csv"\ncolumns = { air_temp = "t" }', 2, "did you mean `air_temp_c`"),
        ('[[weather]]\npath = "w.csv"\ncolumns = { air_temp_c = { unit = "mph" } }', 2, "one of C, F, K"),
        ('[[weather]]\npath = "x.csv"', 2, "no file matches"),
        ('[[weather]]\npath = "w.csv"', 1, "Its columns are station_id, time, t"),
        ('[[crashes]]\npath = "deep.csv"', 1, "deep.csv: it is not utf-8 text. Set `encoding`"),
    ],
)
def test_check_says_what_is_wrong(town, cli, settings, status, advice):
    deep = (
        b"time,lon,lat,street\n"
        + f"{MONDAY} 08:00,24.94,60.17,Main\n".encode() * 5000
        + b"2024-01-15,24.94,60.17,S\xe3o\n"
    )
    result = cli(
        "check", town.using(settings, roads=False, w_csv=f"station_id,time,t\nA,{MONDAY},3\n", deep_csv=deep).folder
    )
    assert (result.exit_code, advice in " ".join(result.output.split())) == (status, True), result.output


def test_a_unit_that_is_not_understood_is_asked_about(town, cli):
    weather, parking = (
        f"站号,时间,气温(℃),能见度(公里)\nA,{MONDAY} 08:00,3,12\n",
        f"car park,time,Occupancy (%),capacity\nP,{MONDAY} 08:00,73,800\n",
    )
    settings, text = initialised(town.write(w_csv=weather, p_csv=parking), cli)
    assert settings["weather"][0]["columns"]["visibility_m"] == {"name": "能见度(公里)", "unit": "km"}
    assert "occupied_spaces" not in settings["parking"][0]["columns"]
    assert 'TO DO: "Occupancy (%)"' in text


def test_an_empty_file_does_not_break_up_a_series(town, cli):
    town.put("cab_ann.csv", drive()).put("cab_bob.csv", drive()[:0]).put("cab_cy.csv", drive())
    settings, text = initialised(town, cli)
    assert ([entry["path"] for entry in settings["gps"]], "Not recognised" in text) == (["gps/cab_*.csv"], False)


def test_files_that_no_entry_lists_are_asked_about(town, cli, monkeypatch):
    monkeypatch.setattr("arterial.onboarding.settings_file.PEEKED_IN_A_FOLDER", 2)
    for name in "bcdefghijk":
        town.put(f"cab_{name}.csv", drive()[:3])
    settings, text = initialised(town.put("cab_all.csv", pd.DataFrame({"make": ["Ford"], "owner": ["Ann"]})), cli)
    assert f'TO DO: {10 - len(settings["gps"])} more files like "gps/cab_*.csv"' in text


def test_check_questions_slots_that_are_shorter_than_the_readings(town, cli):
    rows = pd.DataFrame({"site_id": "a", "time": times(40, "15min"), "speed_kmh": range(30, 70)})
    town.using('[[detectors]]\npath = "d.csv"\nmax_silence_hours = 0', roads=False, d_csv=rows)
    assert "slot_minutes = 15" in cli("check", town.folder).output
