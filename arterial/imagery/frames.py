"""Going back to the user's files for the pictures of a day's frames."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
from PIL import ImageOps
from PIL.Image import Image

from arterial.city.settings import City
from arterial.lake.steps import Made
from arterial.lake.store import Check, Stored
from arterial.progress import with_progress
from arterial.sources.camera_images import CAMERA_IMAGES, opened_frame
from arterial.sources.index import present_files
from arterial.sources.reading.members import DAMAGE, members
from arterial.tables.declaration import Table
from arterial.threads import stop_if_asked


def frame_rows(
    table: Table,
    frames: Stored,
    previous: Stored | None,
    model: str,
    city: City,
    look: Callable[[Image], dict[str, Any]],
) -> Made:
    """A picture is looked at once by each model. One whose file has been rotated away keeps the row that it had."""
    before = {(row["camera_id"], row["picture"]): row for row in previous.read().to_pylist()} if previous else {}
    own = frames.read(["camera_id", "time", "picture", "day", "file"]).to_pylist()
    waiting = defaultdict(list)
    for row in own:
        if before.get(key := (row["camera_id"], row["picture"]), {}).get("model") != model:
            waiting[row["file"]].append(key)
    for name, image in with_progress(_pictures(city, waiting), "Looking at frames", len(waiting)):
        stop_if_asked()
        before |= dict.fromkeys(waiting[name], look(image) | {"model": model})
    rows = [before[key] | row for row in own if (key := (row["camera_id"], row["picture"])) in before]
    yield table, pa.Table.from_pylist(rows, table.schema)
    if len(rows) < len(own):
        yield Check(passed=True, message=f"{len(own) - len(rows):,} frames are left out, since their files are gone.")


def _pictures(city: City, names: Collection[str]) -> Iterator[tuple[str, Image]]:
    """`names` are of files, or of `archive/member`."""
    holders = {name[:end] for name in names for end, letter in enumerate(f"{name}/") if letter == "/"}
    for file in (file for file in present_files(city, CAMERA_IMAGES) if file.name in holders) if names else ():
        with suppress(*DAMAGE):  # it has changed since it was read, and the next run will say so
            for member, stream in members(file.path):
                if (name := f"{file.name}/{member}" if member else file.name) in names:
                    with opened_frame(stream) as image:
                        picture = ImageOps.exif_transpose(image).convert("RGB")
                    yield name, picture
