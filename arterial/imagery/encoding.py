"""Pictures as vectors."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL.Image import Image

from arterial.arrays import Array
from arterial.pretrained import Pretrained


def embed_images(images: Sequence[Image], encoder: Pretrained) -> Array:
    """[image, axis], of length 1: the mean of a CNN's last maps, or of a Transformer's last states."""
    with encoder.using(_load) as (processor, model):
        states = model(**processor(images=list(images), return_tensors="pt").to(model.device)).last_hidden_state
    return torch.nn.functional.normalize(states.mean(dim=(2, 3) if states.dim() == 4 else 1)).float().cpu().numpy()


def _load(transformers: Any, encoder: Pretrained) -> tuple[Any, Any]:
    model = encoder.model(transformers.AutoModel)
    if model.main_input_name != "pixel_values":
        raise ValueError("it is not a model of pictures")
    return transformers.AutoImageProcessor.from_pretrained(encoder.place, trust_remote_code=False), model
