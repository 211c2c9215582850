"""Intervals, comparisons of models, and shares of variance."""
