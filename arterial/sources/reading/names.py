"""Files are often named after the vehicle whose rows they hold. Such a name is never stored or shown in clear."""

import re
from pathlib import PurePosixPath

import pyarrow as pa

from arterial.city.entries import Files
from arterial.city.options import column_key
from arterial.sources.declaration import Source
from arterial.sources.index import Member, RawFile
from arterial.sources.reading import values
from arterial.sources.reading.columns import origins, search_name


class NameMask:
    def __init__(self, source: Source, options: Files, key: bytes) -> None:
        personal = {column.name for column in source.columns if column.is_personal and not options.keep_ids}
        self._origins = [origin for name, origin in origins(source, options).items() if name in personal]
        self._is_by_id = bool(personal.intersection(source.series))
        self._key, self._ids = key, list[str]()

    def learn(self, cells: pa.Table) -> None:
        """Note the id, if these rows all have the same.

        Where its column is not found, any cell like a plate may be it.
        """
        names = {column_key(origin.name) for origin in self._origins if origin.name}
        expressions = " ".join(column_key(origin.sql) for origin in self._origins if origin.sql)
        keys = [column_key(name) for name in cells.column_names]
        own = [number for number, key in enumerate(keys) if key and (key in names or key in expressions)]
        self._ids = []
        for number in own or (range(len(keys)) if self._is_by_id else ()):
            if not pa.types.is_nested(cells.column(number).type) and len(cells.column(number)[:100].unique()) <= 2:
                distinct = values.text(cells.column(number).unique()).drop_null().to_pylist()
                if len(distinct) == 1 and (own or re.fullmatch(r"(?=.*\d)(?=.*[^\W\d])[\w -]{4,12}", distinct[0])):
                    self._ids += distinct

    def mask(self, name: str) -> str:
        """With a hash for each id, whatever its letter case and punctuation there."""
        for pattern in filter(None, (origin.file_name for origin in self._origins)):
            if (found := search_name(pattern, name)) and found[1]:
                return name.replace(found[1], values.keyed_hash(found[1], self._key))
        for value in self._ids:
            if letters := re.findall(r"[^\W_]", value[:100]):
                before, after = (r"\d" if end.isdigit() else r"[^\W\d_]" for end in (letters[0], letters[-1]))
                spelled = rf"(?i)(?<!{before}){'[-_ .]?'.join(letters)}(?!{after})"
                if len(letters) < 3:  # vehicle 1 is in 1.csv, but day1.csv is not named after it
                    spelled = rf"(?i)(?<![^/]){re.escape(value)}(?=\.|/|$)"
                if re.search(spelled, name):
                    return re.sub(spelled, values.keyed_hash(value, self._key), name)
        return name


def hide_name(file: RawFile, key: bytes) -> RawFile:
    """For a file that has no rows to learn its id from."""
    path = PurePosixPath(file.label)
    stem, dot, endings = path.name.partition(".")
    label = str(path.with_name(values.keyed_hash(stem, key) + dot + endings))
    return file.model_copy(
        update={"label": label, "has_id_in_name": True, "members": {label: Member()} if file.members else {}}
    )
