"""Fit GLMs and GLMMs, and check them through their residuals."""
