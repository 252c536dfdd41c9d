"""Captures of GTFS-Realtime feeds: predictions, cancellations, positions and alerts."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa

from arterial.arrays import first_true, numbers_of, seconds
from arterial.city.entries import FeedFiles
from arterial.errors import InputError
from arterial.quality.rules import FAULT, Rule
from arterial.sources.cleaning import REPEAT, Cleaner
from arterial.sources.declaration import Cells, Source
from arterial.sources.reading.members import whole
from arterial.tables import transit
from arterial.tables.columns import DAY, LAT, LON, TIME, VEHICLE_ID
from arterial.tables.declaration import Column, Table, label, measure

MAX_BYTES = 200_000_000
STALE_S = 900
_ROAD_M = 50
_FEED = transit.FEED.meaning("The timetable that it belongs to, as in `transit_trips`.").optional()
_TRIP, _ROUTE, _STOP = (column.optional() for column in (transit.TRANSIT_TRIP_ID, transit.ROUTE_ID, transit.STOP_ID))
_RUN = (
    label("start_date", "The trip's service day, as YYYYMMDD."),
    label("start_time", "The run's first departure, where the trip has several."),
)
_SEQUENCE = transit.STOP_SEQUENCE.optional()
_STATUS = label(
    "status", "The feed's word in lower case, such as `scheduled`, `skipped` or `canceled`; of an alert, its effect."
)
_DELAY = measure("delay_s", "How late it is; negative if early.", -6 * 3600, 24 * 3600)


def _instant(name: str, description: str) -> Column:
    return Column(name, "TIMESTAMPTZ", description, required=False)


def read_message(data: bytes) -> Any:
    from google.protobuf.message import DecodeError
    from google.transit.gtfs_realtime_pb2 import FeedMessage

    message = FeedMessage()
    try:
        message.ParseFromString(data)
    except DecodeError:
        message.Clear()
    if not message.HasField("header"):
        raise InputError("it is not a binary GTFS-Realtime message. It may be an error page, or cut short.")
    return message


def _given(message: Any, name: str) -> Any:
    """An absent number reads as 0."""
    return getattr(message, name) if message.HasField(name) else None


def _word(message: Any, name: str) -> str:
    return str(message.DESCRIPTOR.fields_by_name[name].enum_type.values_by_number[getattr(message, name)].name.lower())


def _time(seconds: int) -> int | None:
    """Feeds write 0, -1 or the largest number that fits for no time."""
    return seconds if 1e9 < seconds < 4e9 or 1e12 < seconds < 4e12 else None


def _event(call: Any, *, is_last: bool) -> str:
    """Which of a call's two predictions to keep: the later against the timetable, as far as the message tells.

    A vehicle that comes early and waits does not leave early. At the last call, a departure may be the next trip's.
    """
    arrival, departure = call.arrival, call.departure
    if arrival.HasField("delay") and departure.HasField("delay"):
        leaves_later = departure.delay > arrival.delay
    else:
        leaves_later = _time(departure.time) is not None and departure.time > arrival.time
    has_arrival = arrival.HasField("delay") or _time(arrival.time)
    return "departure" if (leaves_later and not is_last) or not has_arrival else "arrival"


def _trip(trip: Any) -> dict[str, Any]:
    return {name: getattr(trip, name) for name in ("trip_id", "route_id", "start_date", "start_time")}


def _rows(entity: Any) -> Iterator[dict[str, Any]]:
    if entity.HasField("trip_update"):
        update = entity.trip_update
        own = _trip(update.trip) | {"reported_at": _time(update.timestamp)}
        if update.trip_properties.trip_id:  # a copy of that trip, at another time
            own |= {name: getattr(update.trip_properties, name) for name in ("trip_id", "start_date", "start_time")}
        yield own | {
            "kind": "trip",
            "status": _word(update.trip, "schedule_relationship"),
            "delay_s": _given(update, "delay"),
        }
        for number, call in enumerate(update.stop_time_update, 1):
            kind = _event(call, is_last=number == len(update.stop_time_update))
            event = getattr(call, kind)
            yield own | {
                "kind": kind,
                "stop_id": call.stop_id,
                "stop_sequence": _given(call, "stop_sequence"),
                "status": _word(call, "schedule_relationship"),
                "starts_at": _time(event.time),
                "delay_s": _given(event, "delay"),
            }
    if entity.HasField("vehicle") and entity.vehicle.HasField("position"):
        vehicle, position = entity.vehicle, entity.vehicle.position
        yield _trip(vehicle.trip) | {
            "kind": "position",
            "vehicle_id": vehicle.vehicle.id or vehicle.vehicle.label or entity.id,
            "stop_id": vehicle.stop_id,
            "reported_at": _time(vehicle.timestamp),
            "lon": round(position.longitude, 6),
            "lat": round(position.latitude, 6),
            "heading_deg": _given(position, "bearing"),
            "speed_kmh": round(position.speed * 3.6, 1) if position.HasField("speed") else None,
        }
    if entity.HasField("alert"):
        alert = entity.alert
        own = {
            "kind": "alert",
            "alert_id": entity.id,
            "status": _word(alert, "effect"),
            "text": next((one.text for one in alert.header_text.translation), None),
        }
        for subject in alert.informed_entity[:1000] or [None]:
            about = (
                _trip(subject.trip)
                | {"route_id": subject.route_id or subject.trip.route_id, "stop_id": subject.stop_id}
                if subject
                else {}
            )
            for period in alert.active_period[:100] or [None]:
                yield own | about | ({"starts_at": _time(period.start), "ends_at": _time(period.end)} if period else {})


def _parse(stream: IO[bytes], name: str) -> Iterator[pa.Table]:
    message = read_message(whole(stream, MAX_BYTES))
    rows = [row for entity in message.entity if not entity.is_deleted for row in _rows(entity)]
    time = _time(message.header.timestamp) or max((row.get("reported_at") or 0 for row in rows), default=0)
    kinds = {"VARCHAR": pa.string(), "TIMESTAMPTZ": pa.uint64()}
    schema = pa.schema(
        [(c.name, kinds.get(c.type, pa.float64())) for c in GTFS_REALTIME.columns if c.name not in ("time", "feed")]
    )
    try:
        cells = pa.Table.from_pylist(rows, schema)
    except pa.ArrowException, UnicodeError:
        raise InputError("it holds text that is not UTF-8.") from None
    yield cells.append_column("time", pa.repeat(str(time), len(rows)))


def _stamp(cells: Cells, options: FeedFiles) -> Cells:
    return cells | {"feed": pa.repeat(pa.scalar(options.name, pa.string()), len(cells["time"]))}


GTFS_REALTIME = Source(
    "gtfs_realtime",
    (
        _FEED,
        TIME.meaning("When the feed's message was made."),
        Column("kind", "VARCHAR", "`trip`, `position`, `alert`, or of a call the later of `arrival` and `departure`."),
        _TRIP,
        _ROUTE,
        *_RUN,
        _STOP,
        _SEQUENCE,
        _STATUS,
        _instant("starts_at", "The predicted time of a call, or the start of an alert."),
        _instant("ends_at", "The end of an alert."),
        _DELAY,
        _instant("reported_at", "When the vehicle itself last reported."),
        VEHICLE_ID,
        LON.optional(),
        LAT.optional(),
        measure("heading_deg", "Its heading, clockwise from north.", 0, 360),
        measure("speed_kmh", "Its speed.", 0, 400),
        label("alert_id", "The feed's id for the alert."),
        label("text", "The alert's headline."),
    ),
    series=("trip_id", "vehicle_id", "route_id", "alert_id"),
    parts=("feed", "kind", "start_date", "start_time", "stop_sequence", "stop_id"),
    stamps=("feed",),
    clean_name="transit_reports",
    refine=_stamp,
    parse=_parse,
)


_REPORTS = GTFS_REALTIME.clean_table(
    "Everything that each capture of a GTFS-Realtime feed said.",
    label("link_id", f"Of a position, the nearest link that runs its way, within {_ROAD_M} m."),
)


def _view(name: str, description: str, names: str, query: str, *further: Column) -> Table:
    own = {column.name: column for column in _REPORTS.columns}
    return Table(name, description, (*(own[column] for column in names.split()), *further), query=query)


_SEEN = (
    Column("first_seen_at", "TIMESTAMPTZ", "The first capture that said so."),
    Column("last_seen_at", "TIMESTAMPTZ", "The last."),
)
_VIEWS = (
    _view(
        "transit_positions",
        "Where vehicles were. A position that several captures repeat is here once.",
        "feed vehicle_id trip_id route_id time lon lat heading_deg speed_kmh link_id day",
        """SELECT DISTINCT feed, vehicle_id, trip_id, route_id, coalesce(reported_at, time) AS time, lon, lat,
        heading_deg,
            speed_kmh, link_id, day FROM transit_reports WHERE kind = 'position' AND lon IS NOT NULL
            AND lat IS NOT NULL""",
    ),
    _view(
        "transit_cancellations",
        "Trips whose last report cancels them, and calls whose last report skips them.",
        "feed trip_id start_time stop_id stop_sequence",
        """SELECT feed, trip_id, start_time, stop_id, stop_sequence,
            coalesce(try_strptime(start_date, '%Y%m%d')::DATE, day) AS service_day,
            min(time) FILTER (status IN ('canceled', 'deleted', 'skipped')) AS first_seen_at, max(time) AS last_seen_at
        FROM transit_reports WHERE kind NOT IN ('position', 'alert') GROUP BY ALL
        HAVING arg_max(status, time) IN ('canceled', 'deleted', 'skipped')""",
        transit.SERVICE_DAY,
        *_SEEN,
    ),
    _view(
        "transit_alerts",
        "Service alerts, once for each thing that they concern and each period.",
        "feed alert_id status text route_id trip_id stop_id starts_at ends_at",
        """SELECT feed, alert_id, status, text, route_id, trip_id, stop_id, starts_at, ends_at, min(time) AS
        first_seen_at,
            max(time) AS last_seen_at FROM transit_reports WHERE kind = 'alert' GROUP BY ALL""",
        *_SEEN,
    ),
)


class RealtimeCleaner(Cleaner):
    source = GTFS_REALTIME
    table, also = _REPORTS, _VIEWS
    uses_roads = True
    rules = (
        REPEAT,
        Rule("no_position", "It puts a vehicle at 0, 0.", FAULT, counts_toward_breach=False),
        Rule(
            "stale_position",
            f"Its vehicle has not reported for {STALE_S // 60} minutes.",
            FAULT,
            counts_toward_breach=False,
        ),
    )

    def measure(self, rows: pa.Table) -> dict[str, pa.Array]:
        lon, lat = numbers_of(rows, "lon"), numbers_of(rows, "lat")
        is_stale = np.isfinite(lon) & (seconds(rows["time"]) - seconds(rows["reported_at"]) > STALE_S)
        return {
            "fault": first_true(
                {
                    "repeat": self.repeats(rows)["repeat"],
                    "no_position": (lon == 0) & (lat == 0),
                    "stale_position": is_stale,
                }
            )
        }

    def derive(self, kept: pa.Table) -> dict[str, pa.Array]:
        heading = numbers_of(kept, "heading_deg")  # many feeds write 0 for none
        return {"link_id": self.nearest_links(kept, _ROAD_M, heading_deg=np.where(heading == 0, np.nan, heading))}


TRANSIT_DELAYS = Table(
    "transit_delays",
    "The last prediction for each call, which is the nearest that a feed comes to saying what happened. "
    "A delay of a whole trip has no stop.",
    (
        _FEED,
        _TRIP,
        _ROUTE,
        transit.SERVICE_DAY,
        _RUN[1],
        _STOP,
        _SEQUENCE,
        _instant("scheduled_at", "The timetable's arrival; or departure, if that is what was predicted."),
        _instant("expected_at", "The prediction."),
        _DELAY.meaning("The difference, or with no timetable the feed's own figure."),
        Column(
            "predicted_at", "TIMESTAMPTZ", "When it was made. Long before `expected_at`, it says little of the outcome."
        ),
        DAY.meaning("The local day on which it was made."),
    ),
)
