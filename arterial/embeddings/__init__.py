"""Vectors for links, routes and people, and what is inferred from them.

The link and route encoder is Toast (Chen et al. 2021), with the contrast between roads and routes of JCLRNT (Mao et al.
2022).
"""
