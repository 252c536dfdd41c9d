"""The rows of `text_readings`."""

import numpy as np
import pandas as pd
import pyarrow as pa

from arterial.city.settings import City
from arterial.lake.models import ModelStore
from arterial.lake.steps import Made
from arterial.lake.store import Stored
from arterial.sources.pretrained import model_state, named_model
from arterial.sources.text_labels import NONE
from arterial.tables.declaration import with_columns
from arterial.tables.observations import TEXT_READINGS
from arterial.text import lexicon
from arterial.text.keywords import keywords

_AT_ONCE = 20_000


def text_readings(texts: Stored, text_model: Stored | None, city: City, models: ModelStore) -> Made:
    if not len(rows := texts.read()):
        return
    is_named = np.isin(rows["placed_by"].fill_null("").to_pylist(), ("road", "junction"))
    given = rows["text"].to_pylist()
    found = pd.DataFrame(lexicon.read(text, names_a_road=named) for text, named in zip(given, is_named, strict=True))
    found = found.astype({"kind": object}).assign(method="lexicon", probability=np.nan)
    if text_model and text_model.paths:
        from arterial.incidents.training import TextModel
        from arterial.text.classifier import counts_of

        model = TextModel(*models.load(text_model))
        own = np.flatnonzero(np.isin(np.array(rows["language"].to_pylist()) == "zh", model.scripts))
        own = own if model.classifier and model.encoder == model_state(city, "text", "encoder") else own[:0]
        for part in (own[start : start + _AT_ONCE] for start in range(0, len(own), _AT_ONCE)):
            assert model.classifier
            label, chance = model.classifier.predict(
                counts_of([given[n] for n in part], named_model(city, "text", "encoder"))
            )
            found.loc[part, "kind"], found.loc[part, "probability"] = (
                [None if one == NONE else one for one in label],
                chance,
            )
            found.loc[part, "method"] = model.versions.model_id
    columns = {name: pa.array(values, from_pandas=True) for name, values in found.round(3).items()}
    words = pa.array(keywords(rows["tokens"].to_pylist()), pa.list_(pa.string()))
    yield TEXT_READINGS, with_columns(rows, keywords=words, **columns)
