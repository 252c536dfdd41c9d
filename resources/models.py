"""Where trained models are kept."""

import dagster as dg

from arterial.lake.models import ModelStore


class ModelStoreResource(dg.ConfigurableResource[ModelStore]):
    """Models as JSON and plain arrays in the lake, which load without running code."""

    def create_resource(self, context: dg.InitResourceContext) -> ModelStore:
        return ModelStore()
