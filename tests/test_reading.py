import gzip
import io
import tarfile
import zipfile
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arterial.city.entries import Files
from arterial.errors import InputError
from arterial.sources.gps import GPS
from arterial.sources.reading import delimited
from arterial.sources.reading.files import FileReader
from arterial.sources.reading.values import keyed_hash

HEADER = "vehicle_id,time,lon,lat\n"
CLEAN = f"{HEADER}A1,2024-01-15 08:00:00,24.94,60.17\nB2,2024-01-15 13:05:09,24.95,60.18\n"
ROWS = [
    ["A1", datetime(2024, 1, 15, 6, tzinfo=UTC), 24.94, 60.17, 1, None],
    ["B2", datetime(2024, 1, 15, 11, 5, 9, tzinfo=UTC), 24.95, 60.18, 2, None],
]
KEY = b"k" * 32


@pytest.fixture
def read(tmp_path):
    def read(content, *columns, name="a.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        reader = FileReader(GPS, Files(path=name, **{"keep_ids": True} | options), "Europe/Helsinki", KEY)
        rows = [row for table in reader.read(tmp_path / name, name) for row in table.to_pylist()]
        rows.sort(key=lambda row: row["row_number"])
        columns = columns or ("vehicle_id", "time", "lon", "lat", "row_number", "problem")
        return [[row[column] for column in columns] if columns[1:] else row[columns[0]] for row in rows]

    return read


def with_times(*times, vehicle="A"):
    return HEADER + "".join(f'{vehicle},"{time}",24.9,60.1\n' for time in times)


def archive(kind, **files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") if kind == "zip" else tarfile.open(fileobj=packed, mode="w:gz") as writer:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{name}.csv")
            entry.size = len(text)
            writer.writestr(entry.name, text) if kind == "zip" else writer.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("7\n", "7,\n").replace("8\n", "8,\n"),
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        CLEAN.replace(HEADER, "Vehicle ID,TIME, Lon ,LAT\n"),
        "Fleet export, January\n\n" + CLEAN,
        "Fleet export,,,\n,,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    ],
)
def test_a_file_as_people_save_it_gives_the_same_rows(read, text):
    assert read(text) == ROWS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
        ("a.zip", archive("zip", day=CLEAN, README="about")),
        ("a.tar.gz", archive("tar", day=CLEAN)),
        ("a.parquet", pd.read_csv(io.StringIO(CLEAN), parse_dates=["time"]).to_parquet()),
        ("a.parquet", pd.read_csv(io.StringIO(CLEAN), dtype="category").to_parquet()),
    ],
    ids=["gzip", "zip", "tar", "parquet", "parquet-text"],
)
def test_containers(read, name, content):
    assert read(content, name=name) == ROWS


def test_each_member_of_an_archive_is_a_file_with_its_own_row_numbers(read):
    found = read(archive("zip", a=CLEAN, b=CLEAN), "file", "row_number", name="x.zip")
    assert sorted(found) == [["x.zip/a.csv", 1], ["x.zip/a.csv", 2], ["x.zip/b.csv", 1], ["x.zip/b.csv", 2]]


@pytest.mark.parametrize(
    "time",
    [
        "2024-01-15T13:05:09",
        "2024/1/15 13:05:09",
        "2024.01.15 13.05.09",
        "2024年1月15日 13:05:09",
        "20240115130509",
        "20240115T130509",
        "20240115T110509Z",
        "2024-01-15T11:05:09Z",
        "2024-01-15 11:05:09 UTC",
        "2024-01-15 06:05:09.000-05:00",
        "2024-01-15 16:35:09 +0530",
        "15/01/2024 13:05:09",
        "15.01.2024 13:05:09",
        "1/15/2024 1:05:09 PM",
        "15 Jan 2024 13:05:09",
        "Mon, 15 Jan 2024 11:05:09 GMT",
        "January 15, 2024 13:05:09",
        "1705316709",
        "1705316709.0",
        "1705316709000",
        "1705316709000000",
        "1705316709000000000",
    ],
)
def test_spellings_of_one_instant(read, time):
    assert read(with_times(time), "time") == [ROWS[1][1]]
    assert read(with_times(time, "oops"), "time", "problem") == [[ROWS[1][1], None], [None, "invalid_time"]]


@pytest.mark.parametrize(
    "time", ["2024-02-30 10:00:00", "2024-01-15 25:00:00", "1970-01-01 00:00:00", "0", "", "1.7E+09"]
)
def test_a_time_that_cannot_be_is_flagged_and_filed_with_its_neighbour(read, time):
    assert read(with_times("2024-01-15 08:00", time), "problem", "day")[1] == ["invalid_time", ROWS[0][1].date()]


def test_day_or_month_first_is_never_guessed(read):
    with pytest.raises(InputError, match=r"01/02/2024.*time_format"):
        read(with_times("01/02/2024 10:00"))
    assert read(with_times("01/02/2024 10:00"), "time", time_format="%d/%m/%Y %H:%M")[0].month == 2
    assert read(with_times("01/02/2024 10:00", "13/02/2024 10:00"), "time")[0].month == 2
    assert read(with_times("01/02/2024 10:00", "01/13/2024 10:00"), "time")[0].month == 1


NIGHT = [f"2024-10-27 {time}" for time in ("02:50", "03:10", "03:50", "03:10", "03:50", "04:10")]


@pytest.mark.parametrize("step", [1, -1])
def test_the_repeated_hour_is_told_apart_by_order(read, step):
    times = read(with_times(*NIGHT[::step]), "time")[::step]
    assert [f"{time:%H:%M}" for time in times] == ["23:50", "00:10", "00:50", "01:10", "01:50", "02:10"]


def test_where_order_cannot_tell_the_repeated_hour_is_flagged_unless_a_rule_is_set(read):
    text = with_times(*sorted(NIGHT))
    assert read(text, "problem") == [None, *["repeated_hour"] * 4, None]
    assert read(text, "time", repeated_hour="second")[1].hour == 1


def test_a_log_in_order_of_time_tells_for_a_vehicle_seen_only_once(read):
    lines = [f"{vehicle},{time},24.9,60.1\n" for time in NIGHT for vehicle in "AB"]
    lines.insert(8, "C,2024-10-27 03:20,24.9,60.1\n")
    assert read(HEADER + "".join(lines), "time")[8] == datetime(2024, 10, 27, 1, 20, tzinfo=UTC)


def test_the_skipped_hour(read):
    assert read(with_times("2024-03-31 03:30"), "problem") == ["skipped_hour"]
    assert read(with_times("2024-03-31 03:30"), "time", skipped_hour="shift") == [
        datetime(2024, 3, 31, 1, 30, tzinfo=UTC)
    ]


def test_gbk_reads_with_its_encoding_and_is_named_without(read):
    content = "车牌,时间,经度,纬度,速度\n京A1,2024-01-15 08:00:00,116.4,39.9,30\n".encode("gbk")
    columns = {"vehicle_id": "车牌", "time": "时间", "lon": "经度", "lat": "纬度", "speed_kmh": "速度"}
    assert read(content, "vehicle_id", "speed_kmh", columns=columns, encoding="gbk") == [["京A1", 30]]
    with pytest.raises(InputError, match="`encoding`"):
        read(content, columns=columns)


def test_bytes_that_are_not_utf8_deep_in_a_file_are_named(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 5000)
    with pytest.raises(InputError, match="`encoding`"):
        read(with_times(*["2024-01-15 08:00"] * 2000).encode() + b"S\xe3o,2024-01-15 08:00,1,2\n")


def test_na_007_and_7_are_three_ids_and_are_hashed(read):
    text = HEADER + "".join(f"{name},2024-01-15 08:00,24.9,60.1\n" for name in ("NA", "007", "7", " 7 ", ""))
    assert read(text, "vehicle_id", keep_ids=False) == [
        *(keyed_hash(name, KEY) for name in ("NA", "007", "7", "7")),
        None,
    ]


@pytest.mark.parametrize("columns", [{}, {"vehicle_id": {"file_name": "cab(.*).csv"}}])
def test_an_id_in_a_files_name_is_hashed_too(read, columns):
    found = read(
        with_times("2024-01-15 08:00", vehicle="4711"), "file", name="cab4711.csv", keep_ids=False, columns=columns
    )
    assert found == [f"cab{keyed_hash('4711', KEY)}.csv"]


def test_constants_expressions_units_value_maps_and_where(read):
    text = "d,t,x,lat,v,state\n2024-01-15,08:00,24940000,60.17,10,Busy\n2024-01-15,08:01,1,2,-1,test\n"
    columns = {
        "vehicle_id": {"constant": "bus"},
        "time": {"sql": "d || ' ' || t"},
        "lon": {"sql": "x::DOUBLE / 1e6"},
        "speed_kmh": {"name": "v", "unit": "m/s"},
        "occupied": {"name": "state", "values": {"busy": True}},
    }
    found = read(
        text,
        "vehicle_id",
        "time",
        "lon",
        "speed_kmh",
        "occupied",
        "problem",
        columns=columns,
        where="state <> 'test'",
        missing=["-1"],
    )
    assert found[0] == ["bus", ROWS[0][1], 24.94, 36, 1, None]
    assert (found[1][3], found[1][5]) == (None, "excluded")


def test_projected_coordinates(read):
    assert read(f"{HEADER}A,2024-01-15 08:00,500000,0\n", "lon", "lat", crs="EPSG:32635") == [pytest.approx([27, 0])]


def test_a_polyline_is_a_row_a_fix(read):
    text = 'trip_id,time,path\n1,1705298400,"[[24.9,60.1], [24.8,60.2]]"\n2,1705298400,[]\n3,1705298400,"[[24.9"\n'
    assert read(
        text, "row_number", "item", "time", "lat", "problem", polyline={"column": "path", "interval_s": 15}
    ) == [
        [1, 1, ROWS[0][1], 60.1, None],
        [1, 2, ROWS[0][1].replace(second=15), 60.2, None],
        [3, 1, ROWS[0][1], None, "invalid_polyline"],
    ]


def test_ragged_rows_keep_their_place(read):
    text = (
        f"{HEADER}A,2024-01-15 08:00,1,2\n\nB,2024-01-15 08:00,1\nC,2024-01-15 08:00,1,2,3\nD,2024-01-15 "
        f"08:00,1,2\nE,2024-01-15 08:00,1,2\n"
    )
    assert read(text, "vehicle_id", "lat", "problem")[:4] == [
        ["A", 2, None],
        ["B", None, None],
        ["C", 2, "malformed_row"],
        ["D", 2, None],
    ]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.replace("lon", "x"), "a.csv", "no column lon. Its columns are vehicle_id, time, x, lat"),
        (CLEAN.removeprefix(HEADER), "a.csv", "no header"),
        (CLEAN.replace("lat", "lat,Lat"), "a.csv", "two columns"),
        (CLEAN.replace("A1", '"A1'), "a.csv", "quotation mark"),
        (with_times("15/01/24 08:00"), "a.csv", "'15/01/24 08:00'.*time_format"),
        (gzip.compress(CLEAN.encode())[:-12], "a.csv.gz", "cut short"),
        (CLEAN, "a.zip", "damaged"),
        (CLEAN, "a.parquet", "damaged"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_says_why_and_quotes_no_id(read, content, name, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content, name=name)
    assert "A1" not in str(refusal.value)


def test_a_line_beyond_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 100)
    monkeypatch.setattr(delimited, "MAX_LINE_CHARS", 1000)
    with pytest.raises(InputError, match="limit"):
        read(CLEAN + "x" * 2000)


@given(
    st.lists(st.text('ab ,"\n;é', min_size=1).filter(str.strip).filter(lambda name: name.count(",") < 3), min_size=1),
    st.integers(60, 300),
)
def test_no_row_is_lost_wherever_blocks_end(read, monkeypatch, names, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", block)
    text = pd.DataFrame({"time": "2024-01-15 08:00", "lon": 1, "lat": 2, "vehicle_id": names}).to_csv(index=False)
    assert read(text, "vehicle_id", "row_number") == [[name.strip(), number] for number, name in enumerate(names, 1)]


@given(st.lists(st.datetimes(datetime(1990, 1, 2), datetime(2099, 1, 1)), min_size=1, max_size=20))
def test_written_times_agree_with_pythons_own(read, times):
    found = read(with_times(*(f"{time:%Y/%m/%d %I:%M:%S.%f %p}" for time in times)), "time", timezone="UTC")
    assert found == [time.replace(tzinfo=UTC) for time in times]


def test_numeric_parquet_columns(read):
    table = pa.table(
        {"vehicle_id": [7.0], "time": [1705298400000.0], "lon": [24.94], "lat": [60.17], "occupied": [True]}
    )
    assert read(table.to_pandas().to_parquet(), "vehicle_id", "time", "occupied", name="a.parquet") == [
        ["7", ROWS[0][1], 1]
    ]
