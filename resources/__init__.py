"""What assets are handed, and where Dagster keeps a city's history."""
