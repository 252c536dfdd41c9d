"""Pretrained models, from the model hub or a folder. Weights must be safetensors, and no code comes with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple

from arterial.errors import InputError, SettingsError

SAFE = {"use_safetensors": True, "trust_remote_code": False}


class Pretrained(NamedTuple):
    """`place` is a folder in full, or else the name as it stands in `setting`."""

    setting: str
    name: str
    place: str

    def require_extra(self) -> None:
        if not find_spec("transformers"):
            raise SettingsError(f'`{self.setting}` needs an extra: run `pip install ".[pretrained]"` in the checkout.')

    @contextmanager
    def loading(self) -> Iterator[Any]:
        """Gives the transformers module. A model that cannot be had fails its own tables, and no others."""
        self.require_extra()
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            yield transformers
        except (OSError, ValueError, ImportError, KeyError, RuntimeError) as error:
            cause = str(error).strip().partition("\n")[0][:300]
            raise InputError(
                f"`{self.setting}`: {self.name} cannot be loaded ({cause}). Name a model on the Hugging Face hub, or a "
                "folder that holds one, with safetensors weights."
            ) from None

    def model(self, kind: Any, **options: Any) -> Any:
        """Within `loading`. transformers would fill in any weight that the files lack with random numbers."""
        from arterial.device import best_device

        model, found = kind.from_pretrained(self.place, output_loading_info=True, **SAFE, **options)
        if missing := [name for name in found["missing_keys"] if "pooler" not in name]:
            raise ValueError(f"it is not of that kind: it has no weights for {min(missing)}")
        return model.to(best_device()).eval()
