"""What is fresh, stale or failed, and why."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from arterial.city.days import Period, period_of
from arterial.city.settings import City
from arterial.lake.catalogue import WAREHOUSE, describe, is_published
from arterial.lake.store import Lake
from arterial.sources.freshness import feeds
from arterial.sources.index import load_index, place_of, present_files
from assets.lineage import city_lineage, city_sources
from pipelines.refresh import is_refreshing, look

_RANGES_SHOWN = 4


def print_status(city: City) -> None:
    lake, lineage = Lake(city.folder), city_lineage(city)
    states = look(city, lineage.steps)
    print(f"{city.name}\n")
    for step in lineage.steps:
        groups: dict[tuple[str, str], list[date]] = defaultdict(list)
        for state in (state for state in states if state.step is step):
            why = state.problem or ("something that it reads has failed" if state.status == "blocked" else state.reason)
            groups["failed" if state.problem else state.status, why] += [state.day] if state.day else []
        name = step.name
        for (status, why), days in sorted(groups.items()) or [(("empty", "no days have been read yet"), [])]:
            detail = ": ".join(filter(None, (_ranges(days, step.period), why))).replace("\n", "\n" + " " * 35)
            print(f"  {name:<24}{status:<9}{detail}".rstrip())
            name = ""

    print()
    for source in city_sources(city):
        read = {file.place: file.stat for file in load_index(lake, source).files}
        waiting = sum(
            not read or read.get(place_of(file.name, lake)) != file.stat for file in present_files(city, source)
        )
        if waiting:
            print(f"New or changed {source.name} files: {waiting:,}. Only the days that they touch will be redone.")
        for feed in feeds(source, city, lake):
            print(feed.message)
    if lake.root.exists() and is_refreshing(lake):
        print("A run is under way.")
    elif any(state.status == "stale" for state in states) or not is_published(
        city, lake, describe(city, lake, lineage)
    ):
        print("`arterial run` will bring the warehouse up to date.")
    else:
        print(f"{city.folder / WAREHOUSE} is up to date{', but for what failed' * any(s.problem for s in states)}.")


def _ranges(days: Sequence[date], period: Period | None) -> str:
    spans: list[list[date]] = []
    for day in days:
        if spans and (day - period_of(spans[-1][-1], period)[-1]).days == 1:
            spans[-1][1:] = [day]
        else:
            spans.append([day])
    shown = ", ".join(
        " to ".join(str(day)[: 7 if period == "month" else 10] for day in span) for span in spans[:_RANGES_SHOWN]
    )
    return f"{len(days):,} {period}s ({shown}{', ...' * (len(spans) > _RANGES_SHOWN)})" if len(days) > 1 else shown
