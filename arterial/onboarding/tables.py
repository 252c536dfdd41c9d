"""Telling from a table's first rows which source it is, and which column is which."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from arterial.city.units import units_for
from arterial.errors import InputError
from arterial.onboarding.drafts import Draft, toml
from arterial.onboarding.names import UNCLEAR, bare, recognise
from arterial.sources.declaration import Source
from arterial.sources.reading import values
from arterial.sources.reading.columns import is_data_row
from arterial.sources.reading.times import NO_TIME, TimeReader, joined

_ARCHIVE_DAYS, _MIN_STEPS = 30, 3
_CRASH_WORDS = r"(?i)crash|accident|acidente|collision|unfall|事故"
# In the order in which they are tried, the columns that make a table a source's. A bar parts alternatives.
_SIGNS = {
    "app_trips": "time origin_lon origin_lat destination_lon destination_lat",
    "plate_reads": "time plate camera_id",
    "ridership": "time boardings|card_id",
    "weather_forecasts": "time issued_at air_temp_c|road_temp_c|precipitation_mm",
    "air_quality": "time pm25_ugm3|pm10_ugm3|no2_ugm3|o3_ugm3",
    "weather": "time air_temp_c|road_temp_c|precipitation_mm|surface_state",
    "signals": "time signal_id state|cycle_s",
    "crashes": "time lon lat severity|crash_id",
    "texts": "time text",
    "gps": "time lon lat",
    "parking": "time site_id free_spaces|capacity",
    "detectors": "time speed_kmh|vehicle_count",
    "text_labels": "text label",
    "road_rules": "kind road|link_id|lon",
    "land_use": "lon lat population|jobs|land_class",
}


def draft_table(cells: pa.Table, name: str, sources: Mapping[str, Source]) -> list[Draft]:
    """Stations often give weather and air quality in one file."""
    if is_data_row(cells.column_names) and (draft := _headerless(cells, sources["gps"])):
        return [draft]
    time, drafts = _time_columns(cells), list[Draft]()
    names = [column for column in cells.column_names if column not in time]
    for key, signs in _SIGNS.items():
        source = sources[key]
        is_timed = bool(source.period)
        found = recognise(
            names if is_timed else cells.column_names,
            [c.name for c in source.columns if c.name not in (*source.stamps, "time")],
        )
        has = {*found, *["time"] * bool(time), *["severity"] * bool(re.search(_CRASH_WORDS, name))}
        is_moving = (
            key == "plate_reads"
            and len(recognise(names, ["lon", "lat"])) == 2
            and bare(found.get("camera_id", ("",))[0]) in ("id", "deviceid", "编号", "设备编号", "设备id")
        )
        if (
            all(has.intersection(sign.split("|")) for sign in signs.split())
            and not is_moving
            and (not drafts or (key == "weather" and "issued_at" not in names))
        ):
            drafts.append(_draft(source, cells, found, time if is_timed else []))
    if drafts:
        return drafts
    polyline = (
        next((column for column in names if str(cells[column][0]).startswith("[[")), None)
        if len(set(names)) == len(names)
        else None
    )
    if polyline and time:
        draft = _draft(sources["gps"], cells, recognise(names, ["vehicle_id", "trip_id"]), time)
        draft.place = _first_place(
            *np.array(re.findall(r"-?[\d.]+", str(cells[polyline][0]))[:2] or ["nan", "nan"], float)[:, None]
        )
        draft.questions.append(
            ("give the seconds between a trip's points.", f"polyline = {toml({'column': polyline, 'interval_s': 15})}")
        )
        draft.has_places = True
        return [draft]
    return _wide(cells, names, time, name, sources)


def _headerless(cells: pa.Table, gps: Source) -> Draft | None:
    """GPS, if it has a time and two columns of degrees. A latitude never passes 90."""
    cells = cells.rename_columns(names := [f"column{number + 1}" for number in range(cells.num_columns)])[:500]
    degrees = [
        name
        for name in names
        if re.fullmatch(
            r"-?\d{1,3}\.\d{4,}", Counter(re.sub(r"\d", "1", str(cell)) for cell in cells[name]).most_common(1)[0][0]
        )
    ]
    times = [name for name in names if name not in degrees and _is_time(cells, [name])]
    if len(degrees) != 2 or not times or len(names) > 20:
        return None
    degrees.sort(key=lambda name: abs(np.nanmedian(values.numbers(cells[name].combine_chunks()).to_numpy(False))) <= 90)
    ids = [name for name in names[:1] if name not in (*degrees, times[0])]
    meanings = {times[0]: "time", degrees[0]: "lon", degrees[1]: "lat"} | dict.fromkeys(ids, "vehicle_id")
    cells = cells.rename_columns(header := [meanings.get(name, name) for name in names])
    draft = _draft(gps, cells, {name: (name, None) for name in meanings.values() if name != "time"}, ["time"])
    draft.options["header"] = header
    draft.questions.append(("it has no header, so `header` is a guess. Check lon and lat, and name the rest.", ""))
    draft.place = draft.place if draft.place and abs(draft.place[0]) > 90 else None
    return draft


def _is_time(cells: pa.Table, names: list[str]) -> bool:
    try:
        return bool((_times(cells[:200], names) != NO_TIME).mean() > 0.5)
    except InputError:  # the day or the month may come first
        return True


def _wide(cells: pa.Table, names: list[str], time: list[str], name: str, sources: Mapping[str, Source]) -> list[Draft]:
    """Numbers only, under names that mean nothing here."""
    is_numeric = [
        not np.isnan(values.numbers(cells.column(n).combine_chunks()[:50]).fill_null(0).to_numpy()).any()
        for n, column in enumerate(cells.column_names)
        if column in names
    ]
    if (
        len(set(names)) < max(len(names) - 1, 3 if time else 10)
        or not all(is_numeric)
        or recognise(names, ["lon", "lat"])
    ):
        return []
    is_parking = bool(re.search(r"(?i)park|停车", name + "".join(names[:5])))
    draft = _draft(sources["parking" if is_parking else "detectors"], cells, {}, time, is_wide=True)
    choices = ("free_spaces", "occupied_spaces") if is_parking else ("speed_kmh", "vehicle_count")
    advice = (
        "it has a column for each site. Say what the cells hold"
        + ', and for miles an hour add speed_kmh = { unit = "mph" } to `columns`' * (not is_parking)
    )
    draft.questions.append((f"{advice}.", "\n".join(f"wide = {toml(choice)}" for choice in choices)))
    if not time:
        draft.questions.append(
            (
                "its rows have no times. Give the first row's, and the step.",
                "start = 2024-01-01T00:00:00\ninterval_minutes = 5",
            )
        )
    draft.ids = set(names)
    return [draft]


def _time_columns(cells: pa.Table) -> list[str]:
    names = {bare(name): name for name in reversed(cells.column_names) if cells.column_names.count(name) == 1}
    for parts in (("year", "month", "day", "hour", "minute"), ("年", "月", "日", "时", "分")):
        if {*parts[:4]} <= {*names}:
            return [names[part] for part in parts if part in names]
    day, clock = (recognise(names.values(), [part]).get(part, [None])[0] for part in ("date", "clock"))
    named = [name for name, _ in recognise(names.values(), ["time"]).values()]
    dated = [
        name for name in reversed(names.values()) if re.search(r"\d[-/.年]\w+[-/.月]\d.*\d:\d\d", str(cells[name][0]))
    ]
    for choice in ([*named], [day, clock], dated[:1], [day]):
        if choice and all(choice) and _is_time(cells, [*map(str, choice)]):
            return [*map(str, choice)]
    return named


def _times(cells: pa.Table, names: list[str]) -> np.ndarray:
    parts = [cells[name].combine_chunks() for name in names]
    return TimeReader(None).read(joined(parts, as_written=False) if parts[1:] else parts[0]).micros


def _draft(
    source: Source, cells: pa.Table, found: dict[str, tuple[str, str | None]], time: list[str], *, is_wide: bool = False
) -> Draft:
    draft = Draft(source.name, columns=column_settings(found), has_places=any(lon in found for lon, _ in source.places))
    draft.found = set(found)
    for unclear in (name for name, (_, unit) in found.items() if unit == UNCLEAR):
        origin = draft.columns.pop(unclear) | {"unit": "..."}
        advice = (
            f"its unit is not one of {', '.join(units_for(unclear)) or 'this column'}. "
            f"If it can be read as `{unclear}`, add this to `columns`."
        )
        draft.questions.append((f"{toml(origin['name'])}: {advice}", f"{unclear} = {toml(origin)}"))
    if time and time != ["time"]:
        draft.columns = {"time": time if time[1:] else time[0]} | draft.columns
    if time:
        _ask_about_times(draft, cells, time)

    def column(name: str) -> pa.Array:
        return cells.column(cells.column_names.index(found[name][0])).combine_chunks()

    for lon, lat in source.places[:1]:
        if {lon, lat} <= {*found}:
            draft.place = place_of(draft, column(lon), column(lat))
    if source.sites and not is_wide:
        own = next((name for name in ("site_id", "camera_id", "station_id", "signal_id") if name in found), None)
        draft.ids = set(values.text(column(own)).drop_null().to_pylist()) if own else set()
    for name in [] if is_wide or {*source.series} & {*found, *source.stamps} else source.series[:1]:
        draft.columns[name] = {"file_name": r"^([^.]+)"}
        draft.questions.append(
            (f"no column seems to be `{name}`, so it is taken from the file's name. Correct that below if need be.", "")
        )
    if source.name == "ridership" and "mode" not in found:
        draft.columns["mode"] = {"constant": "transit"}
    for declared in source.columns:
        if declared.name in found and (declared.choices or declared.type == "BOOLEAN"):
            codes = values.measured_text(column(declared.name)).drop_null().unique()
            known = declared.choices or ("0", "1", "true", "false", "yes", "no", "是", "否")
            if unknown := sorted(
                {code.removesuffix(".0") for code in codes.to_pylist() if code.isascii() and code.lower() not in known}
            )[:20]:
                origin = {"name": found[declared.name][0], "values": dict.fromkeys(unknown, "")}
                draft.columns.pop(declared.name, None)
                draft.questions.append(
                    (
                        f"to use `{declared.name}`, add this to `columns`, with one of "
                        f"{', '.join(declared.choices or ('true', 'false'))} for each code.",
                        f"{declared.name} = {toml(origin)}",
                    )
                )
    if "boardings" in found:
        draft.questions.append(
            (
                "if some hours have no row, say whether nobody boarded or it is not known.",
                'absent = "zero"\nabsent = "missing"',
            )
        )
    if "precipitation_mm" in found:
        draft.questions.append(
            (
                "if a station reports more than once an hour, say whether it gives mm an hour, or mm since "
                "the last reading.",
                'precipitation = "rate"\nprecipitation = "total"',
            )
        )
    return draft


def column_settings(found: Mapping[str, tuple[str, str | None]]) -> dict[str, Any]:
    return {
        column: {"name": name, "unit": unit} if unit else name
        for column, (name, unit) in found.items()
        if (unit or name != column)
    }


def _ask_about_times(draft: Draft, cells: pa.Table, time: list[str]) -> None:
    try:
        micros = _times(cells, time)
    except InputError:
        clock = (
            " %H:%M:%S"[: 3 * (1 + " ".join(str(cells[name][0]) for name in time).count(":"))]
            if any(":" in str(cells[name][0]) for name in time)
            else " %H" * (len(time) > 1)
        )
        mark = next(iter(re.findall(r"[-/.]", str(cells[time[0]][0]))), "/")
        draft.questions.append(
            (
                "its dates could have the day or the month first. Choose one.",
                "\n".join(
                    f"time_format = {toml(mark.join(order) + clock)}"
                    for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))
                ),
            )
        )
        return
    if re.search(r"(?i)utc|gmt", " ".join(time)):
        draft.options["timezone"] = "UTC"
    if (micros == NO_TIME).all():
        draft.questions.append(
            ("its times cannot be read as they are. Give their spelling.", 'time_format = "%d/%m/%y %H:%M"')
        )
    if len(steps := np.diff(np.unique(micros[micros != NO_TIME]))) >= _MIN_STEPS:
        draft.interval_minutes = max(int(np.gcd.reduce(steps)) // 60_000_000, 1)
    draft.is_recent = micros.max() / 1e6 > datetime.now(UTC).timestamp() - _ARCHIVE_DAYS * 86_400


def place_of(draft: Draft, lon: pa.Array, lat: pa.Array) -> tuple[float, float] | None:
    place = _first_place(*(values.numbers(cells).to_numpy(zero_copy_only=False) for cells in (lon, lat)))
    if place and (abs(place[0]) > 180 or abs(place[1]) > 90):
        draft.questions.append(
            ("its positions are not longitudes and latitudes. Swap them, or give their system.", 'crs = "EPSG:3857"')
        )
        return None
    return place


def _first_place(lon: np.ndarray, lat: np.ndarray) -> tuple[float, float] | None:
    known = np.isfinite(lon + lat) & (lon != 0)
    return (float(np.median(lon[known])), float(np.median(lat[known]))) if known.any() else None
