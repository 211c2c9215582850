"""Diagnostic plots. Importing anything here loads matplotlib, but never pyplot."""
