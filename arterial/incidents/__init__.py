"""Incidents, as news and posts report them."""
