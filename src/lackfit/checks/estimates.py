"""Checks of the estimates themselves. They need no replicates, and have no p-value."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from lackfit.checks.finding import Finding, Status
from lackfit.errors import listed
from lackfit.model.clusters import cluster_departures
from lackfit.model.fit import Fit
from lackfit.ordering import greatest
from lackfit.text import number

_HIGH_INFLATION = 10
_HIGH_INFLUENCE = 0.5


class _Linked(NamedTuple):
    """Terms that share variables, with their columns' names."""

    variables: set[str]
    labels: list[str]
    names: list[str]


def _from_notes(check: str, statuses: dict[str, Status], otherwise: str, fit: Fit) -> Finding:
    notes = [note for note in fit.notes if note.topic in statuses]
    if not notes:
        return Finding(check, "ok", otherwise)
    terms = tuple(term for note in notes for term in note.terms)
    messages = [note.message for note in notes]
    advice = tuple(message.rpartition(". ")[2] for message in messages if check != "separation")
    # Notes that end alike, as those on two vanished variances do, share their ending.
    sentences = [sentence for message in messages for sentence in re.split(r"(?<=\.) (?=[A-Z])", message)]
    message = " ".join(reversed(dict.fromkeys(reversed(sentences))))
    return Finding(check, statuses[notes[0].topic], message, terms=terms, advice=advice)


def _separation(fit: Fit) -> Finding:
    finding = _from_notes("separation", {"separation": "problem"}, "Every coefficient has a finite estimate.", fit)
    if finding.status != "ok" or fit.family.has_zeros or fit.model.likelihood.inflated:
        return finding
    return Finding("separation", "not_applicable", f"This {fit.family.name} model has no outcome to separate.")


def _singularity(fit: Fit) -> Finding:
    if not fit.has_random_effects and not fit.model.likelihood.extras:
        return Finding("singularity", "not_applicable", "The model has no variance parameter.")
    return _from_notes("singularity", {"singularity": "caution"}, "No variance parameter is at a limit.", fit)


def _collinearity(fit: Fit) -> Finding:
    """Fox and Monette's generalized inflation. Terms that share a variable, as x, x² and x:z do, count as one."""
    aliased = _from_notes("collinearity", {"aliased": "caution"}, "", fit)
    if aliased.status != "ok":
        return aliased
    sets: list[_Linked] = []
    usable = set(fit.se.index[fit.se > 0])
    for term in fit.model.mean.terms:
        if term.variables and (names := [name for name in term.names if name in usable]):
            joined = _Linked(set(term.variables), [term.label], names)
            for other in [other for other in sets if other.variables & joined.variables]:
                sets.remove(other)
                joined = _Linked(
                    other.variables | joined.variables, other.labels + joined.labels, other.names + joined.names
                )
            sets.append(joined)
    if len(sets) < 2 or "Intercept" not in fit.se.index:
        return Finding("collinearity", "not_applicable", "It takes an intercept and two separate predictors.")
    names = [name for _, _, own in sets for name in own]
    errors = fit.se[names].to_numpy()
    correlation = fit.vcov.loc[names, names].to_numpy() / np.outer(errors, errors)
    precision, start, inflations = np.linalg.pinv(correlation, rcond=1e-18, hermitian=True), 0, []
    for _, _, own in sets:
        span, start = slice(start, start + len(own)), start + len(own)
        logs = np.linalg.slogdet(correlation[span, span])[1] + np.linalg.slogdet(precision[span, span])[1]
        inflations.append(max(1.0, float(np.exp(logs / len(own)))))
    worst = int(np.argmax(inflations))
    size = (
        f"Other predictors multiply the variance of the estimates for {listed(sets[worst].labels)} by "
        f"{number(inflations[worst])}"
    )
    if inflations[worst] < _HIGH_INFLATION:
        return Finding("collinearity", "ok", f"{size}, which is the most for any term.", effect=inflations[worst])
    high = [linked for linked, value in zip(sets, inflations, strict=True) if value >= _HIGH_INFLATION]
    terms = tuple(label for linked in high for label in linked.labels)
    message = (
        f"{size}. The data can hardly tell {listed(terms)} apart from the rest. The fit and its predictions are valid; "
        "to interpret one of these, drop or combine the others."
    )
    return Finding("collinearity", "caution", message, effect=inflations[worst], terms=terms)


def _influence(fit: Fit) -> Finding:
    if not fit.converged or not fit.solution.design.basis.width:
        return Finding("influence", "not_applicable", "There are no usable coefficients for a row to move.")
    sample, distances = fit.sample, np.nan_to_num(fit.cooks_values())
    order = greatest(distances, 10)
    rows = order[distances[order] > _HIGH_INFLUENCE]
    largest, what, group, clusters = float(distances[order[0]]), sample.name_row(order[0]), None, ()
    for name, factor in sample.groups.items():
        if len(factor.levels) < sample.rows.size:
            pulls = np.nan_to_num(cluster_departures(fit.solution, factor)[1])
            if pulls.max() > largest:
                largest, what, group = float(pulls.max()), f"{name} {factor.labels[pulls.argmax()]}", name
                clusters = tuple(
                    factor.levels[level] for level in greatest(pulls, 10) if pulls[level] > _HIGH_INFLUENCE
                )
    size = f"The largest Cook's distance is {number(largest, 2)}, for {what}"
    if largest <= _HIGH_INFLUENCE:
        return Finding("influence", "ok", f"{size}.", effect=largest)
    message = (
        f"{size}: it alone moves the estimates noticeably. Right models show this too. Check its values, and report "
        "the fit with and without it."
    )
    labels = tuple(sample.frame.index[sample.rows[rows]].tolist())
    return Finding("influence", "caution", message, effect=largest, group=group, rows=labels, clusters=clusters)


ESTIMATE_CHECKS: dict[str, Callable[[Fit], Finding]] = {
    "convergence": partial(
        _from_notes, "convergence", {"convergence": "problem", "approximation": "caution"}, "The fit converged."
    ),
    "separation": _separation,
    "singularity": _singularity,
    "collinearity": _collinearity,
    "influence": _influence,
}
