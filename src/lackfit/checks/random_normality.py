"""Random effects that are not normal."""

from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.checks.batch import Batch
from lackfit.checks.scores import normal_scores
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.sums import as_codes, group_sums
from lackfit.checks.test import Description, Test, departure
from lackfit.errors import listed

_FEWEST_CLUSTERS = 10
_NEGLIGIBLE_SKEWNESS, _NEGLIGIBLE_KURTOSIS = 0.3, 0.6


class _Effect(NamedTuple):
    group: str
    name: str
    slot: int
    codes: Integers
    levels: int
    values: Floats


class RandomNormality(Test):
    """Skewness and kurtosis of the clusters' standardized scores. Shrinkage bends these, but in replicates too."""

    def __init__(self, subject: Subject) -> None:
        if subject.solution is None or not subject.solution.design.blocks:
            raise NotApplicable("The model has no random effects.")
        design, terms = subject.solution.design, subject.solution.model.mean.random
        self.effects = [
            _Effect(block.name, terms[position].names[k], span.start + k, as_codes(block.codes), block.levels, values)
            for block, span, position in zip(design.blocks, design.slots, design.block_order, strict=True)
            for k, values in enumerate(block.effects)
            if block.levels >= _FEWEST_CLUSTERS
        ]
        if not self.effects:
            raise NotApplicable(f"Fewer than {_FEWEST_CLUSTERS} clusters cannot show the shape of their distribution.")

    def _standardized(self, batch: Batch, effect: _Effect) -> Floats:
        score = group_sums(effect.codes, effect.levels, batch.score * effect.values)
        information = group_sums(effect.codes, effect.levels, batch.information * effect.values**2) + 1e-300
        variance = np.asarray(batch.effect_variances)[:, [effect.slot]]
        values = score * np.sqrt(1 / information + variance)
        values -= values.mean(axis=1, keepdims=True)
        return values / (values.std(axis=1, keepdims=True) + 1e-300)

    def statistics(self, batch: Batch) -> Floats:
        columns = []
        for effect in self.effects:
            values = self._standardized(batch, effect)
            squares = values * values
            columns += [(squares * values).mean(axis=1), (squares * squares).mean(axis=1)]
        return np.column_stack(columns)

    def _by_column(self, table: Floats) -> Floats:
        steadier = np.arcsinh(table)
        steadier[:, 1::2] = -1 / np.maximum(table[:, 1::2], 1)
        return np.abs(normal_scores(steadier))

    def scores(self, table: Floats) -> Floats:
        return self._by_column(table).max(axis=1)

    def describe(self, subject: Subject, table: Floats) -> Description:
        column = int(self._by_column(table)[0].argmax())
        effect = self.effects[column // 2]
        skewness, kurtosis = departure(table).reshape(-1, 2)[column // 2]
        values, factor = self._standardized(subject.observed, effect)[0], subject.sample.groups[effect.group]
        furthest = [level for level in np.argsort(-np.abs(values))[:5] if abs(values[level]) > 2.5]
        return Description(
            float(kurtosis if column % 2 else skewness),
            f"The {effect.name} effects of {effect.group} have a skewness of {skewness:+.2f} and an excess kurtosis of "
            f"{kurtosis:+.2f}, net of what a right model shows",
            abs(skewness) < _NEGLIGIBLE_SKEWNESS and abs(kurtosis) < _NEGLIGIBLE_KURTOSIS,
            "Look for a missing predictor that describes whole clusters. Fixed effects usually survive this fault; "
            "predictions for clusters and marginal means may not.",
            f"The furthest clusters: {listed(factor.labels[level] for level in furthest)}." if furthest else "",
            {
                "group": effect.group,
                "terms": (effect.name,),
                "clusters": tuple(factor.levels[level] for level in furthest),
            },
        )
