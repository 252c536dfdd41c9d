"""The slots of a day or a month, for SQL."""

from datetime import date, datetime, timedelta

import pyarrow as pa

from arterial.city.days import day_span
from arterial.city.settings import City


def slot_of(column: str) -> str:
    """SQL for the start of the slot in which an instant lies. It takes `slot_values`."""
    since = f"(epoch_us({column}) - $origin_us)"
    return f"make_timestamptz(epoch_us({column}) - ({since} % $slot_us + $slot_us) % $slot_us)"


def slot_values(city: City, day: date, minutes: int) -> dict[str, int]:
    """Slots divide an hour, so any local midnight is the start of one."""
    return {"origin_us": int(day_span(day, city.timezone)[0].timestamp()) * 10**6, "slot_us": minutes * 60 * 10**6}


def day_slots(city: City, day: date) -> pa.Table:
    """The `slot`, `day` and `hour` of each of a day's speed slots. A join with it keeps that day's rows."""
    (start, end), step = day_span(day, city.timezone), timedelta(minutes=city.speeds.slot_minutes)
    slots: list[datetime] = [start + number * step for number in range((end - start) // step)]
    instants = pa.array(slots, pa.timestamp("us", "UTC"))
    hours = pa.array([slot.astimezone(city.zone).hour for slot in slots], pa.int32())
    return pa.table({"slot": instants, "day": pa.repeat(day, len(slots)), "hour": hours})
