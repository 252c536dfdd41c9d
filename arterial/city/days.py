"""The city's local days, which have 23 or 25 hours when the clocks change."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo


def day_span(day: date, timezone: str) -> tuple[datetime, datetime]:
    """A day's first instant and the next day's, in UTC."""
    start, end = (datetime.combine(one, time(), ZoneInfo(timezone)) for one in (day, day + timedelta(1)))
    return start.astimezone(UTC), end.astimezone(UTC)


def today(timezone: str) -> date:
    return datetime.now(ZoneInfo(timezone)).date()
