"""Map matching: GPS fixes into the links that were driven, with times.

The method is Fast Map Matching (Yang and Gidófalvi, 2018): a hidden Markov model whose route distances come from a
precomputed, bounded table. Arterial departs from it in that routes pay for turns and minor roads, turn restrictions
hold, a search takes over where the table ends, and the model itself decides which fixes are outliers and where a trip
breaks.

Prepared once a map: `graph`, `table`, `grid`. Run for each trip: `viterbi`, then `route`, both under `batch`.
"""
