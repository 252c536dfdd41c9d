"""Icing, the risk of crashes, and risky driving."""
