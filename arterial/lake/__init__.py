"""Storage: immutable Parquet files, a record of how each was made, and the catalogue that analysts open.

`store` holds files and records, `steps` says how a table is made, `builder` decides what to make, `sql` computes, and
`catalogue` publishes. `tidying` removes what has been replaced.
"""
