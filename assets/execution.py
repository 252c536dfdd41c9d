"""A city's steps as Dagster assets.

The assets of one phase are executed together, as one subsettable op that reports each day by itself. With an op an
asset, a range of days could only succeed or fail as a whole.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import date, timedelta

import dagster as dg

from arterial.city.days import period_of, today
from arterial.city.settings import City
from arterial.lake.builder import Builder, State
from arterial.lake.catalogue import publish
from arterial.lake.lineage import PHASES
from arterial.lake.models import ModelStore
from arterial.lake.steps import Step
from arterial.progress import with_progress
from arterial.quality.validator import Validator
from assets.events import CHECK, FRESHNESS, asset_specs, check_evaluation, freshness_evaluation, materializations
from assets.lineage import city_lineage, city_sources
from resources.warehouse import WarehouseResource

_IS_FRESH = "Each feed has a reading from the last `max_silence_hours`."
_PUBLISH_EVERY_S = 60
_LIVE_WITHIN = timedelta(days=14)

Event = dg.AssetMaterialization | dg.AssetCheckEvaluation


def define_assets(city: City) -> list[dg.AssetsDefinition]:
    lineage, definitions = city_lineage(city), []
    policy = dg.BackfillPolicy.multi_run(city.cluster.days_a_run) if city.cluster else dg.BackfillPolicy.single_run()
    for name, steps in zip(PHASES, lineage.phases(), strict=True):
        if steps:
            days = partitions(city, steps) if steps[0].period else None
            checks = [
                dg.AssetCheckSpec(CHECK, asset=s.assets[0], description=s.contract, partitions_def=days)
                for s in steps
                if s.contract
            ]
            checks += [
                dg.AssetCheckSpec(FRESHNESS, asset=source.raw.name, description=_IS_FRESH)
                for source in city_sources(city)
                if any(step.raw is source.raw for step in steps)
            ]
            declare = dg.multi_asset(
                name=name,
                specs=[spec for step in steps for spec in asset_specs(step, city, lineage, days)],
                check_specs=checks,
                can_subset=True,
                backfill_policy=policy if steps[0].period else None,
            )
            definitions.append(declare(_execute))
    return definitions


def all_partitions(city: City) -> list[dg.TimeWindowPartitionsDefinition]:
    return [partitions(city, steps) for steps in city_lineage(city).phases() if steps and steps[0].period]


def partitions(city: City, steps: Sequence[Step]) -> dg.TimeWindowPartitionsDefinition:
    """From the first day with data; to today for a live feed, and to its last day for one that has ended."""
    builder, now = Builder(city, city_lineage(city)), today(city.timezone)
    days, is_monthly = (
        {day for step in steps for day in builder.days(step)} or {steps[0].start_of(now)},
        steps[0].period == "month",
    )
    last = period_of(max(days), steps[0].period)[-1]
    ahead = (last.year - now.year) * 12 + last.month - now.month if is_monthly else (last - now).days
    return (dg.MonthlyPartitionsDefinition if is_monthly else dg.DailyPartitionsDefinition)(
        start_date=min(days).isoformat(),
        end_date=(last + timedelta(1)).isoformat() if last < now - _LIVE_WITHIN else None,
        timezone=city.timezone,
        end_offset=max(ahead, 0) + 1,
    )


def _execute(
    context: dg.AssetExecutionContext,
    city: dg.ResourceParam[City],
    warehouse: WarehouseResource,
    validator: dg.ResourceParam[Validator],
    models: dg.ResourceParam[ModelStore],
) -> Iterator[Event]:
    lineage = city_lineage(city)
    chosen = {key.to_user_string() for key in context.selected_asset_keys}
    checks = {(key.asset_key.to_user_string(), key.name) for key in context.selected_asset_check_keys}
    steps = [step for step in lineage.steps if chosen.union(name for name, _ in checks).intersection(step.assets)]
    days: Sequence[date | None] = [*map(date.fromisoformat, context.partition_keys)] if steps[0].period else [None]
    doing = f"Building {steps[0].period}s" if days[0] else f"Building {', '.join(step.name for step in steps)}"
    builder, published_at, problems = Builder(city, lineage), time.monotonic(), []

    with warehouse.session(builder.lake) as sql, closing(builder.build_days(steps, days)) as results:
        builder.tools.update(sql=sql, validator=validator, models=models)
        for states in with_progress(results, doing, len(days) if days[0] else None):
            for state in states:
                if state.status == "fresh":
                    yield from (
                        e for e in materializations(state, builder, context.instance) if e.asset_key.path[0] in chosen
                    )
                if (state.step.assets[0], CHECK) in checks:
                    yield check_evaluation(state, context.instance)
                problems += [state.problem or state.reason] if state.problem or state.status == "blocked" else []
            if time.monotonic() > published_at + _PUBLISH_EVERY_S:
                publish(city, builder.lake, lineage)
                published_at = time.monotonic()
    publish(city, builder.lake, lineage)
    yield from (freshness_evaluation(s, city) for s in city_sources(city) if (s.raw.name, FRESHNESS) in checks)
    _report_others(context, builder, [s for s in builder.built.values() if s.step not in steps or s.day not in days])
    if problems:
        raise dg.Failure("\n".join(dict.fromkeys(problems)), allow_retries=False)


def _report_others(context: dg.AssetExecutionContext, builder: Builder, states: list[State]) -> None:
    """Neighbouring days and upstream assets that were made on the way.

    They belong to no run, or a backfill would count them.
    """
    for state in states:
        if state.was_computed:
            for event in materializations(state, builder, context.instance) if state.status == "fresh" else ():
                context.instance.report_runless_asset_event(event)
            if state.step.contract:
                context.instance.report_runless_asset_event(check_evaluation(state, context.instance))
