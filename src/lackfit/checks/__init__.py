"""Tests of fit that allow for the estimation of the model, and one verdict over all of them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from lackfit.checks.bootstrap import Outcome, calibrate
from lackfit.checks.custom import Custom, Statistic
from lackfit.checks.estimates import ESTIMATE_CHECKS
from lackfit.checks.finding import Finding, Results, Status
from lackfit.checks.inputs import chosen_checks, read_cluster, read_coords, read_numbers
from lackfit.checks.registry import TESTS
from lackfit.checks.scores import LEVEL, SMALLEST_P
from lackfit.checks.subject import NotApplicable, Subject, prepare
from lackfit.checks.test import Description, Test
from lackfit.model.fit import Fit
from lackfit.model.fitted import Fitted
from lackfit.targets import check_seed
from lackfit.text import counted

__all__ = ["CHECKS", "Finding", "Results", "run_checks"]

CHECKS = (*TESTS, *ESTIMATE_CHECKS)


@np.errstate(all="ignore")
def run_checks(
    model: Fitted,
    *,
    checks: Any = None,
    cluster: Any = None,
    time: Any = None,
    coords: Any = None,
    seed: int = 0,
    executor: Any = None,
    statistics: Mapping[str, Statistic] | None = None,
) -> Results:
    statistics = {} if statistics is None else statistics
    names = chosen_checks(checks, CHECKS, statistics)
    check_seed(seed)
    factor, cluster_name = read_cluster(model, cluster)
    times = None if time is None else read_numbers(model.sample, time, "time")
    places = None if coords is None else read_coords(model.sample, coords)

    makers = TESTS | {name: partial(Custom, name, statistic) for name, statistic in statistics.items()}
    makers = {name: makers[name] for name in names if name in makers}
    findings: dict[str, Finding] = {}
    outcome, untested = None, ""
    try:
        if makers:
            findings, outcome = _test(prepare(model, factor, cluster_name, times, places), makers, seed, executor)
        method = "No test with a p-value applies." if outcome is None else _method(model, outcome, cluster_name)
    except NotApplicable as reason:
        findings = {name: reason.finding(name) for name in makers}
        method, untested = f"No test of fit could be run. {reason}", str(reason)
    for name in ESTIMATE_CHECKS.keys() & names:
        unfitted = Finding(name, "not_applicable", "The model's estimates are not known, only its predictions.")
        findings[name] = ESTIMATE_CHECKS[name](model) if isinstance(model, Fit) else unfitted

    given = {"checks": None if checks is None else names, "cluster": cluster, "time": time, "coords": coords}
    return Results(
        model,
        {name: findings[name] for name in names},
        seed,
        outcome.replicates if outcome else 0,
        outcome.failed if outcome else 0,
        isinstance(model, Fit),
        method,
        {name: value for name, value in given.items() if value is not None},
        factor,
        times,
        places,
        untested,
    )


def _test(
    subject: Subject, makers: Mapping[str, Callable[[Subject], Test]], seed: int, executor: Any
) -> tuple[dict[str, Finding], Outcome | None]:
    tests, findings = {}, {}
    for name, make in makers.items():
        try:
            tests[name] = make(subject)
        except NotApplicable as reason:
            findings[name] = reason.finding(name)
    if not tests:
        return findings, None
    outcome = calibrate(subject, tests, seed, executor)
    for name, test in tests.items():
        findings[name] = _finding(name, test.describe(subject, outcome.tables[name]), *outcome.p_values[name])
    return findings, outcome


def _finding(name: str, found: Description, own: float, adjusted: float) -> Finding:
    status: Status = (
        "ok" if own > LEVEL else "negligible" if found.is_negligible else "problem" if adjusted <= LEVEL else "caution"
    )
    p_text = f"p ≤ {SMALLEST_P}" if own <= SMALLEST_P else f"p = {own:.{3 if own < 0.1 else 2}f}"
    closing = {
        "ok": [],
        "negligible": ["That is more than chance, but too small to matter."],
        "caution": [
            found.detail,
            "Among this many checks that can be chance, so act only if it is plausible.",
            found.remedy,
        ],
        "problem": [found.detail, found.remedy],
    }[status]
    opening = "Within chance." if status == "ok" else ""
    message = " ".join(part for part in [opening, f"{found.size} ({p_text}).", *closing] if part)
    advice = (found.remedy,) if found.remedy in closing else ()
    return Finding(
        name, status, message, float(own), float(adjusted), float(found.effect), advice=advice, **found.where
    )


def _method(model: Fitted, outcome: Outcome, cluster_name: str) -> str:
    if isinstance(model, Fit):
        text = (
            f"P-values compare the data with {outcome.replicates} responses simulated from the model"
            f"{' with fresh random effects' * model.has_random_effects}, each refitted."
        )
        if model.family.quasi_for:
            text += " A quasi family has no distribution, so these are scaled counts with its mean and variance."
    else:
        description = getattr(model, "description", "known only by its predictions")
        text = (
            f"The model is not refitted: it is {description}. P-values compare the data with {outcome.replicates} "
            "responses simulated from its predictions. If those were fitted to these same rows, most tests are too "
            "lenient, while a very flexible model can show too little variance; on held-out rows the tests are exact."
        )
    if outcome.allows_for_clusters:
        text += f" For the other checks, the simulated responses are as clustered by {cluster_name} as the data."
    if outcome.failed:
        text += f" {counted(outcome.failed, 'further refit')} failed and could not be used."
    return f"{text} The verdict allows for all the tests together, at the {LEVEL:.0%} level."
