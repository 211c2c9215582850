"""A model at its estimates, in arrays: the layer between the engine and the labelled `Fit`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.engine.estimate import Estimate
from lackfit.engine.fitting import estimate_model
from lackfit.engine.joint import fixed_information, leverage
from lackfit.engine.optimizer import positive_inverse
from lackfit.errors import LackfitError
from lackfit.families.rows import Rows
from lackfit.model.directions import Runaway
from lackfit.model.notes import Note, faults_of, remarks_on
from lackfit.model.separation import Separation, find_separation
from lackfit.model.side_limits import side_runaways
from lackfit.model.specification import Model
from lackfit.targets.effects import add_effects, block_loadings, effect_sd, sample_effects
from lackfit.targets.marginal import Marginal


@dataclass(frozen=True, eq=False)
class Solution:
    model: Model
    estimate: Estimate

    @property
    def design(self) -> Design:
        return self.model.design

    def with_method(self, nodes: int, *, reml: bool = False) -> "Solution":
        """By this quadrature and likelihood, which refits of its model then keep. It is solved again if need be."""
        model = replace(self.model, arguments=replace(self.model.arguments, quadrature=nodes, reml=reml))
        vars(model)["design"] = self.design
        is_same = reml == self.estimate.restricted and (nodes == self.estimate.nodes or not self.is_approximate)
        return Solution(model, self.estimate) if is_same else solve(model)

    @property
    def converged(self) -> bool:
        """Under a dispersion formula the search can also come to rest where the likelihood has no maximum."""
        notes = self.faults if "dispersion" in self.model.sides else ()
        return self.estimate.converged and not any(note.topic == "convergence" for note in notes)

    @property
    def is_approximate(self) -> bool:
        """Whether the likelihood is an integral without a closed form."""
        return bool(self.design.blocks) and not self.model.likelihood.is_linear

    @cached_property
    def conditional(self) -> Rows:
        size = self.model.sample.response.size
        return Rows(self.model.likelihood, self.estimate.eta, size, *self.design.all_extras(self.estimate.x))

    @cached_property
    def fixed(self) -> Rows:
        """The rows at the fixed part of the predictor."""
        return (
            self.conditional.at(self.design.fixed_predictor(self.estimate.x))
            if self.design.blocks
            else self.conditional
        )

    @cached_property
    def marginal(self) -> Marginal:
        return Marginal(self.fixed, effect_sd(self.design, self.estimate.x))

    def effects(self, target: str, seed: int) -> list[Floats]:
        """Standard normal effects in the design's order of blocks: the modes, or one draw given the data."""
        if target == "conditional":
            return self.design.block_effects(self.estimate.modes)
        if (draw := self._last_draw.get(repr(seed))) is None:
            draw = sample_effects(self.design, self.estimate, self.model.sample.response.data, seed)
            self._last_draw.clear()
            self._last_draw[repr(seed)] = draw
        return draw

    @cached_property
    def _last_draw(self) -> dict[str, list[Floats]]:
        return {}

    def sampled(self, seed: int) -> Rows:
        loadings = block_loadings(self.design, self.estimate.x)
        return self.fixed.at(add_effects(self.design, loadings, self.effects("sampled", seed), self.fixed.eta))

    @cached_property
    def roots(self) -> list[Floats]:
        """For each random term in the formula's order, R with covariance RR′ in the user's own units."""
        design, root = self.design, self.design.root(self.estimate.x)
        by_block = [
            whitening @ root[span, span] for whitening, span in zip(design.whitening, design.slots, strict=True)
        ]
        return [by_block[block] for block in design.block_of_term]

    def term_effects(self, target: str = "conditional", seed: int = 0) -> list[Floats]:
        """For each random term in the formula's order, levels × effects in the user's own units."""
        tables = self.effects(target, seed)
        return [tables[block] @ root.T for block, root in zip(self.design.block_of_term, self.roots, strict=True)]

    @cached_property
    def weights(self) -> Floats:
        """Fisher weights."""
        return self.model.sample.response.weigh(self.conditional.information)

    @cached_property
    def hat_values(self) -> Floats:
        with self.design.cores():
            return leverage(self.design, self.estimate.x, self.weights)

    @cached_property
    def coefficients(self) -> Floats:
        """The user's own, finite even where they have no estimate: aliased ones are 0."""
        return self.design.basis.transform @ self.estimate.x[self.design.mean_span]

    @cached_property
    def is_classical(self) -> bool:
        """Whether R's glm or glm.nb fits this model, whose conventions then hold."""
        family = self.model.family
        return family.exponential and not (self.design.blocks or self.model.sides or family.has_power)

    @cached_property
    def df_resid(self) -> int:
        estimated = self.design.basis.width if self.is_classical else self.design.parameter_count
        return int(np.count_nonzero(self.model.sample.response.active)) - estimated

    @cached_property
    def pearson_ratio(self) -> float:
        """Pearson's estimate of a GLM's free scale over the maximum-likelihood one (over 1, for a quasi family).

        A known variance is not rescaled.
        """
        family, response, rows = self.model.family, self.model.sample.response, self.conditional
        if self.design.blocks or self.model.holds_dispersion or not (family.free_scale or family.quasi_for):
            return 1.0
        used = rows.variance > 0
        total = np.sum((response.weight * (response.y - rows.mean) ** 2)[used] / rows.variance[used])
        return float(total / self.df_resid) if self.df_resid > 0 else math.nan

    @cached_property
    def covariance(self) -> Floats:
        """Of the internal fixed effects."""
        span, likelihood = self.design.mean_span, self.model.likelihood
        if not self.is_classical:
            return self.estimate.covariance[span, span]
        if likelihood.is_natural and not likelihood.extras:  # Observed and expected information are the same.
            return self.pearson_ratio * self.estimate.covariance
        return self.pearson_ratio * positive_inverse(fixed_information(self.design, self.weights))

    @cached_property
    def separation(self) -> Separation | None:
        return find_separation(self.design, self.estimate.x, self.conditional, self.model.sample.response)

    @cached_property
    def _runaways(self) -> dict[str, Runaway]:
        return side_runaways(self.model, self.estimate.x, self.conditional, self.separation) if self.model.sides else {}

    @cached_property
    def faults(self) -> tuple[Note, ...]:
        return tuple(faults_of(self.model, self.estimate, self.conditional, self.separation, self._runaways))

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return (*self.faults, *remarks_on(self.model, self.estimate, self.conditional, self._runaways))


def solve(model: Model, near: Estimate | None = None) -> Solution:
    response = model.sample.response
    if model.likelihood.inflated and not response.y[response.active].any():
        raise LackfitError(
            f"{response.label} is 0 in every row, which leaves only the zeros to model. Check the column."
        )
    estimate = estimate_model(model.design, response.data, model.arguments.quadrature, model.restricted, near)
    solution = Solution(model, estimate)
    if model.family.dispersion is not None and not model.family.discrete:
        used = model.family_rows
        gaps = np.abs(response.y - solution.conditional.parameters.mean)[used]
        is_exact = gaps.max(initial=0) <= 1e-13 * np.abs(response.y).max() + 1e-9 * np.ptp(response.y)
        # Effects of single rows take over the variance, which is a singular fit and not a perfect one.
        has_row_effects = any(np.bincount(block.codes, used).max() == 1 for block in model.design.blocks)
        if (is_exact and not has_row_effects) or not response.y.any():
            raise LackfitError(
                f"The model fits every value of {response.label} exactly, which leaves nothing to estimate the "
                f"{model.family.name} variance from. Remove terms, add rows, or check that the response varies."
            )
    return solution
