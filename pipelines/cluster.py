"""The same assets on several machines: Celery workers take a backfill's runs from Redis, over a shared city folder."""

import os
from typing import Any

import dagster as dg

from arterial.city.options import Cluster
from arterial.city.settings import City, expand
from arterial.errors import SettingsError
from pipelines.home import CITY_VARIABLE, dagster_home, require_cluster_extra

_BROKER_VARIABLE = "ARTERIAL_BROKER_URL"


def executor(city: City) -> dg.ExecutorDefinition:
    cluster = _settings(city)
    from dagster_celery import celery_executor

    # Dagster records a run's configuration, so it gets the name of a variable and not the address with its password.
    os.environ[_BROKER_VARIABLE] = expand(cluster.broker)
    broker = {"env": _BROKER_VARIABLE}
    configured: dg.ExecutorDefinition = celery_executor.configured(
        {"broker": broker, "backend": broker, "config_source": _celery(cluster)}, "celery"
    )
    return configured


def serve_worker(city: City, name: str) -> None:
    """One run at a time, since a run uses every core, and each in a new process, which gives its memory back."""
    cluster = _settings(city)
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task

    os.environ.update({CITY_VARIABLE: str(city.folder), "DAGSTER_HOME": str(dagster_home(city))})
    app = make_app({"broker": expand(cluster.broker), "backend": expand(cluster.broker)})
    app.conf.update(_celery(cluster))
    create_task(app)
    app.worker_main(
        ["worker", f"--hostname={name}@%h", "--concurrency=1", "--max-tasks-per-child=1", "--loglevel=WARNING"]
    )


def _settings(city: City) -> Cluster:
    if not city.cluster:
        raise SettingsError("city.toml has no [cluster] section, with its `broker` and `storage`.")
    require_cluster_extra()
    return city.cluster


def _celery(cluster: Cluster) -> dict[str, Any]:
    """A run stays in the queue until it is done, so another worker takes it over. Doing one twice is harmless."""
    return {
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
        "worker_prefetch_multiplier": 1,
        "broker_transport_options": {"visibility_timeout": cluster.lost_after_s},
    }
