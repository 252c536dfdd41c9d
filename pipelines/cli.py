"""The `arterial` command. Each command imports what it needs, so that `--help` is instant."""

import sys
from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from arterial.demo import DEFAULT_FOLDER
from arterial.errors import SettingsError
from pipelines.commands import Folder, app, command

__all__ = ["app"]


def _days(first: datetime | None, last: datetime | None) -> tuple[date, date]:
    if first and last and first > last:
        raise SettingsError(f"--from {first.date()} is after --to {last.date()}.")
    return (first or datetime.min).date(), (last or datetime.max).date()


def _day_option(name: str, text: str) -> object:
    return typer.Option(name, formats=["%Y-%m-%d"], metavar="DAY", help=text)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"arterial {version('arterial')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    pass


@command
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A new or empty folder.")] = DEFAULT_FOLDER,
) -> None:
    """Write a simulated city on Helsinki's streets, and run it."""
    import subprocess

    from arterial.demo import write_demo

    # The simulation leaves a core free. If this fails, the run compiles the matcher itself.
    with subprocess.Popen([sys.executable, "-m", "arterial.matching.compiling"], stderr=subprocess.DEVNULL) as early:
        try:
            run(write_demo(folder))
        finally:
            early.kill()


@command
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that holds your files.")],
    to_screen: Annotated[bool, typer.Option("--print", help="Print the settings, and write nothing.")] = False,
) -> None:
    """Write a commented city.toml from the files in a folder."""
    from pipelines.starting import write_settings

    write_settings(folder, to_screen=to_screen)


@command
def check(folder: Folder) -> None:
    """Try the settings on a sample, and say what is wrong."""
    from arterial.city.settings import load_city
    from pipelines.starting import print_check

    raise typer.Exit(print_check(load_city(folder, is_sample=True)))


@command
def run(
    folder: Folder,
    first: Annotated[datetime | None, _day_option("--from", "The first day to bring up to date.")] = None,
    last: Annotated[datetime | None, _day_option("--to", "The last day, inclusive.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TABLE", help="Make only this table, and what it needs.")] = None,
    retrain: Annotated[bool, typer.Option("--retrain", help="Train the models again, and keep the better.")] = False,
) -> None:
    """Bring the warehouse and the report up to date."""
    from arterial.city.settings import load_city
    from pipelines.refresh import refresh
    from pipelines.summary import print_summary

    (first_day, last_day), city = _days(first, last), load_city(folder)
    outcome = refresh(city, first=first_day, last=last_day, until=until, retrain=retrain)
    print_summary(city, outcome, until=until, is_partial=bool(first or last or until))
    if outcome.problems:
        raise typer.Exit(1)


@command
def status(folder: Folder) -> None:
    """Say what is fresh, stale or failed, and why."""
    from arterial.city.settings import load_city
    from pipelines.status import print_status

    print_status(load_city(folder))


@command
def forget(
    folder: Folder,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Paths, or names or patterns as in source_files.")
    ] = None,
    first: Annotated[datetime | None, _day_option("--from", "The first day to forget.")] = None,
    last: Annotated[datetime | None, _day_option("--to", "The last day, inclusive.")] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Of this source only, such as gps.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Remove the data of some files or days for good. Your own files are not touched."""
    from arterial.city.settings import load_city
    from arterial.sources.forgetting import Choice
    from pipelines.forget import describe_choice, forget_for_good

    if not (files or first or last):
        raise SettingsError("Name the files to forget, or give --from or --to.")
    city, choice = load_city(folder), Choice(tuple(files or ()), *_days(first, last), source)
    chosen = describe_choice(city, choice)
    if not yes:
        typer.confirm(f"Forget {chosen} for good?", abort=True)
    problems = forget_for_good(city, choice)
    print(f"Forgot {chosen}.")
    for problem in problems:
        print(f"Still failing: {problem}", file=sys.stderr)


@command
def export(
    folder: Folder,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A .csv, .parquet, .gpkg or .duckdb file to write.")],
    table: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A table or view; may be repeated.")] = None,
    query: Annotated[str | None, typer.Option(metavar="SQL", help="A query, in place of a table.")] = None,
    datum: Annotated[Literal["wgs84", "gcj02", "bd09"], typer.Option(help="Of the coordinates written.")] = "wgs84",
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite OUT if it exists.")] = False,
) -> None:
    """Write tables to a file. A .duckdb file gets all of them by default, and a .gpkg file the map's layers."""
    from arterial.city.settings import load_city
    from arterial.warehouse.export import export as write
    from assets.lineage import city_lineage

    city = load_city(folder)
    names = write(city, city_lineage(city), out, tables=table or [], query=query, datum=datum, replace=replace)
    print(f"Wrote {', '.join(names)} to {out}.")


@command
def poll(folder: Folder, once: Annotated[bool, typer.Option("--once", help="Fetch each feed once.")] = False) -> None:
    """Fetch the live feeds that have a `url`, until Ctrl-C. `arterial ui` does so too."""
    from arterial.city.settings import load_city
    from pipelines.polling import keep_polling

    raise typer.Exit(keep_polling(load_city(folder), once=once))


@command
def worker(
    folder: Folder, name: Annotated[str, typer.Option(help="Must differ between workers on one machine.")] = "worker"
) -> None:
    """Take runs from the broker in [cluster], until Ctrl-C."""
    from arterial.city.settings import load_city
    from pipelines.cluster import serve_worker

    serve_worker(load_city(folder), name)


@command
def sql(
    folder: Folder,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL. Times show in the city's zone.")],
    csv: Annotated[bool, typer.Option("--csv", help="Print every row, as CSV.")] = False,
) -> None:
    """Query the warehouse."""
    from arterial.city.settings import load_city
    from arterial.warehouse.answers import print_answer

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


import_module("pipelines.travel_commands")  # last, so that they come last in the help
