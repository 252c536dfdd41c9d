"""The city's local days, which have 23 or 25 hours when the clocks change."""

import calendar
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

Period = Literal["day", "month"]


def day_span(day: date, timezone: str) -> tuple[datetime, datetime]:
    """A day's first instant and the next day's, in UTC."""
    start, end = (datetime.combine(one, time(), ZoneInfo(timezone)) for one in (day, day + timedelta(1)))
    return start.astimezone(UTC), end.astimezone(UTC)


def today(timezone: str) -> date:
    return datetime.now(ZoneInfo(timezone)).date()


def period_of(day: date, period: Period | None) -> list[date]:
    """The days of the month in which a day lies, or that day alone."""
    if period != "month":
        return [day]
    return [day.replace(day=number + 1) for number in range(calendar.monthrange(day.year, day.month)[1])]
