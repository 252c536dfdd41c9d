"""What the four uses of the road encoder start from."""

from collections.abc import Mapping

import numpy as np

from arterial.arrays import vectors_of
from arterial.city.settings import City
from arterial.embeddings.encoding import load_encoder
from arterial.embeddings.history import History
from arterial.embeddings.roads import Roads
from arterial.lake.models import ModelStore
from arterial.lake.sql import Sql
from arterial.lake.store import Stored

_RIVALS = {"node2vec": "node2vec_embeddings", "autoencoder": "graph_embeddings"}


class Uses:
    """`vectors` are the links', by the name of their encoder."""

    def __init__(self, city: City, tables: Mapping[str, Stored | None], sql: Sql, models: ModelStore) -> None:
        self.history = History(city, tables, sql)
        encoder, rivals = tables["road_encoder"], {name: tables[table] for name, table in _RIVALS.items()}
        assert encoder
        self.toast = load_encoder(models, encoder)[1]
        self.roads = Roads(self.history.network, self.toast.traffic)
        self.vectors = {name: vectors_of(one.read()["embedding"]) for name, one in rivals.items() if one and one.paths}
        self.vectors["toast"] = self.toast.vectors.astype(np.float32)
