"""One small run before the tests. Otherwise their processes would all compile the same kernels and bytecode at once."""

import importlib
import tempfile
from pathlib import Path

from tests.towns import Town

for name in ("dagster_webserver.app", "pipelines.runs", "arterial.learning.in_space", "sklearn.cluster", "lightgbm"):
    importlib.import_module(name)
with tempfile.TemporaryDirectory() as scratch:
    Town(Path(scratch)).put_days("2024-01-15").build(report=True)
