"""The changes to a model that could mend what its checks found. Faults imitate each other, so the net is wide."""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from lackfit.checks.axes import MOST_LEVELS
from lackfit.checks.finding import Finding, Results
from lackfit.engine.layout import lies_within
from lackfit.families import get_family
from lackfit.formula import parse, quote
from lackfit.frames import Factor
from lackfit.model.specification import Model
from lackfit.remedies.columns import given_columns
from lackfit.remedies.terms import replacing, uncorrelated, variable_text

_MOST_PREDICTORS = 4
_MOST_PAIRS = 10
_SPLINE_SIZES = (3, 5)
_OTHER_LINKS = {
    "logit": ("logit", "probit", "cloglog"),
    "log": ("log", "sqrt", "identity"),
    "identity": ("identity", "log"),
}
_SHAPE_CHECKS = ("distribution", "spread", "outliers", "dispersion", "zeros")
# For each family, those that allow another variance for the same kind of response.
_OTHER_FAMILIES = {
    "poisson": ("nbinom2", "nbinom1"),
    "nbinom2": ("nbinom1",),
    "nbinom1": ("nbinom2",),
    "truncated_poisson": ("truncated_nbinom2",),
    "binomial": ("betabinomial",),
    "gaussian": ("gamma", "inverse_gaussian", "beta", "tweedie", "poisson", "nbinom2", "binomial"),
    "gamma": ("inverse_gaussian", "gaussian", "beta", "tweedie"),
    "inverse_gaussian": ("gamma", "gaussian"),
    "tweedie": ("gamma", "inverse_gaussian"),
    "beta": ("gamma", "gaussian"),
    "quasipoisson": ("nbinom1", "nbinom2", "poisson", "tweedie", "gamma"),
    "quasibinomial": ("betabinomial", "binomial", "beta"),
}
_HURDLES = {"poisson": "truncated_poisson", "nbinom2": "truncated_nbinom2", "nbinom1": "truncated_nbinom2"}


class Remedy(NamedTuple):
    fault: str
    description: str
    changes: Mapping[str, Any]
    idea: str  # of the remedies that share an idea, only the best is suggested


class Candidates:
    """For `model`, which is the checked one or a remedy of it."""

    def __init__(self, model: Model, results: Results) -> None:
        self.model, self.results, self.formula = model, results, parse(model.arguments.formula)
        self.has_zeros = bool(np.any(model.sample.response.y == 0))
        # An offset means something only under the link that it was written for.
        self.may_change_link = model.mean.offset is None

    def __iter__(self) -> Iterator[Remedy]:
        for source in (self.families, self._row_effects, self._zeros, self._curves, self._slopes, self._dependence):
            yield from source()
        if self.flagged("trend"):
            yield from self._interactions()
            yield from self._links()
        yield from self._spreads()

    def flagged(self, check: str) -> Finding | None:
        finding = self.results.findings.get(check)
        return finding if finding and finding.status in ("problem", "caution") else None

    def shape_fault(self) -> str | None:
        """The most serious finding that another family could answer."""
        findings = [finding for check in _SHAPE_CHECKS if (finding := self.flagged(check))]
        return min(findings, key=lambda finding: finding.status != "problem").check if findings else None

    def _predictors(self, check: str, *, numeric: bool = False) -> list[str]:
        """A few of the model's predictors, with the one that the check named first."""

        def suits(values: Any) -> bool:
            if isinstance(values, Factor):
                return not numeric and len(values.levels) <= MOST_LEVELS
            return not numeric or bool(np.any((values > values.min()) & (values < values.max())))

        names = [name for name, values in self.model.sample.predictors.items() if suits(values)]
        named = finding.predictor if (finding := self.results.findings.get(check)) else None
        return sorted(names, key=lambda name: name != named)[:_MOST_PREDICTORS]

    def _term(self, column: str) -> str:
        return variable_text(self.formula, column)

    def families(self) -> Iterator[Remedy]:
        model, own = self.model, self.model.family
        for family in map(get_family, _OTHER_FAMILIES.get(own.name, ())):
            changes: dict[str, Any] = {"family": family.name}
            if family.scale != own.scale:
                if not self.may_change_link:
                    continue
                changes["link"] = "log" if family.scale == "log" and not family.discrete else None
            elif family.default_link != model.likelihood.link.name:
                changes["link"] = model.likelihood.link.name
            weights_change_meaning = (family.free_scale, family.has_trials) != (own.free_scale, own.has_trials)
            if weights_change_meaning and model.arguments.weights is not None:
                continue
            if family.name == "tweedie":
                if not self.has_zeros:
                    continue
                changes["zero_inflation"] = None
            elif own.name == "tweedie" and self.has_zeros:
                changes["zero_inflation"] = model.arguments.zero_inflation or "~ 1"
            fault = "dispersion" if own.discrete and not own.quasi_for else self.shape_fault() or "distribution"
            hurdle = ", and a hurdle for the zeros" if changes.get("zero_inflation") else ""
            text = f"Use the {family.name} family, whose variance is {family.variance_formula}{hurdle}."
            yield Remedy(fault, text, changes, family.name)

    def _row_effects(self) -> Iterator[Remedy]:
        """A formula can only name a column, so the data must have one that tells the rows apart."""
        model, sample = self.model, self.model.sample
        if model.family.name not in ("poisson", "binomial") or (
            model.family.has_trials and sample.response.size.max() <= 1
        ):
            return
        if any(len(factor.levels) == sample.rows.size for factor in sample.groups.values()):
            return
        for name, column in sample.frame.items():
            is_label = isinstance(name, str) and name not in sample.columns and column.dtype.kind in "iuO"
            if is_label and column.notna().all() and not column.astype(str).duplicated().any():
                text = f"Give each row a random intercept, by its identifier {name}."
                yield Remedy("dispersion", text, {"formula": self.formula.plus(f"(1 | {quote(name)})")}, "rows")
                return

    def _zeros(self) -> Iterator[Remedy]:
        model = self.model
        if not (self.has_zeros and (model.family.has_zeros or model.likelihood.inflated)):
            return
        terms = " + ".join(map(self._term, self._predictors("zeros")))
        sides = {} if model.likelihood.inflated else {"~ 1": "that is constant"}
        if (
            terms
            and (self.flagged("zeros") or model.likelihood.inflated)
            and model.arguments.zero_inflation in (None, "~ 1", "~1")
        ):
            sides[f"~ {terms}"] = f"that depends on {terms}"
        for side, how in sides.items():
            yield Remedy("zeros", f"Allow extra zeros, with a share {how}.", {"zero_inflation": side}, "inflation")
            if model.family.name in _HURDLES and self.flagged("zeros"):
                changes = {"family": _HURDLES[model.family.name], "zero_inflation": side}
                yield Remedy("zeros", f"Model the zeros apart, by a hurdle with a chance {how}.", changes, "hurdle")

    def _curves(self) -> Iterator[Remedy]:
        finding = self.flagged("trend")
        for rank, name in enumerate(self._predictors("trend", numeric=True)):
            term, column = self._term(name), quote(name)
            formulas = {self.formula.plus(f"I({term}^2)"): f"Add the square of {term}."}
            if finding and (rank == 0 or finding.predictor is None):
                formulas[self.formula.plus(f"I({term}^2) + I({term}^3)")] = f"Add the square and cube of {term}."
                formulas[replacing(self.formula, name, f"log({column})")] = f"Use the logarithm of {name}."
                for size in _SPLINE_SIZES:
                    spline = replacing(self.formula, name, f"ns({column}, {size})")
                    formulas[spline] = f"Let the effect of {name} curve, by a spline with {size} degrees of freedom."
            yield from (Remedy("trend", text, {"formula": new}, f"curve {name}") for new, text in formulas.items())

    def _interactions(self) -> Iterator[Remedy]:
        present = [set(term.variables) for term in self.model.mean.terms]
        pairs = (pair for pair in combinations(self._predictors("trend"), 2) if set(pair) not in present)
        for first, second in islice(pairs, _MOST_PAIRS):
            term = f"{self._term(first)}:{self._term(second)}"
            text = f"Let the effect of {first} depend on {second}."
            yield Remedy("trend", text, {"formula": self.formula.plus(term)}, term)

    def _links(self) -> Iterator[Remedy]:
        family = self.model.family
        links = dict.fromkeys([*_OTHER_LINKS[family.scale], family.default_link])
        # Normal random effects stray out of the range of a bounded link, where the search is long and seldom ends well.
        if self.model.mean.random and family.scale == "log":
            links = {"log": None}
        for link in links if self.may_change_link else ():
            if link != self.model.likelihood.link.name:
                yield Remedy("trend", f"Use the {link} link.", {"link": link}, "link")

    def _slopes(self) -> Iterator[Remedy]:
        sample, finding = self.model.sample, self.results.findings.get("random_slope")
        groups = sorted(sample.groups, key=lambda group: finding is None or group != finding.group)
        for group in groups[:2]:
            factor, terms = sample.groups[group], [term for term in self.model.mean.random if term.group == group]
            written = ":".join(map(quote, terms[0].group_variables))
            for name in self._predictors("random_slope"):
                values, term = sample.predictors[name], self._term(name)
                is_factor = isinstance(values, Factor)
                if any(name in own.variables for own in terms) or lies_within(
                    factor.codes, len(factor.levels), values.codes if isinstance(values, Factor) else values
                ):
                    continue
                # The covariance of a factor's effects has many parameters, so it needs a hint from the check.
                is_named = finding is not None and self.flagged("random_slope") and finding.predictor == name
                if isinstance(values, Factor) and len(values.levels) > 3 and not is_named:
                    continue
                text, idea = f"Let the effect of {name} differ between levels of {group}", f"slope {name} {group}"
                if term == quote(name):
                    yield Remedy("random_slope", f"{text}.", {"formula": self.formula.with_slope(group, name)}, idea)
                added = f"(1 | {written}:{term})" if is_factor else f"(0 + {term} | {written})"
                yield Remedy(
                    "random_slope",
                    f"{text}, independently of their intercepts.",
                    {"formula": self.formula.plus(added)},
                    idea,
                )

    def _spreads(self) -> Iterator[Remedy]:
        model, finding = self.model, self.flagged("spread")
        others = _OTHER_FAMILIES.get(model.family.name, ())
        family = model.family.name if model.family.dispersion else next(iter(others), None)
        if family is None or not (finding or (model.family.dispersion and self.shape_fault())):
            return
        terms = [self._term(name) for name in self._predictors("spread")]
        before = f"{model.arguments.dispersion} +" if "dispersion" in model.sides else "~"
        bends = finding.terms if finding else ()
        for added in dict.fromkeys([*terms, " + ".join(terms), *bends] if terms else []):
            text = f"Let the dispersion depend on {added}" + f", in the {family} family" * (family != model.family.name)
            yield Remedy("spread", f"{text}.", {"family": family, "dispersion": f"{before} {added}"}, "spread")

    def _dependence(self) -> Iterator[Remedy]:
        """Remedies in the columns that the checks were given."""
        named = given_columns(self.results)
        for cluster in named.get("cluster", ()):
            if cluster not in self.model.sample.groups:
                formula = self.formula.plus(f"(1 | {quote(cluster)})")
                yield Remedy("clustering", f"Add a random intercept for {cluster}.", {"formula": formula}, "cluster")
        for time in named.get("time", ()) if self.flagged("temporal") else ():
            formula = replacing(self.formula, time, f"ns({quote(time)}, 5)")
            yield Remedy("temporal", f"Add a smooth trend in {time}.", {"formula": formula}, f"curve {time}")
            for group in islice(self.model.sample.groups, 2):
                text = f"Give each level of {group} its own trend in {time}."
                yield Remedy(
                    "temporal", text, {"formula": self.formula.with_slope(group, time)}, f"slope {time} {group}"
                )
            sloped = (term for term in self.model.mean.random if time in term.variables)
            for term in islice(sloped, 2):
                # Centred, so that the bend can be independent of the cluster's level and slope.
                bend = f"(0 + I(scale({quote(time)})^2) | {':'.join(map(quote, term.group_variables))})"
                text = f"Let each level of {term.group} bend in its own way over {time}."
                yield Remedy("temporal", text, {"formula": self.formula.plus(bend)}, f"bend {term.group}")
        if (coords := named.get("coords")) and self.flagged("spatial"):
            margins = self.formula
            for name in coords:
                margins = parse(replacing(margins, name, f"ns({quote(name)}, 3)"))
            surface = ":".join(f"ns({quote(name)}, 3)" for name in coords)
            text = f"Add a smooth surface over {' and '.join(coords)}."
            yield Remedy("spatial", text, {"formula": margins.plus(surface)}, "surface")

    def simplifications(self) -> Iterator[Remedy]:
        """For a fit that did not converge."""
        model = self.model
        if model.likelihood.is_bounded:
            yield Remedy("convergence", f"Use the {model.family.scale} link.", {"link": model.family.scale}, "link")
        if any(term.correlated and len(term.names) > 1 for term in model.mean.random):
            formula = uncorrelated(self.formula)
            yield Remedy("convergence", "Make the random effects uncorrelated.", {"formula": formula}, "uncorrelated")
        for name in model.sides:
            yield Remedy("convergence", f"Remove the {name} formula.", {name: None}, name)
