"""A city folder and its settings."""
