"""`python -m pipelines` is the `arterial` command."""

from pipelines.cli import app

app(prog_name="arterial")
