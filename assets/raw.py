"""Users' files, read once each."""

from functools import partial

from arterial.city.settings import City
from arterial.lake.sql import Sql
from arterial.lake.steps import Made, Step
from arterial.lake.store import Lake
from arterial.sources import index
from arterial.sources.declaration import Source
from arterial.tables.accounts import FILES_READ
from assets.declare import asset


def raw_asset(source: Source) -> Step:
    @asset(
        name=source.raw.name,
        also=[FILES_READ],
        raw=source.raw,
        version=index.READER_VERSION,
        settings=lambda city: (city.timezone, [(entry.path, entry.reading()) for entry in source.entries(city)]),
        files=partial(index.files_state, source=source),
        by_day=partial(index.rows_by_day, source=source),
        contract="Every file can be read, and has the columns that it needs.",
    )
    def raw(city: City, lake: Lake, sql: Sql) -> Made:
        from arterial.sources.raw import Ingestion

        return Ingestion(source, city, lake, sql).run()

    return raw
