"""What is particular to one tabular source."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

from arterial.city.settings import SETTINGS_FILE, City
from arterial.errors import SettingsError
from arterial.tables.columns import DAY, FILE, ROW_NUMBER
from arterial.tables.declaration import Column, Table


@dataclass(frozen=True)
class Source:
    """`columns` are read from files.

    `series` are those that say whose readings a row holds; a file needs one of them.
    """

    name: str
    columns: tuple[Column, ...]
    series: tuple[str, ...]
    clean_name: str  # of its clean table, and of the asset that makes it

    def check_settings(self, city: City) -> None:
        names = [column.name for column in self.columns]
        for options in getattr(city, self.name):
            for name, origin in options.columns.items():
                place = f"{city.folder / SETTINGS_FILE}: `{self.name}.columns.{name}`"
                if name not in names:
                    close = get_close_matches(name, names, 1)
                    advice = f"did you mean `{close[0]}`?" if close else f"they are {', '.join(names)}"
                    raise SettingsError(f"{place}: {self.name} has no such column ({advice}).")
                if origin.unit and not name.endswith("_kmh"):
                    raise SettingsError(f"{place}: `unit` is only for speeds.")

    @cached_property
    def raw(self) -> Table:
        """Every row as read. A value that could not be read is NaN, so flags are numbers here."""
        return Table(
            f"raw_{self.name}",
            f"Every row of the {self.name} files, typed and with ids hashed, but not yet judged. It is not published.",
            (
                *(replace(c, type="DOUBLE" if c.type == "BOOLEAN" else c.type, required=False) for c in self.columns),
                FILE,
                ROW_NUMBER,
                Column("item", "INTEGER", "The fix's position in its row's polyline.", required=False),
                Column("problem", "VARCHAR", "The rule that it broke as it was read.", required=False),
                Column("filed_at", "TIMESTAMPTZ", "Its time, or else the nearest readable one in the file."),
                DAY,
            ),
        )
