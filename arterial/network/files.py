"""Whether the road map has changed. This module is quick to import, unlike those that read the map."""

import glob

from arterial.city.settings import City
from arterial.lake.store import file_digest

_SIDECARS = (".dbf", ".shx", ".prj", ".cpg")


def roads_state(city: City) -> list[str]:
    """By content, so that a copy of the city's folder is as fresh as the original."""
    path = city.locate(city.roads.path if city.roads else "")
    beside = (file for file in path.parent.glob(f"{glob.escape(path.stem)}.*") if file.suffix.lower() in _SIDECARS)
    return [file_digest(file) for file in sorted([path, *beside, *path.glob("*")]) if file.is_file()]
