"""R's and lme4's model formulas, from text to model columns. A formula is never run as Python code."""

from lackfit.formula.columns import Columns, RandomTerm, Term
from lackfit.formula.design import Applied, Built, Recipe, build
from lackfit.formula.model import Formula, parse
from lackfit.formula.response import ResponseValues
from lackfit.formula.tokens import quote

__all__ = [
    "Applied",
    "Built",
    "Columns",
    "Formula",
    "RandomTerm",
    "Recipe",
    "ResponseValues",
    "Term",
    "build",
    "parse",
    "quote",
]
