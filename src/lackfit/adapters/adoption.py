"""One entry for the fitted models of other libraries. None of those libraries is imported."""

from typing import Any

from lackfit.adapters.estimators import adopt_estimator
from lackfit.adapters.statsmodels_results import adopt_result
from lackfit.errors import LackfitError
from lackfit.model.fitted import Fitted


def adopt(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    family: str | None = None,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    dispersion: Any = None,
    power: Any = None,
    held_out: bool = False,
) -> Fitted:
    """A fitted statsmodels, scikit-learn or glum model, with residuals at its own estimates.

    A statsmodels result needs nothing more. Any other model needs `X` and `y`, and the `weights` and `offset` that it
    was fitted with; and a `family` unless it names one. `trials`, `dispersion` and `power` are as in `from_values`.
    `held_out` says that the model was fitted to other rows. `data` adds columns for checks to name.
    """
    if isinstance(model, Fitted):
        return model
    given = {"weights": weights, "offset": offset, "trials": trials, "dispersion": dispersion, "power": power}
    if any(kind.__module__.startswith("statsmodels.") for kind in type(model).__mro__):
        for name, value in {"X": X, "y": y, "family": family, "held_out": held_out or None, **given}.items():
            if value is not None:
                raise LackfitError(
                    f"A statsmodels result holds its own data and family, so leave out {name}. For other rows, give "
                    "its predictions to lackfit.from_values."
                )
        return adopt_result(model, data)
    if not hasattr(model, "predict"):
        raise LackfitError(
            f"A {type(model).__name__} is not a fitted model. For predicted means use lackfit.from_values, and for "
            "simulations or an ArviZ object lackfit.from_simulations."
        )
    if X is None or y is None:
        raise LackfitError(f"A {type(model).__name__} does not keep its data. Use lackfit.adopt(model, X, y).")
    return adopt_estimator(model, X, y, family=family, data=data, held_out=held_out, **given)
