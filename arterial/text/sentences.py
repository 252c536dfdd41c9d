"""Texts as vectors, by a pretrained encoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arterial.arrays import Array
from arterial.pretrained import Pretrained
from arterial.progress import with_progress
from arterial.threads import stop_if_asked

_MAX_TOKENS, _AT_ONCE = 128, 32


def embed_texts(texts: Sequence[str], encoder: Pretrained) -> Array:
    """[text, axis], of length 1: the mean of its tokens' states. Texts of like length go together, to spare padding."""
    import torch

    order, found = np.argsort([len(text) for text in texts]), []
    for start in with_progress(range(0, len(texts), _AT_ONCE), "Encoding texts"):
        stop_if_asked()
        own = [texts[number] for number in order[start : start + _AT_ONCE]]
        with encoder.using(_load) as (tokenizer, model):
            given = tokenizer(own, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt").to(
                model.device
            )
            total = (model(**given).last_hidden_state * given["attention_mask"][..., None]).sum(dim=1)
        found.append(torch.nn.functional.normalize(total).float().cpu().numpy())
    return np.asarray(np.concatenate(found)[np.argsort(order)])


def _load(transformers: Any, encoder: Pretrained) -> tuple[Any, Any]:
    model = encoder.model(transformers.AutoModel)
    return transformers.AutoTokenizer.from_pretrained(encoder.place, trust_remote_code=False), model
