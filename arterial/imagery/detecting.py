"""Vehicles and people in a picture, by any detector that transformers has and that knows COCO's names for them."""

from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image

from arterial.arrays import Array
from arterial.pretrained import Pretrained
from arterial.tables.observations import COUNTED

VEHICLES = COUNTED[:4]
_SAME_OVERLAP = 0.7
_SYNONYMS = {"motorbike": "motorcycle", "van": "car", "lorry": "truck", "pedestrian": "person", "bike": "bicycle"}

# DETR was published with its ResNet in timm's names. transformers has the same network under names of its own, and
# needs neither timm nor torchvision for that.
_OLD, _NEW = r"backbone\.conv_encoder\.model\.", "backbone.model."
_RESNETS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
_RENAMED = {
    rf"{_OLD}{old}\.": f"{_NEW}{new}."
    for number, (name, part) in enumerate((("conv", "convolution"), ("bn", "normalization")))
    for old, new in (
        (f"{name}1", f"embedder.embedder.{part}"),
        *(
            (rf"layer{stage + 1}\.(\d+)\.{inner}", rf"encoder.stages.{stage}.layers.\1.{place}.{part}")
            for stage in range(4)
            for inner, place in (
                (rf"downsample\.{number}", "shortcut"),
                *((f"{name}{layer + 1}", f"layer.{layer}") for layer in range(3)),
            )
        ),
    )
}


class Found(NamedTuple):
    """Best first. `boxes` are left, top, right and bottom, in pixels."""

    kinds: Array
    scores: Array
    boxes: Array

    def counts(self) -> dict[str, int]:
        own = {f"{name}_count": int((self.kinds == name).sum()) for name in COUNTED}
        return own | {"vehicle_count": int(np.isin(self.kinds, VEHICLES).sum())}


def detect(image: Image, detector: Pretrained, min_score: float) -> Found:
    """A van may come out as both a car and a truck, so of two vehicles in one place the surer stays."""
    with detector.using(_load) as (processor, model):
        seen = model(**processor(images=image, return_tensors="pt").to(model.device))
    found = processor.post_process_object_detection(seen, threshold=min_score, target_sizes=[image.size[::-1]])[0]
    order = found["scores"].argsort(descending=True)
    labels, scores, boxes = (found[name][order].cpu().numpy() for name in ("labels", "scores", "boxes"))
    kinds = np.array([_kind(model.config.id2label[label]) for label in labels.tolist()], str)
    is_vehicle = np.isin(kinds, VEHICLES)
    is_copy = np.tril((overlaps(boxes, boxes) > _SAME_OVERLAP) & is_vehicle & is_vehicle[:, None], -1).any(axis=1)
    kept = np.isin(kinds, COUNTED) & ~is_copy
    return Found(kinds[kept], scores[kept], boxes[kept])


def overlaps(boxes: Array, others: Array) -> Array:
    """[box, other]: the intersection over the union."""
    sides = np.minimum(boxes[:, None, 2:], others[:, 2:]) - np.maximum(boxes[:, None, :2], others[:, :2])
    shared, own, other = (
        np.maximum(one, 0).prod(axis=-1) for one in (sides, *(b[:, 2:] - b[:, :2] for b in (boxes, others)))
    )
    return np.asarray(shared / np.maximum(own[:, None] + other - shared, 1e-9))


def _kind(label: str) -> str:
    return _SYNONYMS.get(label.lower(), label.lower())


def _load(transformers: Any, detector: Pretrained) -> tuple[Any, Any]:
    config, options = transformers.AutoConfig.from_pretrained(detector.place, trust_remote_code=False), {}
    backbone = getattr(config, "backbone_config", None)
    if getattr(backbone, "backbone", None) in _RESNETS and not getattr(config, "dilation", False):
        stages = [f"stage{number}" for number in range(1, 5)]
        config.backbone_config = transformers.ResNetConfig(depths=_RESNETS[backbone.backbone], out_features=stages)  # type: ignore[union-attr]
        options = {"key_mapping": _RENAMED}
    model = detector.model(transformers.AutoModelForObjectDetection, config=config, **options)
    if not {*map(_kind, config.id2label.values())} & {*COUNTED}:
        raise ValueError(f"it knows none of {', '.join(COUNTED)}")
    return transformers.AutoImageProcessor.from_pretrained(detector.place, trust_remote_code=False), model
