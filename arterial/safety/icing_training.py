"""One training of the icing models, and their test."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.arrays import Array
from arterial.city.models import Icing
from arterial.evaluation import metrics
from arterial.evaluation.board import Board
from arterial.evaluation.versions import Versions
from arterial.features.outlook import in_blocks
from arterial.features.periods import held_out_for_test
from arterial.features.road_weather import HOUR_S, RoadWeather
from arterial.lake.models import ModelStore
from arterial.lake.steps import Made
from arterial.safety.cases import Cases
from arterial.safety.icing_forecasts import Desk, cases_between, forecast_rows, last_origin
from arterial.safety.warner_contest import MIN_DAYS, MIN_HOURS, Contest, Guessed, contests_for
from arterial.safety.warners import Warner
from arterial.tables.declaration import Table
from arterial.tables.icing import HAZARDS, HOURS_AHEAD, ICING_FORECASTS, ICING_RELIABILITY
from arterial.tables.models import MODELS

TASK, BASELINES = "icing", ("persistence", "base_rate", "calibrated_persistence", "calibrated_rule", "rule")
_MAX_CELLS, _MAX_TEST_CELLS, _TEST_DAYS = 1_500_000, 500_000, 60


def train_icing(parts: Table, versions: Versions, weather: RoadWeather, models: ModelStore) -> Made:
    options, (taught, test_from) = weather.city.models.icing, _periods(weather)
    rule = {hazard: Warner.by_rule(hazard, options.miss_cost) for hazard in HAZARDS}
    desk, contests, end = Desk(rule, rule), dict[tuple[str, bool], Contest](), 0
    if len(weather.days):
        hours, last = last_origin(weather)
        end = int(hours.instants[last]) + HOUR_S
    if lessons := lessons_of(weather, taught, test_from or end, options):
        for hazard in HAZARDS:
            contests |= {(hazard, one.has_sensor): one for one in contests_for(lessons, hazard, options)}
        desk = _desk({key: one.warners[one.champion] for key, one in contests.items()})
    card = _card(contests, weather, taught, test_from, end)
    versions = (
        versions.succeeded(TASK, **card)
        if end
        else versions.skipped(TASK, "No station reports a temperature or a surface.")
    )
    desk = replace(desk, model_id=versions.cards[-1]["model_id"], data_to=end)
    for contest in contests.values():
        yield from _scores("validation", contest, contest.ahead, contest.truth, contest.validated)
    if test_from:
        yield from _tested(desk, contests, weather, test_from, end)
        if (
            contests
            and not weather.city.evaluation.test_from
            and (lessons := lessons_of(weather, wintry_days(weather), end, options))
        ):
            live = _desk({key: one.refitted(lessons) for key, one in contests.items()})
            desk = replace(live, model_id=desk.model_id, data_to=end)
    yield MODELS, versions.rows()
    yield from models.rows(parts, [versions, desk])


def _desk(warners: Mapping[tuple[str, bool], Warner]) -> Desk:
    with_sensor, without = ({hazard: warners[hazard, has_sensor] for hazard in HAZARDS} for has_sensor in (True, False))
    return Desk(with_sensor, without)


def wintry_days(weather: RoadWeather, before: date = date.max) -> list[date]:
    """The latest days on which it was cold anywhere, and any surface was reported."""
    days = [day for day in weather.days.query("is_wintry and has_states").index if day < before]
    return days[-min(weather.city.models.icing.history_days, max(_MAX_CELLS // (24 * len(weather.ids) or 1), 30)) :]


def _periods(weather: RoadWeather) -> tuple[list[date], int | None]:
    """The days to learn from, and the start of the test period."""
    if not (first := weather.city.evaluation.test_from):
        days = wintry_days(weather)
        if not (
            count := held_out_for_test(len(days), min(_TEST_DAYS, _MAX_TEST_CELLS // (24 * len(weather.ids) or 1) + 1))
        ):
            return days, None
        first = days[-count]
    return wintry_days(weather, first), weather.calendar.start_of(first)


def lessons_of(weather: RoadWeather, days: Sequence[date], end: int, options: Icing) -> Cases | None:
    """A sample of the rows whose answers were known by `end`."""
    random, parts = np.random.default_rng(options.seed), []
    for block in in_blocks(days, 24 * len(weather.ids) * 4):
        hours = weather.hours(block)
        answered = np.isfinite(hours.values["ice"]) & (hours.instants < end)[:, None]
        is_asked = np.array([hours.is_live & np.roll(answered, -ahead, 0) for ahead in range(HOURS_AHEAD + 1)])
        asked = np.flatnonzero(is_asked)
        chosen = np.sort(random.permutation(asked)[: -(-options.max_rows * len(block) // len(days))])
        ahead, hour, station = np.unravel_index(chosen, is_asked.shape)
        parts.append(Cases.of(hours, hour, station, ahead))
    return Cases.joined(parts) if parts else None


def _card(
    contests: Mapping[tuple[str, bool], Contest],
    weather: RoadWeather,
    taught: list[date],
    test_from: int | None,
    end: int,
) -> dict[str, object]:
    names = {key: one.champion for key, one in contests.items()}
    unlearned = [hazard for hazard in HAZARDS if names.get((hazard, False), "rule") == "rule"]
    reason = f"because learning takes {MIN_HOURS} hours of the hazard, spread over {MIN_DAYS} days or more."
    reason = f"A physical rule stands in for {' and '.join(unlearned)} warnings, {reason}"
    if not weather.days["has_states"].any():
        reason = "It is a physical rule, because no station reports its surface."
    return {
        "model": ", ".join(dict.fromkeys(names.values())) or "rule",
        "reason": reason if unlearned else None,
        "series_count": len(weather.ids),
        "settings": weather.city.models.icing.model_dump_json(),
        "data_from": weather.calendar.start_of(taught[0]) if taught else None,
        "test_from": test_from,
        "data_to": end,
        "learned_to": min(test_from, end) if test_from and weather.city.evaluation.test_from else end,
    }


def _tested(
    desk: Desk, contests: Mapping[tuple[str, bool], Contest], weather: RoadWeather, start: int, end: int
) -> Made:
    """Backtests from every origin, and scores on the first rows of them that have an answer."""
    found, room = defaultdict(list), _MAX_TEST_CELLS * HOURS_AHEAD
    for cases in cases_between(weather, start, end, first_ahead=0):
        yield from ((ICING_FORECASTS, rows) for rows in forecast_rows(desk, cases, weather.ids, is_backtest=True))
        cases = cases.rows(np.isfinite(cases.truth["ice"]) & (cases.issued_at + (cases.ahead - 1) * HOUR_S >= start))
        for has_sensor in (True, False) if contests and room > 0 else ():
            own = cases.seen_by(has_sensor=has_sensor)
            for hazard, chance in desk.probabilities(own, has_sensor=has_sensor).items() if len(own) else ():
                contest = contests[hazard, has_sensor]
                others = {name: one for name, one in contest.warners.items() if name != contest.champion}
                chances = {name: one.probability(own) for name, one in others.items()} | {contest.champion: chance}
                chances |= {"persistence": own.column(f"surface_{hazard}")} if has_sensor else {}
                found[hazard, has_sensor].append(
                    pd.DataFrame(chances | {"ahead": own.ahead, "truth": own.truth[hazard]})
                )
        room -= len(cases)
    for (hazard, has_sensor), parts in found.items():
        contest, rows = contests[hazard, has_sensor], pd.concat(parts)
        limits = {name: one.threshold for name, one in contest.warners.items()} | (
            {"persistence": 0.5} if has_sensor else {}
        )
        guessed = {name: Guessed(rows[name].to_numpy(float), limit) for name, limit in limits.items()}
        guessed["base_rate"] = Guessed(np.full(len(rows), contest.base_rate), 1)
        yield from _scores("test", contest, rows["ahead"].to_numpy(), rows["truth"].to_numpy(), guessed)
        rows = rows[rows["ahead"] > 0].rename(columns={contest.champion: "probability", "truth": "observed_share"})
        tenths = rows[["probability", "observed_share"]].groupby(
            (rows["probability"] * 10).clip(upper=9).astype(int).rename("tenth")
        )
        rows = tenths.mean().assign(row_count=tenths.size(), hazard=hazard, has_sensor=has_sensor).reset_index()
        yield ICING_RELIABILITY, pa.Table.from_pandas(rows)


def _scores(split: str, contest: Contest, ahead: Array, truth: Array, guessed: Mapping[str, Guessed]) -> Made:
    board, name = (
        Board(TASK, contest.champion, BASELINES),
        contest.hazard + ("" if contest.has_sensor else ", no sensor"),
    )
    spans = {"all": ahead > 0, "same hour": ahead == 0, **{f"{n} h": ahead == n for n in range(1, HOURS_AHEAD + 1)}}
    for span, rows in spans.items():
        scores = {
            model: metrics.of_warnings(truth[rows] > 0, one.probability[rows], one.threshold)
            for model, one in guessed.items()
        }
        yield from board.rows(split, f"{name}: {span}", scores)
