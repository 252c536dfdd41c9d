"""Progress bars for long work. They show only on a terminal, and vanish when done."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

Item = TypeVar("Item")

CONSOLE = Console(stderr=True, highlight=False)


def with_progress(items: Iterable[Item], doing: str, total: int | None = None) -> Iterable[Item]:
    if not CONSOLE.is_terminal:
        return items
    return track(items, escape(doing), total, console=CONSOLE, transient=True)
