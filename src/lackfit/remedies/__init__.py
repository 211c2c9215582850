"""Models to try when a check fails."""
