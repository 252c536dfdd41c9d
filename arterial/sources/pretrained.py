"""Finding the pretrained models that the settings name."""

from arterial.city.entries import Files
from arterial.city.settings import City
from arterial.lake.store import digest
from arterial.pretrained import Pretrained
from arterial.sources.index import whole_state


def named_model(city: City, section: str, key: str) -> Pretrained | None:
    """A folder if there is one, and otherwise a model on the hub."""
    if not (name := getattr(getattr(city.models, section), key)):
        return None
    if not (folder := city.locate(name)).is_dir():
        return Pretrained(f"models.{section}.{key}", name, name)
    return Pretrained(f"models.{section}.{key}", name, str(folder), digest(whole_state(city, [Files(path=name)]))[:8])


def model_state(city: City, section: str, key: str) -> str:
    """What tells one model from another, wherever the city's folder lies."""
    return f"{model.name} {model.version}".strip() if (model := named_model(city, section, key)) else ""
