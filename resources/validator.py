"""The judge of what is clean."""

import dagster as dg

from arterial.quality.validator import Validator


class ValidatorResource(dg.ConfigurableResource[Validator]):
    """Great Expectations on DuckDB, with its telemetry off."""

    def create_resource(self, context: dg.InitResourceContext) -> Validator:
        return Validator()
