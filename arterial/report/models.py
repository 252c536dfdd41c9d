"""The report's section for each task that learns. It is drawn from the evaluation tables alone."""

from itertools import groupby
from typing import NamedTuple

import duckdb

from arterial.report.charts import Chart, by_hour
from arterial.report.queries import Row, rows_of, table_names

_PLACES = 6
_WORTH_HAVING, _WORTH_A_SOURCE = 0.02, 0.002
_COVERED = (0.75, 0.85)
_NAMES = {
    "profile": "weekly profile",
    "lightgbm": "boosted trees",
    "mlp": "perceptron",
    "fused": "fused network",
    "last_week": "count of a week before",
    "st_resnet": "residual CNN",
    "ka2m2+features+graph": "KA2M2 with features and graphs",
    "low_rank": "low-rank completion",
    "two_networks": "two networks and a regression",
}


class Subject(NamedTuple):
    title: str
    lead: str
    scenario: str
    unit: str = "km/h"
    series: str = "monitored link"


SUBJECTS = {
    "repair": Subject("Filling gaps", "Observed speeds were hidden, filled in, and compared.", "kind of gap"),
    "forecast": Subject("Forecasts", "Each forecast used only what was known when it was issued.", "horizon"),
    "demand": Subject(
        "Demand",
        "Each forecast used only what was known when it was issued.",
        "mode and horizon",
        "boardings",
        "station",
    ),
}

_BOARD = """
    PIVOT (SELECT model, scenario, is_baseline, is_champion, metric, value FROM scored)
    ON metric IN (mae, rmse, mape, wape, precision, recall, coverage, interval_width, gain, gain_low, gain_high)
    USING first(value)
"""


def model_sections(db: duckdb.DuckDBPyConnection) -> list[Row]:
    """`db` has the temporary table `shown_links`."""
    if "models" not in table_names(db):
        return []
    return [_section(db, task) for task in SUBJECTS if rows_of(db, "FROM models WHERE task = $task", task=task)]


def _section(db: duckdb.DuckDBPyConnection, task: str) -> Row:
    cards = rows_of(db, "FROM models WHERE task = $task ORDER BY version DESC", task=task)
    section = {"task": task, "subject": SUBJECTS[task], "card": cards[0], "cards": cards[:5]}
    section |= {"board": [], "places": [], "days": []}
    # A test period too short to judge by gives way to the validation period.
    judged = "FROM evaluations WHERE task = $task AND scenario = 'all' AND metric = 'gain_low'"
    splits = rows_of(db, f"{judged} ORDER BY value IS NULL, split", task=task)
    if not splits:
        return section
    scored = "WITH scored AS (FROM evaluations WHERE task = $task AND split = $split) "
    named = {"task": task, "split": splits[0]["split"]}
    rows = rows_of(db, f"{scored} FROM ({_BOARD}) ORDER BY mae, model", **named)
    order = rows_of(
        db, f"{scored} SELECT scenario, row_count FROM scored WHERE is_champion AND metric = 'mae'", **named
    )
    in_use = next(card for card in cards if card["status"] == "champion")
    names = (
        {"previous_champion": f"{model_name(in_use['model'])} of {in_use['model_id']}"} if in_use != cards[0] else {}
    )
    board: list[Row] = [
        row | {"name": names.get(row["model"]) or model_name(row["model"])} for row in rows if row["scenario"] == "all"
    ]
    champion, rival = (next(row for row in board if row[flag]) for flag in ("is_champion", "is_baseline"))
    scenarios = []
    for found in order[1:]:
        own = [row for row in rows if row["scenario"] == found["scenario"]]
        best = next(row for row in own if row["is_baseline"])
        scenarios.append(found | next(row for row in own if row["is_champion"]) | {"rival": best})
    by_size = [row for row in scenarios if str(row["scenario"]).endswith(" stations")]
    lines = {row["name"].capitalize(): row["model"] for row in (champion, rival)}
    hours = rows_of(db, "FROM evaluation_errors WHERE task = $task AND breakdown = 'hour'", task=task)
    errors = zip(lines, ("mae", "baseline_mae"), strict=False)
    chart = by_hour((name, int(row["key"]), row[key]) for name, key in errors for row in hours)
    worth = rows_of(db, "FROM source_worth WHERE task = $task ORDER BY gain DESC, source", task=task)
    return (
        section
        | {
            "split": named["split"],
            "board": board,
            "champion": champion,
            "row_count": order[0]["row_count"],
            "verdict": _verdict(
                champion, rival, SUBJECTS[task].unit, has_tried=any(not row["is_baseline"] for row in board)
            ),
            "is_worth_having": not champion["is_baseline"] and (champion["gain_low"] or 0) > 0,
            "scenarios": [row for row in scenarios if row not in by_size],
            "by_size": by_size,
            "hours": named["split"] == "test" and chart,
            "worth": [
                row | {"name": model_name(row["model"]), "finding": _finding(row)} for row in worth if task != "repair"
            ],
        }
        | (_on_links(db, task, is_tested=named["split"] == "test") if task != "demand" else {})
    )


def _on_links(db: duckdb.DuckDBPyConnection, task: str, *, is_tested: bool) -> Row:
    return {
        "places": rows_of(
            db,
            f"""SELECT * FROM evaluation_errors JOIN links ON link_id = key SEMI JOIN shown_links USING (link_id)
            WHERE task = $task AND breakdown = 'place' AND row_count >= 10 ORDER BY mae DESC LIMIT {_PLACES}""",
            task=task,
        ),
        "days": _example_days(db, task) if is_tested else [],
    }


def _verdict(champion: Row, rival: Row, unit: str, *, has_tried: bool) -> str:
    if champion["gain_low"] is None:
        return "There are too few values, or they vary too little, to tell how good it is."
    low, high = _COVERED
    covered = champion["coverage"]
    trust = "as they should" if low <= covered <= high else f"so they are too {'narrow' if covered < low else 'wide'}"
    intervals = f"Its 80% intervals held {covered:.0%} of the true values, {trust}."
    if champion["is_baseline"]:
        own = f"It is off by {champion['mae']:.2f} {unit} on average."
        own += f" The {rival['name']} did better on these days, at {rival['mae']:.2f}." * (rival is not champion)
        finding = "is worth having here" if has_tried else "was trained"
        return f"No model {finding}, so the {champion['name']} is used. {own} {intervals}"
    errors = f"{champion['mae']:.2f} {unit} on average, against {rival['mae']:.2f} for the {rival['name']}"
    if champion["gain_low"] <= 0:
        return f"The model is not shown to beat the {rival['name']}. It is off by {errors}. {intervals}"
    worth = "is worth having" if champion["gain"] >= _WORTH_HAVING else "adds little"
    gain = f"{champion['gain']:.1%} less error (likely {champion['gain_low']:.1%} to {champion['gain_high']:.1%})"
    return f"The model {worth}. It is off by {errors}: {gain}. {intervals}"


def _finding(worth: Row) -> str:
    if not worth["present_share"]:
        return "No data"
    if worth["gain_low"] is None:
        return "Too few days"
    if worth["gain_low"] <= 0 or worth["gain"] < _WORTH_A_SOURCE:
        return "Harms" if worth["gain_high"] < -_WORTH_A_SOURCE else "No gain shown"
    return "Helps"


def _example_days(db: duckdb.DuckDBPyConnection, task: str) -> list[tuple[str, Chart]]:
    rows = rows_of(
        db,
        """SELECT caption, coalesce(name, 'link ' || key) AS place, strftime(slot, '%H:%M') AS clock,
            strftime(slot, '%a %-d %b') AS day, observed, estimate, low, high
        FROM evaluation_examples JOIN links ON link_id = key SEMI JOIN shown_links USING (link_id)
        WHERE task = $task ORDER BY caption DESC, slot""",
        task=task,
    )
    found = []
    for caption, group in groupby(rows, lambda row: row["caption"]):
        own = list(group)
        series = {
            name.capitalize(): {at: row[name] for at, row in enumerate(own) if row[name] is not None}
            for name in ("estimate", "observed")
        }
        band = {at: (row["low"], row["high"]) for at, row in enumerate(own) if row["low"] is not None}
        chart = Chart([row["clock"] for row in own], series, is_stacked=False, band=band)
        found.append((f"{caption}: {own[0]['place']}, {own[0]['day']}", chart))
    return found


def model_name(model: str) -> str:
    return _NAMES.get(model, model.replace("_", " "))
