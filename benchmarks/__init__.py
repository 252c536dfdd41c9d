"""Measurements against the targets in docs/benchmarks.md. They need the real data sets, and are not tests."""
