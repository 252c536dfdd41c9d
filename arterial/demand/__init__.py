"""Boardings at every station of every mode, up to a day ahead."""
