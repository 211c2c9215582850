"""A report as plain values, for JSON."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lackfit import __version__
from lackfit.checks.finding import Results
from lackfit.frames import level_label
from lackfit.model.fit import Fit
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
        "findings": {name: vars(finding) for name, finding in results.findings.items()},
        **{name: getattr(results, name) for name in ("method", "replicates", "failed", "refitted", "seed")},
        "version": __version__,
    }
    if suggestions is not None:
        content["suggestions"] = [vars(each) | {"arguments": _without_arrays(each.arguments)} for each in suggestions]
    return _plain(content)


def _without_arrays(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: "<array>" if np.ndim(value) else value for name, value in arguments.items()}


def _plain(value: Any) -> Any:
    """A label that JSON has no type for, such as a date, becomes text."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else level_label(value)
