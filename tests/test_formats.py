"""The shared reader on the layouts that sources other than GPS come in."""

import gzip
import io
import json
from datetime import UTC, date, datetime, time

import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from arterial.city.entries import Files, WeatherFiles
from arterial.errors import InputError
from arterial.sources.detectors import DETECTORS
from arterial.sources.plate_reads import PLATE_READS
from arterial.sources.reading import members, values
from arterial.sources.reading.files import FileReader
from arterial.sources.weather import WEATHER
from tests.towns import zipped

AT_EIGHT = datetime(2024, 1, 15, 6, tzinfo=UTC)
ROWS = [["7", AT_EIGHT, 41.5, 1], ["B", AT_EIGHT.replace(minute=5), None, 2]]


@pytest.fixture
def read(tmp_path):
    def read(content, *columns, name="a.csv", source=DETECTORS, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        reader = FileReader(source, WeatherFiles(path=name, **options), "Europe/Helsinki", b"k")
        rows = [row for table in reader.read(tmp_path / name, name) for row in table.to_pylist()]
        columns = columns or ("site_id", "time", "speed_kmh", "row_number")
        return [[row[column] for column in columns] if columns[1:] else row[columns[0]] for row in rows]

    return read


def workbook(**sheets):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        formats = {
            kind: book.add_format({"num_format": text})
            for kind, text in ((date, "d.m.yy"), (time, "h:mm"), (datetime, "d.m.yy h:mm"))
        }
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    sheet.write(row, column, cell, formats.get(type(cell)))
    return saved.getvalue()


HEADER, EIGHT, FIVE_PAST = ["Site ID", "Time", "speed_kmh"], datetime(2024, 1, 15, 8), datetime(2024, 1, 15, 8, 5)
OBJECTS = [{"site_id": 7, "time": "2024-01-15 08:00", "speed_kmh": 41.5}, {"time": 1705298700, "site_id": "B"}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xlsx", workbook(data=[["Loop counts"], [], HEADER, [7, EIGHT, 41.5], [], ["B", FIVE_PAST]])),
        ("a.xlsx", workbook(notes=[["From the", "roads office"]], data=[HEADER, [7, EIGHT, "41.5"], ["B", FIVE_PAST]])),
        (
            "a.xlsx",
            workbook(
                data=[["date", *HEADER], [EIGHT.date(), 7, EIGHT.time(), 41.5], [EIGHT.date(), "B", FIVE_PAST.time()]]
            ),
        ),
        ("a.jsonl", "\n\n".join(map(json.dumps, OBJECTS))),
        ("a.jsonl.gz", gzip.compress("\r\n".join(map(json.dumps, OBJECTS)).encode())),
        ("a.json", json.dumps(OBJECTS, indent=2)),
        ("a.csv", "Loops;;;\nsite_id;date;time;speed_kmh\n7;15.01.2024;08:00;41,5\nB;15.01.2024;8:05:00;\n"),
        ("a.csv", "site_id,date,time,speed_kmh\n7,20240115,800,41.5\nB,20240115,805,NA\n"),
        ("a.csv", "site_id,date,time,speed_kmh\n7,2024-01-15,2024-01-15 08:00,41.5\nB,2024-01-14,2024-01-15 08:05,\n"),
        ("a.csv", "site_id,year,month,day,hour,minute,speed_kmh\n7,2024,1,15,8,0,41.5\nB,2024,1,15,8,5,\n"),
    ],
    ids=range(10),
)
def test_layouts_give_the_same_rows(read, name, content):
    assert read(content, name=name) == ROWS


def test_a_sheet_of_data_that_lacks_a_column_is_not_taken_for_notes(read):
    book = workbook(january=[HEADER, [7, EIGHT, 41.5]], february=[["site_id", "when", "speed_kmh"], [7, EIGHT, 30]])
    with pytest.raises(InputError, match="no column time"):
        read(book, name="a.xlsx")
    assert read(book, name="a.xlsx", sheet="january") == ROWS[:1]


def test_a_broken_json_line_is_a_row_and_nested_keys_are_columns(read):
    text = '{"site_id": "7", "time": 1705298400, "now": {"v": 41.5}}\n{"site_id": "B", "ti\n'
    assert read(text, "speed_kmh", "problem", name="a.jsonl", columns={"speed_kmh": "now.v"}) == [
        [41.5, None],
        [None, "malformed_row"],
    ]


def test_a_date_in_its_own_column_is_never_guessed(read):
    with pytest.raises(InputError, match="day or the month"):
        read("site_id,day,clock,speed_kmh\n7,01/02/2024,08:00,5\n", columns={"time": ["day", "clock"]})


def test_a_wide_file_has_a_row_for_each_cell(read):
    found = read(
        "time,7,B\n2024-01-15 08:00,10,\n",
        "site_id",
        "speed_kmh",
        "row_number",
        "item",
        wide="speed_kmh",
        columns={"speed_kmh": {"unit": "mph"}},
    )
    assert found == [["7", pytest.approx(16.09344), 1, 2], ["B", None, 1, 3]]


def test_without_times_an_empty_row_holds_its_place(read):
    found = read("1,2\n5,6\n,\n7,8\n", "time", "speed_kmh", wide="speed_kmh", start=EIGHT, interval_minutes=5)
    assert [(at.minute, speed) for at, speed in found[::2]] == [(0, 5), (5, None), (10, 7)]


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("vehicle_count", ["1,234", "12"], [1234, 12]),
        ("vehicle_count", ["1 234", "1'000"], [1234, 1000]),
        ("vehicle_count", ["1.234,5", "2.000"], [1234.5, 2000]),
        ("vehicle_count", ["1,234", "2,5"], [1.234, 2.5]),
        ("vehicle_count", ["1.234", "2.5"], [1.234, 2.5]),
        ("speed_kmh", ["41,125", "12"], [41.125, 12]),
    ],
)
def test_thousands_are_told_from_decimals(read, column, cells, expected):
    assert read(f"site_id;time;{column}\n" + "".join(f"7;{EIGHT};{cell}\n" for cell in cells), column) == expected


def test_a_number_that_could_be_either_is_asked_about(read):
    text = f"site_id;time;vehicle_count\n7;{EIGHT};1.234\n7;{FIVE_PAST};980\n"
    with pytest.raises(InputError, match="`decimal`"):
        read(text)
    assert read(text, "vehicle_count", decimal=",") == [1234, 980]


@given(st.lists(st.integers(0, 999_999), min_size=1), st.sampled_from(["", ",", " "]))
def test_counts_survive_any_grouping(counts, mark):
    cells = pa.array([f"{count:,}".replace(",", mark) for count in counts])
    assert values.numbers(cells, DETECTORS.columns[4]).to_pylist() == counts


def test_units_compass_points_and_codes(read):
    columns = {
        "air_temp_c": {"name": "t", "unit": "F"},
        "wind_speed_ms": {"name": "w", "unit": "km/h"},
        "surface_state": {"values": {"4": "ice"}},
    }
    text = f"station_id,time,t,w,wind_dir_deg,surface_state\nA,{EIGHT},50,36,NNW,4.0\nA,{FIVE_PAST},-99.0,,东,Wet\n"
    found = read(text, *columns, "wind_dir_deg", source=WEATHER, columns=columns, missing=[-99])
    assert found == [[pytest.approx(10), pytest.approx(10), "ice", 337.5], [None, None, "wet", 90]]


@pytest.mark.parametrize("member", ["../a.csv", "/tmp/a.csv", "x\\..\\..\\a.csv"])
def test_an_archive_that_leads_outside_is_refused(read, member):
    with pytest.raises(InputError, match="outside the archive"):
        read(zipped({member: "site_id,time,speed_kmh\n"}), name="a.zip")


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.zip", lambda data: zipped({"a.csv": data})),
        ("a.csv.gz", gzip.compress),
        ("a.xlsx", lambda data: zipped({"xl/a.xml": data})),
    ],
)
def test_a_file_that_unpacks_too_far_is_refused(read, monkeypatch, name, pack):
    monkeypatch.setattr(members, "FREE_BYTES", 100_000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(pack(b"site_id,time,speed_kmh\n" + b"\n" * 3_000_000), name=name)


def test_start_needs_its_interval():
    with pytest.raises(ValueError, match="together"):
        Files(path="a", start=EIGHT)


@pytest.mark.parametrize(
    ("header", "cells", "hours"),
    [
        ("date,time", ["2024-01-15,08:00-09:00", "2024-01-15,13:00-13:15"], [6, 11]),
        ("time", ["2024-01-15 08:00~09:00"], [6]),
        ("time", ["2024-01-15 08:00-09:00", "2024-01-15 13:00-09:00"], [17, 22]),
        ("time", ["2024-01-15T08:00-09:00"], [17]),
        ("time", ["2024/1/15 下午 1:05:00", "2024年1月15日8时"], [11, 6]),
    ],
)
def test_a_range_of_times_is_not_a_zone(read, header, cells, hours):
    assert [
        at.hour for at in read(f"site_id,speed_kmh,{header}\n" + "".join(f"7,5,{cell}\n" for cell in cells), "time")
    ] == hours


def test_an_unquoted_decimal_comma_is_not_cut_off(read):
    assert read(f"site_id,time,speed_kmh\n7,{EIGHT},45,7\n7,{FIVE_PAST},41,2\n", "problem") == ["malformed_row"] * 2


def test_totals_and_row_numbers_in_a_wide_file_are_not_sites(read):
    assert read(f"No,time,weekday,A,Total,Remarks\n1,{EIGHT},1,5,5,fog\n", "site_id", wide="vehicle_count") == ["A"]


def test_a_plate_in_the_wrong_cell_is_never_kept_or_quoted(read):
    text = f"camera_id,time,lane,plate,vehicle_class\nK1,{EIGHT},1,AB11AAA,car\nK1,{EIGHT},AB22BBB,car\n"
    assert read(text, "lane", "problem", source=PLATE_READS) == [["1", None], [None, "malformed_row"]]
    for headerless in ("K01,2024/1/15 8:05,京A12345\n", "north,noon,京A12345\n"):
        with pytest.raises(InputError) as error:
            read(headerless, source=PLATE_READS)
        assert "12345" not in str(error.value)


def test_hourly_readings_keep_both_passes_of_the_repeated_hour(read):
    text = "site_id,time,speed_kmh\n" + "".join(f"7,2024-10-27 0{hour}:00,5\n" for hour in (2, 3, 3, 4))
    assert sorted((at.hour, problem) for at, problem in read(text, "time", "problem")) == [
        (0, None),
        (1, None),
        (2, None),
        (23, None),
    ]
