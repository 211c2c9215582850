"""An effect that differs between clusters, though the model has it the same in all."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.checks.axes import MOST_LEVELS, commonest_levels
from lackfit.checks.batch import Batch
from lackfit.checks.scores import normal_scores
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.sums import as_codes, group_sums, row_dot, slope_sums
from lackfit.checks.test import NEGLIGIBLE_INFLATION, Description, Test, departure
from lackfit.engine.layout import lies_within
from lackfit.formula import quote
from lackfit.frames import Factor
from lackfit.text import number


class _Slope(NamedTuple):
    group: str
    predictor: str
    scale: float  # the SD of a numeric predictor, which `columns` are divided by
    columns: list[Floats]  # for a factor, each level's indicator


class RandomSlope(Test):
    """The score for each absent slope's variance, with the predictor centred within clusters."""

    def __init__(self, subject: Subject) -> None:
        if subject.solution is None or not subject.sample.groups:
            raise NotApplicable("The model has no random effects.")
        self.codes: dict[str, tuple[Integers, int]] = {
            name: (as_codes(factor.codes), len(factor.levels)) for name, factor in subject.sample.groups.items()
        }
        self.slopes = list(self._absent(subject))
        if not self.slopes:
            raise NotApplicable("No predictor without a random slope varies within clusters.")

    def _absent(self, subject: Subject) -> Iterator[_Slope]:
        terms = subject.solution.model.mean.random if subject.solution else ()
        present = {(term.group, variable) for term in terms for variable in term.variables}
        for name, values in subject.sample.predictors.items():
            plain = values.codes if isinstance(values, Factor) else values
            groups = [
                group
                for group, codes in self.codes.items()
                if (group, name) not in present and not lies_within(*codes, plain)
            ]
            if not groups:
                continue
            if isinstance(values, Factor):
                commonest = commonest_levels(plain)[: MOST_LEVELS if len(values.levels) > 2 else 1]
                scale, columns = 1.0, [plain == level for level in commonest]
            else:
                scale = float(values.std())
                columns = [((values - values.mean()) / scale).astype(np.float32)]
            yield from (_Slope(group, name, scale, columns) for group in groups)

    def statistics(self, batch: Batch) -> Floats:
        scores, weights = batch.score, batch.information
        totals = {
            name: (group_sums(*codes, scores), group_sums(*codes, weights) + 1e-300)
            for name, codes in self.codes.items()
        }
        dispersion = _clear_dispersion(batch)
        found = np.zeros((3, len(self.slopes), len(scores)))
        for position, slope in enumerate(self.slopes):
            codes, (score_total, weight_total) = self.codes[slope.group], totals[slope.group]
            for column in slope.columns:
                score, first, second = slope_sums(*codes, column, scores, weights)
                centre = first / weight_total
                information = np.maximum(second - centre * first, 0)
                score -= centre * score_total
                total = information.sum(axis=1)
                found[:, position] += (
                    row_dot(score, score) - dispersion * total,
                    row_dot(information, information),
                    total,
                )
        surplus, squares, total = found + 1e-300
        return np.vstack([surplus / (dispersion * np.sqrt(squares)), surplus / squares, squares / total]).T

    def _by_slope(self, table: Floats) -> Floats:
        # The statistic is a centred sum of squares, whose right tail the transformation shortens.
        return normal_scores(np.arcsinh(table[:, : len(self.slopes)] / 2))

    def scores(self, table: Floats) -> Floats:
        return self._by_slope(table).max(axis=1)

    def describe(self, subject: Subject, table: Floats) -> Description:
        count = len(self.slopes)
        chosen = int(self._by_slope(table)[0].argmax())
        slope, variance = self.slopes[chosen], max(float(departure(table)[count + chosen]), 0)
        inflation, sd = variance * table[0, 2 * count + chosen], math.sqrt(variance) / slope.scale
        name = quote(slope.predictor)
        return Description(
            sd,
            f"The effect of {slope.predictor} differs between levels of {slope.group} with an SD of about "
            f"{number(sd, 2)} on the {subject.model.units('working')}",
            inflation < NEGLIGIBLE_INFLATION,
            f"Add the slope: (1 + {name} | {slope.group})"
            + f"; or, with fewer parameters, (1 | {slope.group}:{name})" * (len(slope.columns) > 1)
            + ".",
            "Without it, that effect's standard error is too small by a factor of about "
            f"{number(math.sqrt(1 + inflation), 2)}.",
            {"predictor": slope.predictor, "group": slope.group},
        )


def _clear_dispersion(batch: Batch) -> Floats:
    """Extra variance in single rows would imitate a slope, so each replicate is judged against its own. The part
    within chance is ignored, because a real slope adds about that much."""
    weights = batch.information * batch.unexplained
    total = weights.sum(axis=1) + 1e-300
    surplus, chance = batch.score_square / total - 1, 1.5 * np.sqrt(2 * row_dot(weights, weights)) / total
    return 1 + np.maximum(surplus - chance, 0)
