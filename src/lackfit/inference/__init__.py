"""Intervals, comparisons of models, and the exact influence of clusters."""
