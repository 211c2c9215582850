"""The verdict on a model, for a terminal, a notebook, a page or a program."""

from collections.abc import Callable, Mapping
from typing import Any

from lackfit.checks import run_checks
from lackfit.model.fitted import Fitted
from lackfit.report.report import Report

__all__ = ["Report", "check"]


def check(
    model: Any,
    *,
    checks: Any = None,
    cluster: Any = None,
    time: Any = None,
    coords: Any = None,
    seed: int = 0,
    executor: Any = None,
    statistics: Mapping[str, Callable[..., Any]] | None = None,
) -> Report:
    """Test a model against its data, and say what is wrong, by how much, and what to try.

    `model` comes from `fit`, `from_values`, `from_simulations` or `adopt`, or is a statsmodels result. `checks` names
    the checks to run, by default all. `cluster` is a grouping that the model lacks, and `time` and `coords` place the
    rows; each is an array or names columns of the fitted data. `executor` runs the refits. `statistics` maps names to
    functions of your own, each of which gives one more finding.
    """
    if not isinstance(model, Fitted):
        from lackfit.adapters import adopt

        model = adopt(model)
    given = {"checks": checks, "cluster": cluster, "time": time, "coords": coords, "statistics": statistics}
    return Report(run_checks(model, seed=seed, executor=executor, **given))
