"""Cleaning rules, and Great Expectations as their judge."""
