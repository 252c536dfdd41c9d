"""Getting answers and files out of the published warehouse."""
