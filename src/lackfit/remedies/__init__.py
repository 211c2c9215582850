"""Models to try when a check fails."""

from lackfit.remedies.suggestions import Suggestion, Suggestions, suggest

__all__ = ["Suggestion", "Suggestions", "suggest"]
