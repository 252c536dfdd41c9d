"""Speeds from 5 to 60 minutes ahead."""
