"""The data dictionary, as Markdown."""

from collections.abc import Iterable

from arterial.tables.declaration import Table

_HEAD = """# Tables

`make docs` writes this page from the tables' declarations, and the warehouse has the same words as comments. Ids are
text, instants are `TIMESTAMPTZ`, geometry is WGS84, and a column's name ends in its unit. A city has the tables that
follow from its sources.
"""


def data_dictionary(tables: Iterable[Table]) -> str:
    listed = list(tables)
    parts = [_HEAD, " · ".join(f"[{table.name}](#{table.name})" for table in listed), ""]
    for table in listed:
        key = f" One row for each {', '.join(f'`{name}`' for name in table.key)}." if table.key else ""
        call = f"A table macro: `FROM {table.name}({table.parameters})`. " if table.parameters else ""
        parts += [f"## {table.name}\n\n{call}{table.description}{key}\n", "| column | type | meaning |\n|---|---|---|"]
        parts += [
            f"| `{c.name}` | {c.type}{'' if c.required else ' or NULL'} | {c.description} |" for c in table.columns
        ]
        parts.append("")
    return "\n".join(parts)
