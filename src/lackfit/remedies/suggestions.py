"""Fits the plausible remedies, and ranks those that help."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from lackfit.checks.finding import Results
from lackfit.errors import LackfitError
from lackfit.families import get_family
from lackfit.inference.bootstrap import FIT_ERRORS
from lackfit.inference.footing import density_kind, on_one_footing, require_same_data
from lackfit.model.fit import Fit
from lackfit.model.solution import Solution, solve
from lackfit.model.specification import Model
from lackfit.refits import Refits
from lackfit.remedies.calls import check_flags, python_call, shell_command
from lackfit.remedies.candidates import Candidates, Remedy
from lackfit.remedies.columns import given_columns
from lackfit.text import printable

_LEAST_GAIN = 2.0  # of AIC
_LEAST_FURTHER_GAIN = 6.0  # A second change is the best of many, so chance alone gains it more.
_MOST_LEADERS = 3
_MOST_SUGGESTIONS = 6


@dataclass(frozen=True, eq=False)
class Suggestion:
    """A model to try: `lackfit.fit(data=data, **arguments)` fits it."""

    fault: str  # the check that it answers
    arguments: dict[str, Any]
    delta_aic: float  # its AIC less the checked model's, on one footing; NaN where the two do not compare
    description: str
    call: str
    command: str | None  # None if an argument is an array, or no file holds the model's rows

    def __str__(self) -> str:
        change = "" if math.isnan(self.delta_aic) else f" AIC {self.delta_aic:+,.1f}."
        return printable(f"{self.fault}: {self.description}{change} {self.call}")


class Suggestions(tuple[Suggestion, ...]):
    """Best first. Of the `tried` models, `failed` did not converge."""

    tried: int = 0
    failed: int = 0


class _Outcome(NamedTuple):
    remedy: Remedy
    arguments: dict[str, Any]
    aic: float  # NaN if the fit failed
    delta_aic: float


@dataclass(frozen=True, eq=False)
class _Trial:
    """Fits one remedy; None if it does not apply to these data, or gives a model that is not usable."""

    base: Solution

    def __call__(self, remedy: Remedy) -> _Outcome | None:
        try:
            model = _respecify(self.base.model, remedy)
        except LackfitError:
            return None
        if _aliased_count(model) > _aliased_count(self.base.model):
            return None
        failure = _Outcome(remedy, model.arguments.given(), math.nan, math.nan)
        try:
            solution = solve(
                replace(model, arguments=replace(model.arguments, reml=False)) if model.restricted else model
            )
            old, new = map(
                Fit, on_one_footing([self.base, solution]) if self._compares(model) else [self.base, solution]
            )
        except FIT_ERRORS:
            return failure
        if not (solution.converged and new.converged):
            return failure
        if solution.separation is not None and self.base.separation is None:
            return None
        return failure._replace(
            aic=new.aic, delta_aic=new.aic - old.aic if self._compares(model) and old.converged else math.nan
        )

    def _compares(self, model: Model) -> bool:
        base = self.base
        return base.converged and not base.model.family.quasi_for and density_kind(model) == density_kind(base.model)


def _respecify(base: Model, remedy: Remedy) -> Model:
    """REML and a number of nodes are kept where the new model allows them."""
    try:
        model = base.respecify(**remedy.changes)
    except LackfitError:
        if base.arguments.reml is None and isinstance(base.arguments.quadrature, str):
            raise
        model = base.respecify(**remedy.changes, reml=None, quadrature="auto")
    require_same_data(base, model, "The remedy and the model")
    return model


def _joined(first: Remedy, second: Remedy) -> Remedy:
    return second._replace(
        description=f"{first.description} {second.description}", changes={**first.changes, **second.changes}
    )


def _under_each(families: Sequence[_Outcome], remedy: Remedy) -> list[Remedy]:
    """A remedy that was found under the first of the families, under each that it leaves open."""
    first = families[0].remedy
    if "family" not in remedy.changes:
        return [_joined(family.remedy, remedy) for family in families]
    joined = _joined(first, remedy)
    keeps_family = remedy.changes["family"] == first.changes["family"]
    return [joined if keeps_family else joined._replace(description=remedy.description)]


def _aliased_count(model: Model) -> int:
    return int(sum(np.sum(basis.aliased) for basis in (model.design.basis, *model.design.side_bases.values())))


def _for_counts(outcomes: Iterable[_Outcome]) -> list[_Outcome]:
    return [outcome for outcome in outcomes if get_family(outcome.arguments["family"]).discrete]


def _best_of_each_idea(outcomes: Iterable[_Outcome]) -> Iterable[_Outcome]:
    best: dict[str, _Outcome] = {}
    for outcome in outcomes:
        best.setdefault(outcome.remedy.idea, outcome)
    return best.values()


def _earns_its_place(outcome: _Outcome, outcomes: Iterable[_Outcome]) -> bool:
    """It improves the model, and clearly so on any remedy that makes only some of its changes."""
    changes = outcome.remedy.changes.items()
    return outcome.delta_aic < -_LEAST_GAIN and not any(
        other.remedy.changes.items() < changes and other.delta_aic - _LEAST_FURTHER_GAIN < outcome.delta_aic
        for other in outcomes
    )


class _Search:
    def __init__(self, fit: Fit, results: Results, executor: Any) -> None:
        self.fit, self.results, self.executor = fit, results, executor
        self.outcomes: list[_Outcome] = []
        self._refits = self._refits_against(fit.solution)

    def _refits_against(self, base: Solution) -> Refits[Remedy, _Outcome | None]:
        # The user's own arguments stay, so that they reach the suggestions.
        estimate = base.with_method(base.estimate.nodes).estimate
        return Refits(_Trial(Solution(base.model, estimate)), self.executor)

    def _try(self, remedies: Iterable[Remedy]) -> list[_Outcome]:
        """Those that converged, best first; any that do not compare with the model come last."""
        outcomes = [outcome for outcome in self._refits.map(list(remedies), "Trying remedies") if outcome]
        self.outcomes += outcomes
        fitted = (outcome for outcome in outcomes if not math.isnan(outcome.aic))
        return sorted(fitted, key=lambda outcome: (np.nan_to_num(outcome.delta_aic, nan=np.inf), outcome.aic))

    def run(self) -> list[_Outcome]:
        candidates = Candidates(self.fit.model, self.results)
        if not self.fit.converged:
            return self._try(candidates.simplifications())
        if self.fit.family.quasi_for:
            return self._for_quasi(candidates)
        return self._improvements(candidates)

    def _improvements(self, candidates: Candidates) -> list[_Outcome]:
        outcomes = self._try(candidates)
        better = [outcome for outcome in outcomes if _earns_its_place(outcome, outcomes)]
        ranked = [*self._combined(candidates.model, better), *better]
        others = [outcome for outcome in outcomes if math.isnan(outcome.delta_aic) and candidates.shape_fault()]
        # A family for counts has no AIC to set against a Gaussian model's. But a density at whole numbers is near the
        # probability of rounding to them, which is enough to place it first or last.
        if counts := _for_counts(others):
            best_aic = ranked[0].aic if ranked else math.inf
            is_first = counts[0].aic < best_aic or counts[0].arguments["family"] == "binomial"
            return [counts[0], *ranked] if is_first else [*ranked, counts[0]]
        return ranked + others[:1]

    def _combined(self, base: Model, better: Sequence[_Outcome]) -> list[_Outcome]:
        """The best pair of remedies, where the model has two faults."""
        leaders = list(_best_of_each_idea(better))[:_MOST_LEADERS]
        pairs = []
        for first in (leader.remedy for leader in leaders):
            ideas = {outcome.remedy.idea for outcome in better if outcome.remedy.fault != first.fault}
            pairs += [
                _joined(first, second)._replace(fault=first.fault, idea="both")
                for second in Candidates(_respecify(base, first), self.results)
                if second.idea in ideas
            ]
        # Two leaders find each other, and so the same model twice.
        distinct = {frozenset(pair.changes.items()): pair for pair in reversed(pairs)}
        return [
            pair
            for pair in self._try(reversed(distinct.values()))[:1]
            if pair.delta_aic < better[0].delta_aic - _LEAST_FURTHER_GAIN
        ]

    def _for_quasi(self, candidates: Candidates) -> list[_Outcome]:
        """Remedies are ranked under the best family that has a likelihood, and none compares with the model."""
        families = self._try(candidates.families())
        # A family for amounts or proportions stands in only where the response is no count.
        families = _for_counts(families) or families
        if not families:
            return []
        best = families[0].remedy
        stand_in = solve(_respecify(self.fit.model, best))
        against_the_model, self._refits = self._refits, self._refits_against(stand_in)
        improvements = self._improvements(Candidates(stand_in.model, self.results))
        self._refits = against_the_model
        # Once a fault is mended another family may do better, as when clusters account for all the extra variance.
        mended = self._try(
            remedy
            for outcome in islice(_best_of_each_idea(improvements), _MOST_SUGGESTIONS)
            for remedy in _under_each(families, outcome.remedy)
        )
        with_dispersion = [outcome for outcome in families if get_family(outcome.arguments["family"]).dispersion]
        return mended + (with_dispersion if candidates.shape_fault() else [])


def suggest(results: Results, *, executor: Any = None, source: Sequence[str] | None = None) -> Suggestions:
    """Models that fit better than the checked one, if it has a problem. `source` is as for `shell_command`."""
    fit = results.model
    problems = {name for name, finding in results.findings.items() if finding.status == "problem"}
    # Separation leaves the fit as good as it can be, so no AIC chooses its remedy.
    if not problems - {"separation"} or not isinstance(fit, Fit) or fit.adopted:
        return Suggestions()
    search = _Search(fit, results, executor)
    # Without these, a pasted command would stop testing for the very fault that was found.
    flags = check_flags(given_columns(results))
    # On the original data, the call for a refitted or grouped model would fit something else.
    is_derived = fit.model.is_derived
    caveat = " Give it the new response or the grouped rows, not the original data." * is_derived
    suggestions = Suggestions(
        Suggestion(
            remedy.fault,
            arguments,
            delta_aic,
            remedy.description + caveat,
            python_call(arguments, "new_data" if is_derived else "data"),
            None if is_derived else shell_command(arguments, source, flags=flags),
        )
        for remedy, arguments, _, delta_aic in list(_best_of_each_idea(search.run()))[:_MOST_SUGGESTIONS]
    )
    suggestions.tried = len(search.outcomes)
    suggestions.failed = sum(math.isnan(outcome.aic) for outcome in search.outcomes)
    return suggestions
