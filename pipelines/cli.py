"""The `arterial` command. Each command imports what it needs, so that `--help` is instant."""

import sys
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Annotated, ParamSpec

import typer

from arterial.demo import DEFAULT_FOLDER
from arterial.errors import ArterialError, SettingsError

app = typer.Typer(
    help="A folder of transport files in, a checked DuckDB warehouse out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, ids among them
)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The city's folder, which holds city.toml.")]
Arguments = ParamSpec("Arguments")


def command(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """A user's mistake ends in one message, and status 2 if it is in the settings or 1 if not."""

    @wraps(function)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            function(*args, **kwargs)
        except BrokenPipeError:
            raise
        except (ArterialError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            raise typer.Exit(2 if isinstance(error, SettingsError) else 1) from None

    return app.command()(guarded)


def _day_option(name: str, text: str) -> object:
    return typer.Option(name, formats=["%Y-%m-%d"], metavar="DAY", help=text)


@command
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A new or empty folder.")] = DEFAULT_FOLDER,
) -> None:
    """Write a demo city, with simulated traffic on Helsinki's streets, and run it."""
    from arterial.demo import write_demo

    run(write_demo(folder))


@command
def run(
    folder: Folder,
    first: Annotated[datetime | None, _day_option("--from", "The first day to bring up to date.")] = None,
    last: Annotated[datetime | None, _day_option("--to", "The last day, inclusive.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TABLE", help="Make only this table, and what it needs.")] = None,
) -> None:
    """Bring the warehouse and the report up to date."""
    from arterial.city.settings import load_city
    from pipelines.refresh import refresh
    from pipelines.summary import print_summary

    first_day, last_day = (first or datetime.min).date(), (last or datetime.max).date()
    if first_day > last_day:
        raise SettingsError(f"--from {first_day} is after --to {last_day}.")
    city = load_city(folder)
    outcome = refresh(city, first=first_day, last=last_day, until=until)
    print_summary(city, outcome)
    if outcome.problems:
        raise typer.Exit(1)


@command
def sql(
    folder: Folder,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL. Times show in the city's zone.")],
    csv: Annotated[bool, typer.Option("--csv", help="Print every row, as CSV.")] = False,
) -> None:
    """Query the warehouse."""
    from arterial.city.settings import load_city
    from arterial.lake.answers import print_answer

    print_answer(load_city(folder), query, as_csv=csv)


@command
def ui(
    folder: Folder,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
    host: Annotated[
        str, typer.Option(help="The UI has no login, so keep it on loopback or behind a proxy.")
    ] = "127.0.0.1",
) -> None:
    """Start the Dagster UI and daemon on a city, until Ctrl-C."""
    from arterial.city.settings import load_city
    from pipelines.ui import serve_ui

    raise typer.Exit(serve_ui(load_city(folder), host, port))
