"""A model before it is fitted: its arguments checked, and its rows and columns built."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from lackfit.arrays import Booleans, Floats
from lackfit.engine.design import Design, Predictor
from lackfit.engine.layout import Block
from lackfit.engine.quadrature import MOST_EFFECTS, MOST_NODES
from lackfit.errors import LackfitError, listed
from lackfit.families import get_family
from lackfit.families.family import Family
from lackfit.families.kernels import DISPERSION, ZERO_LOGIT, Likelihood, likelihood_of
from lackfit.families.links import get_link
from lackfit.formula import Columns, Formula, Recipe, build, parse
from lackfit.frames import Factor, as_values, row_name
from lackfit.model.options import switch
from lackfit.model.response import Reader
from lackfit.model.sample import Sample, aligned

SIDES = {"dispersion": DISPERSION, "zero_inflation": ZERO_LOGIT}


@dataclass(frozen=True, eq=False)
class Arguments:
    """What `lackfit.fit` takes, but for the data."""

    formula: str
    family: str
    link: str | None = None
    weights: Any = None
    offset: Any = None
    zero_inflation: str | None = None
    dispersion: str | None = None
    quadrature: int | Literal["auto"] = "auto"
    reml: bool | None = None

    def given(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        is_auto = isinstance(self.quadrature, str)
        return {
            name: value
            for name, value in vars(self).items()
            if value is not None and not (name == "quadrature" and is_auto)
        }


@dataclass(frozen=True, eq=False)
class Model:
    arguments: Arguments
    likelihood: Likelihood
    sample: Sample
    mean: Columns  # its offset is the whole offset
    sides: Mapping[str, Columns]
    recipe: Recipe
    response_columns: tuple[str, ...]
    # Made by `refit` or `grouped`, so that the arguments and the user's data no longer give it.
    is_derived: bool = field(default=False, kw_only=True)

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def restricted(self) -> bool:
        return bool(self.mean.random) and self.likelihood.is_linear and self.arguments.reml is not False

    @property
    def holds_dispersion(self) -> bool:
        """Whether an offset alone gives each row's dispersion, so that none is estimated."""
        return "dispersion" in self.sides and not self.sides["dispersion"].terms

    @property
    def overall_mean(self) -> float:
        """The weighted mean response, per trial."""
        response = self.sample.response
        trials = response.size if self.family.has_trials else 1
        return np.sum(response.weight * response.y) / np.sum(response.weight * trials)

    @property
    def family_rows(self) -> Booleans:
        """The rows that count and cannot be extra zeros."""
        response = self.sample.response
        return response.active & ((response.y != 0) | (not self.likelihood.inflated))

    @cached_property
    def design(self) -> Design:
        blocks = [
            Block(term.group, term.factor.codes, len(term.factor.levels), term.values, term.correlated)
            for term in self.mean.random
        ]
        sides = {SIDES[name]: Predictor(side.terms, side.offset) for name, side in self.sides.items()}
        active = self.sample.response.active.astype(float)
        return Design(self.likelihood, Predictor(self.mean.terms, self.mean.offset), sides, blocks, active)

    @cached_property
    def term_names(self) -> list[str]:
        """A name for each random term: its group, numbered as in lme4 where a group has several terms."""
        groups = [term.group for term in self.mean.random]
        return [
            f"{group}.{groups[:k].count(group)}" if group in groups[:k] else group for k, group in enumerate(groups)
        ]

    def take(self, rows: Any) -> "Model":
        """The same columns on some of the rows, which may repeat. Transforms keep what they learnt."""
        sides = {name: side.take(rows) for name, side in self.sides.items()}
        return replace(self, sample=self.sample.take(rows), mean=self.mean.take(rows), sides=sides)

    @cached_property
    def _other_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.sample.columns if name not in self.response_columns)

    def with_response(self, y: Floats) -> "Model":
        """The design is shared, not built again. The frame's response no longer belongs to the model."""
        sample = replace(self.sample, response=self.sample.response.with_values(y), columns=self._other_columns)
        model = replace(self, sample=sample, is_derived=True)
        vars(model)["design"] = self.design
        return model

    def respecify(self, **changes: Any) -> "Model":
        """Another model of the same response on the same rows."""
        model = specify(replace(self.arguments, **changes), self.sample.frame)
        if not np.array_equal(model.sample.rows, self.sample.rows):
            if not np.isin(self.sample.rows, model.sample.rows).all():
                raise LackfitError(
                    f"{model.arguments.formula} lacks values in rows that {self.arguments.formula} uses."
                )
            model = model.take(np.searchsorted(model.sample.rows, self.sample.rows))
        y = self.sample.response.y
        return (
            model
            if np.array_equal(model.sample.response.y, y)
            else model.with_response(model.reader().checked(y, model.sample.response.size))
        )

    def reader(self) -> Reader:
        return Reader(self.family, self.likelihood.inflated, self.sample.response.label, self.sample.name_row)


def specify(arguments: Arguments, frame: pd.DataFrame) -> Model:
    arguments = replace(arguments, reml=switch(arguments.reml, "reml"))
    family = get_family(arguments.family)
    link = get_link(family.default_link if arguments.link is None else arguments.link)
    formula = parse(arguments.formula)
    sides = _side_formulas(arguments)
    likelihood = likelihood_of(family, link, "zero_inflation" in sides)
    _check_arguments(arguments, likelihood, formula.has_random, "dispersion" in sides)

    given = {what: value for what in ("weights", "offset") if (value := getattr(arguments, what)) is not None}
    names = {what: value if isinstance(value, str) else what for what, value in given.items()}
    extras = {what: row_numbers(frame, value, what) for what, value in given.items()}
    built = build(formula, frame, sides=sides, keep={names[what]: ~np.isnan(values) for what, values in extras.items()})
    used = {what: values[built.rows] for what, values in extras.items()}

    reader = Reader(
        family, likelihood.inflated, built.response.label, lambda row: row_name(frame.index, built.rows[row])
    )
    response = reader.read(built.response, used.get("weights"), names.get("weights", "weights"))
    mean = built.mean
    if "offset" in used:
        mean = replace(mean, offset=used["offset"] + (0 if mean.offset is None else mean.offset))
    columns = dict.fromkeys([*built.variables, *(value for value in given.values() if isinstance(value, str))])
    groups = {term.group: term.factor for term in mean.random}
    sample = Sample(frame, built.rows, response, tuple(columns), built.predictors, groups, built.missing)
    arrays = {what: np.array(values) for what, values in extras.items() if not isinstance(given[what], str)}
    arguments = replace(arguments, formula=built.text, family=family.name, **built.side_texts, **arrays)  # type: ignore[arg-type]
    model = Model(arguments, likelihood, sample, mean, built.sides, built.recipe, built.response.variables)
    _check_structure(model)
    return model


def _side_formulas(arguments: Arguments) -> dict[str, Formula]:
    """As in glmmTMB, "~ 0" means no extra zeros; and "~ 1" is the dispersion that the family has anyway."""
    sides = {name: parse(text, one_sided=True) for name in SIDES if (text := getattr(arguments, name)) is not None}
    if (side := sides.get("zero_inflation")) and side.is_constant and not side.expansion.intercept:
        del sides["zero_inflation"]
    if (side := sides.get("dispersion")) and side.is_constant:
        if not side.expansion.intercept:
            raise LackfitError(
                f"dispersion={side.text!r} leaves no dispersion. Leave it out to estimate one, or hold it at a "
                "column's values with '~ 0 + offset(log(column))'."
            )
        del sides["dispersion"]
    return sides


def row_numbers(frame: pd.DataFrame, given: Any, what: str) -> Floats:
    """Weights or an offset for every row of the frame, with NaN where one is missing."""
    name = given if isinstance(given, str) else what
    values = as_values(aligned(frame, given, what), name)
    if isinstance(values, Factor):
        if not values.is_boolean:
            raise LackfitError(f"The {what} must be numbers, and {name} holds {listed(map(repr, values.labels))}.")
        values = values.spread(values.levels)
    for row in np.flatnonzero(np.isinf(values))[:1]:
        raise LackfitError(f"{name} is infinite in {row_name(frame.index, row)}. Correct the value, or drop the row.")
    return values


def _check_arguments(arguments: Arguments, likelihood: Likelihood, has_random: bool, models_dispersion: bool) -> None:
    family, nodes = likelihood.family, arguments.quadrature
    if family.quasi_for and (has_random or likelihood.inflated or models_dispersion):
        raise LackfitError(
            f"{family.name} has no likelihood, which random effects, zero inflation and a dispersion formula need. "
            f"Use {family.quasi_for}."
        )
    if models_dispersion and family.dispersion is None:
        other = "betabinomial" if family.has_trials else family.name.replace("poisson", "nbinom2")
        raise LackfitError(f"The {family.name} family has no dispersion to model. Use family={other!r}.")
    if likelihood.inflated and family.support == "real":
        raise LackfitError("zero_inflation needs a response that cannot be negative. Use family='gamma' or 'tweedie'.")
    if arguments.reml and not (has_random and likelihood.is_linear):
        raise LackfitError("REML is for Gaussian mixed models with the identity link. Leave out reml= for this model.")
    is_count = isinstance(nodes, int | np.integer) and not isinstance(nodes, bool) and nodes >= 1
    if not (is_count or (isinstance(nodes, str) and nodes == "auto")):
        raise LackfitError(f"quadrature must be 'auto' or a whole number of nodes from 1 up, not {nodes!r}.")


def _has_known_precisions(model: Model) -> bool:
    """Whether weights or an offset set the rows' own variance apart from one that they all share."""
    response, side = model.sample.response, model.sides.get("dispersion")
    given = [response.size] if side is None or side.offset is None else [response.size, side.offset]
    return model.holds_dispersion or any(np.ptp(values[response.active]) > 0 for values in given)


def _check_structure(model: Model) -> None:
    response, nodes = model.sample.response, model.arguments.quadrature
    for term in model.mean.random:
        clusters = response.cluster_count(term.factor)
        if clusters < 2:
            raise LackfitError(
                f"{term.group} has a single cluster in the rows used, and a variance between clusters needs several. "
                "Remove its random term."
            )
        is_binary = model.family.has_trials and response.size.max() <= 1 and not response.is_weighted
        is_plain_normal = model.likelihood.is_linear and not _has_known_precisions(model)
        if (is_binary or is_plain_normal) and clusters == response.active.sum() and "Intercept" in term.names:
            raise LackfitError(
                f"{term.group} has one row a cluster, so its variance cannot be told from the response's own. "
                "Remove its random term."
            )
    if model.family.name == "betabinomial" and (response.size.max() <= 1 or response.tallied):
        raise LackfitError(f"{response.label} has single trials, which cannot be overdispersed. Use family='binomial'.")
    if model.likelihood.inflated and model.family.has_trials and response.size.max() <= 1:
        raise LackfitError(
            f"{response.label} has single trials, whose zeros cannot be split in two. Remove zero_inflation."
        )
    if model.mean.random and not isinstance(nodes, str) and nodes > 1 and not model.likelihood.is_linear:
        if not model.design.allows_quadrature:
            raise LackfitError(
                f"Quadrature needs one grouping factor with at most {MOST_EFFECTS} effects. Use quadrature=1 or 'auto'."
            )
        if nodes > (most := MOST_NODES[model.design.slot_count]):
            raise LackfitError(
                f"quadrature={nodes} is past the limit of {most} nodes for this term. Use fewer, or 'auto'."
            )
