"""A report as plain values, for JSON."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lackfit import __version__
from lackfit.checks.finding import Finding, Results
from lackfit.model.fit import Fit
from lackfit.plain import plain_values
from lackfit.report import wording

if TYPE_CHECKING:
    from lackfit.remedies.suggestions import Suggestion


def as_dict(results: Results, ok: bool, suggestions: Sequence["Suggestion"] | None) -> dict[str, Any]:
    model = results.model
    described = {"family": model.family.name, "nobs": model.nobs}
    if isinstance(model, Fit):
        described = _without_arrays(model.model.arguments.given()) | described | {"link": model.link}
    content = {
        "ok": ok,
        "verdict": wording.verdict(results).headline,
        "model": described,
        "findings": {name: _fields(finding) for name, finding in results.findings.items()},
        **{name: getattr(results, name) for name in ("method", "replicates", "failed", "refitted", "seed")},
        "version": __version__,
    }
    if suggestions is not None:
        content["suggestions"] = [vars(each) | {"arguments": _without_arrays(each.arguments)} for each in suggestions]
    return plain_values(content)


def _fields(finding: Finding) -> dict[str, Any]:
    return {name: value for name, value in vars(finding).items() if name != "advice"}  # The message holds that.


def _without_arrays(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: "<array>" if np.ndim(value) else value for name, value in arguments.items()}
