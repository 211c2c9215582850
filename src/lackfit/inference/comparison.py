"""An AIC table, with likelihood-ratio tests between the models that are nested."""

import html
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from lackfit.errors import LackfitError, listed, warn
from lackfit.inference.bootstrap import Ratios, successes
from lackfit.inference.footing import density_kind, on_one_footing, require_same_data
from lackfit.inference.nesting import Place, nesting
from lackfit.model.fit import Fit
from lackfit.model.options import name_list, switch, whole_count
from lackfit.model.solution import Solution, solve
from lackfit.refits import Refits
from lackfit.text import printable

_TIE = 1e-3  # statistics this close differ only by the optimizer's tolerance
_BEYOND_DOUBT = 1e-6
_FIRST_ROUND, _PLAINLY_LARGE = 199, 0.2
_FORMATS = dict.fromkeys(("loglik", "aic", "delta_aic", "bic", "statistic"), ",.2f") | {
    "aic_weight": ".3f",
    "p_value": ".3g",
    "df": ".0f",
}


class Comparison(pd.DataFrame):
    """A row a model. `notes` says what was refitted and how the p-values were found."""

    _metadata: ClassVar[list[str]] = ["notes"]
    notes: tuple[str, ...] = ()

    def _parts(self) -> tuple[list[str], pd.DataFrame]:
        legend = [f"{name}: {model}" for name, model in self.get("model", {}).items()]
        shown = {
            name: ["" if pd.isna(cell) else printable(format(cell, _FORMATS.get(name, ""))) for cell in column]
            for name, column in self.items()
            if name not in ("model", "converged", "replicates", "failed") and column.notna().any()
        }
        return legend, pd.DataFrame(shown, [printable(name) for name in self.index])

    def __repr__(self) -> str:
        legend, table = self._parts()
        return "\n".join([*map(printable, legend), "", table.to_string(), "", *map(printable, self.notes)]).rstrip()

    def _repr_html_(self) -> str:
        legend, table = self._parts()
        above, below = ("".join(f"<p>{html.escape(line)}</p>" for line in lines) for lines in (legend, self.notes))
        return f'<div class="tex2jax_ignore mathjax_ignore">{above}{table.to_html()}{below}</div>'


class _Test(NamedTuple):
    against: str | None = None
    statistic: float = math.nan
    df: float = math.nan
    p_value: float = math.nan
    test: str | None = None
    replicates: int = 0
    failed: int = 0


def compare(
    *fits: Fit,
    names: Sequence[str] | None = None,
    bootstrap: bool | None = None,
    replicates: int = 999,
    seed: int = 0,
    executor: Any = None,
) -> Comparison:
    """An AIC table of fits to the same rows, each tested against the largest of the others that is nested in it.

    REML fits and fits by different approximations are refitted on one footing. A variance, zero inflation or extra
    dispersion is tested by a parametric bootstrap; `bootstrap=True` uses one for every test, and False for none.
    """
    labels = [f"model {k + 1}" for k in range(len(fits))] if names is None else name_list(names, "names")
    _require_comparable(fits, labels)
    tester = _Tester(switch(bootstrap, "bootstrap"), whole_count(replicates, "replicates"), seed, executor)
    footed = [Fit(each) for each in on_one_footing([_without_idle_rows(fit.solution) for fit in fits])]
    usable = {
        label: new.solution
        for label, old, new in zip(labels, fits, footed, strict=True)
        if old.converged and new.converged
    }
    tests = [tester.against_nested(label, usable) if label in usable else _Test() for label in labels]

    table = pd.DataFrame({"model": map(_describe, fits), "parameters": [fit.parameter_count for fit in footed]}, labels)
    converged = table.index.isin(list(usable))
    for name in ("loglik", "aic", "bic"):
        table[name] = np.where(converged, [getattr(fit, name) for fit in footed], np.nan)
    table["delta_aic"] = table["aic"] - table["aic"].min()
    support = np.exp(-table["delta_aic"] / 2)
    table["aic_weight"] = support / support.sum()
    comparison = Comparison(table.join(pd.DataFrame(tests, labels)).assign(converged=converged))
    notes = [*_footing_notes(labels, fits, footed), *_test_notes(labels, tests)]
    if failed := [label for label in labels if label not in usable]:
        notes.append(f"Left out, because the fit did not converge: {listed(failed)}.")
        warn(notes[-1])
    comparison.notes = tuple(notes)
    return comparison


def _require_comparable(fits: Sequence[Fit], labels: Sequence[str]) -> None:
    if len(fits) < 2:
        raise LackfitError("compare needs two fits or more, as in compare(first, second) or compare(*fits).")
    if not len(fits) == len(labels) == len(set(labels)):
        raise LackfitError(f"names must give each of the {len(fits)} fits a name of its own.")
    for fit, label in zip(fits, labels, strict=True):
        if not isinstance(fit, Fit):
            raise LackfitError(f"compare takes the results of lackfit.fit, and {label} is a {type(fit).__name__}.")
        if fit.family.quasi_for:
            raise LackfitError(
                f"{fit.family.name} ({label}) has no likelihood, so no AIC or likelihood ratio. "
                f"Fit {fit.family.quasi_for}."
            )
        require_same_data(fits[0].model, fit.model, f"The fits {labels[0]!r} and {label!r}")
        if (own := density_kind(fit.model)) != (first := density_kind(fits[0].model)):
            raise LackfitError(
                f"The likelihood of {labels[0]} ({fits[0].family.name}) is made of {first}, and that of {label} "
                f"({fit.family.name}) of {own}, so they cannot be compared. Judge each by lackfit.check."
            )


def _without_idle_rows(solution: Solution) -> Solution:
    active = solution.model.sample.response.active
    return solution if active.all() else solve(solution.model.take(active))


def _describe(fit: Fit) -> str:
    given = fit.model.arguments.given()
    parts = [
        f"{name} {given[name] if isinstance(given[name], str) else '(an array)'}"
        for name in ("link", "zero_inflation", "dispersion", "weights", "offset")
        if name in given
    ]
    return "; ".join([fit.formula, fit.family.name, *parts])


@dataclass(frozen=True)
class _Tester:
    bootstrap: bool | None
    replicates: int
    seed: int
    executor: Any

    def against_nested(self, label: str, solutions: dict[str, Solution]) -> _Test:
        large = solutions[label]
        largest_first = sorted(
            solutions.items(), key=lambda item: (-item[1].design.parameter_count, item[1].estimate.value)
        )
        for name, small in largest_first:
            if small.design.parameter_count < large.design.parameter_count and (
                place := nesting(small.model, large.model)
            ):
                return self._test(small, large, place, f"the test of {label}")._replace(against=name)
        return _Test()

    def _test(self, small: Solution, large: Solution, place: Place, what: str) -> _Test:
        df = large.design.parameter_count - small.design.parameter_count
        statistic = 2 * (small.estimate.value - large.estimate.value)
        if statistic < -0.1:
            return _Test(None, statistic, df, test="none")
        statistic = max(statistic, 0.0)
        result = _Test(None, statistic, df, float(special.chdtrc(df, statistic)), "chi-square")
        can_simulate = not small.model.sample.response.is_weighted
        if self.bootstrap and not can_simulate:
            Fit(small).require_distribution("bootstrap")
        if self.bootstrap or (
            self.bootstrap is None and place == "boundary" and can_simulate and result.p_value > _BEYOND_DOUBT
        ):
            return self._simulate(result, Ratios(small, large, self.seed), what)
        if place == "boundary":
            return result._replace(test="chi-square bound")
        if large.is_classical and large.model.likelihood.is_linear:
            ratio = math.expm1(statistic / large.design.size) * large.df_resid / df
            return result._replace(p_value=float(special.fdtrc(df, large.df_resid, ratio)), test="exact F")
        return result

    def _simulate(self, result: _Test, job: Ratios, what: str) -> _Test:
        refits, numbers = Refits(job, self.executor), range(self.replicates)

        def p_value(ratios: Sequence[float | None]) -> float:
            reached = [max(ratio, 0) >= result.statistic - _TIE for ratio in ratios if ratio is not None]
            return (1 + sum(reached)) / (1 + len(reached)) if reached else math.nan

        ratios = refits.map(numbers[:_FIRST_ROUND], "Bootstrap")
        if p_value(ratios) < _PLAINLY_LARGE:
            ratios += refits.map(numbers[_FIRST_ROUND:], "Bootstrap")
        count = len(successes(ratios, what))
        return result._replace(p_value=p_value(ratios), test="bootstrap", replicates=count, failed=len(ratios) - count)


def _footing_notes(labels: Sequence[str], fits: Sequence[Fit], footed: Sequence[Fit]) -> Iterator[str]:
    if restricted := [label for label, fit in zip(labels, fits, strict=True) if fit.reml]:
        yield f"Refitted by maximum likelihood, since REML likelihoods do not compare: {listed(restricted)}."
    if moved := [
        label for label, old, new in zip(labels, fits, footed, strict=True) if old.quadrature != new.quadrature
    ]:
        nodes = max(fit.quadrature for fit in footed)
        method = f"quadrature with {nodes} nodes" if nodes > 1 else "the Laplace approximation"
        yield f"Refitted by {method}, so that all share one approximation: {listed(moved)}."


def _test_notes(labels: Sequence[str], tests: Sequence[_Test]) -> Iterator[str]:
    if not any(test.test for test in tests):
        yield "No model is a special case of a larger one, so there is no test. Compare them by AIC."
    for label, test in zip(labels, tests, strict=True):
        if test.test == "bootstrap":
            failed = f"; {test.failed:,} more failed to refit" if test.failed else ""
            yield f"The p-value of {label} is from {test.replicates:,} responses simulated from {test.against}{failed}."
        elif test.test == "chi-square bound":
            yield (
                f"{test.against} lies on the boundary of {label}, where the chi-square p-value errs on the large side."
            )
        elif test.test == "none":
            yield (
                f"{label} fits worse than {test.against}, which it contains: it is at a local optimum, and "
                "is not tested."
            )
