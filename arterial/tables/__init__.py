"""One declaration a table. Storage, cleaning rules, comments, Dagster's schemas and the data dictionary derive from it.

A source's clean table is declared with the source, in `arterial.sources`.
"""
