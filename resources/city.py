"""The city."""

import dagster as dg

from arterial.city.settings import City, load_city


class CityResource(dg.ConfigurableResource[City]):
    """A city's settings, read anew for each run."""

    folder: str
    cutoff: float | None = None

    def create_resource(self, context: dg.InitResourceContext) -> City:
        return load_city(self.folder, cutoff=self.cutoff)
