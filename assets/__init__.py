"""The lineage, a module a layer.

An asset imports the library inside its function, so that loading the definitions does not wait for Numba, geopandas or
Great Expectations. `lineage` picks a city's assets, and `execution` hands them to Dagster.
"""
