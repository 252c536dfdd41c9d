"""What is particular to one tabular source."""

from dataclasses import dataclass, replace
from functools import cached_property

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
