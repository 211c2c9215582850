"""Fit generalized linear and mixed models, and learn from their residuals whether they fit and what to try next."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lackfit.errors import LackfitError, LackfitWarning

if TYPE_CHECKING:
    from lackfit import datasets as datasets
    from lackfit.adapters.adoption import adopt as adopt
    from lackfit.adapters.simulations import from_simulations as from_simulations
    from lackfit.adapters.values import from_values as from_values
    from lackfit.inference.comparison import compare as compare
    from lackfit.model.fit import Fit as Fit
    from lackfit.model.fit import fit as fit
    from lackfit.report import Report as Report
    from lackfit.report import check as check

__version__ = "0.2.0"

# Imported on first use, so that `lackfit --help` does not wait for NumPy, pandas and numba.
_HOMES = {
    "adopt": "adapters.adoption",
    "from_simulations": "adapters.simulations",
    "from_values": "adapters.values",
    "Fit": "model.fit",
    "compare": "inference.comparison",
    "fit": "model.fit",
    "Report": "report",
    "check": "report",
}
__all__ = ["LackfitError", "LackfitWarning", "datasets"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("lackfit.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'lackfit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"lackfit.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
