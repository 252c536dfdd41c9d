"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or all."""

import importlib
import sys

for name in sys.argv[1:] or ["accuracy", "speed", "readiness", "pipeline"]:
    importlib.import_module(f"benchmarks.{name}").main()
