"""The one evaluator: splits by time, metrics, and the choice of a champion."""
