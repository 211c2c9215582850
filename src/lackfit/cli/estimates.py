"""A fit as plain data, for `lackfit fit --json`."""

import json
from typing import Any

from lackfit import __version__
from lackfit.frames import level_label
from lackfit.model.fit import Fit
from lackfit.model.notes import Note
from lackfit.plain import plain_values

_FIGURES = ("nobs", "loglik", "aic", "bic", "deviance", "null_deviance", "df_resid", "iterations", "quadrature", "reml")


def estimates(fit: Fit, notes: list[Note]) -> dict[str, Any]:
    sample, levels = fit.sample, fit.sample.response.levels
    return {
        "converged": bool(fit.converged),
        "formula": fit.formula,
        "family": fit.family.name,
        "link": fit.link,
        "event": level_label(levels[1]) if len(levels) == 2 else None,
        "coef": fit.coef.to_dict(),
        "se": fit.se.to_dict(),
        "random_cov": {name: table.to_dict() for name, table in fit.random_cov.items()},
        "side_coef": {name: table.to_dict() for name, table in fit.side_coef.items()},
        "family_parameters": fit.family_parameters,
        **{name: getattr(fit, name) for name in _FIGURES},
        "rows_read": len(sample.frame),
        "missing": dict(sample.missing),
        "notes": [note._asdict() for note in notes],
        "version": __version__,
    }


def strict_json(content: Any) -> str:
    return json.dumps(plain_values(content), indent=2, allow_nan=False)
