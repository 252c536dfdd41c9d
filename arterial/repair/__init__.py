"""A speed for every road: gaps filled on monitored links, and a weekly profile for all."""
