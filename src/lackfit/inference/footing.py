"""Makes likelihoods comparable: the same rows, the same kind of density, and the same approximation."""

from collections.abc import Sequence

import numpy as np

from lackfit.engine.quadrature import MOST_NODES
from lackfit.errors import LackfitError
from lackfit.model.solution import Solution
from lackfit.model.specification import Model


def on_one_footing(solutions: Sequence[Solution]) -> list[Solution]:
    """By maximum likelihood, with the finest quadrature that any used if all allow it, and otherwise by Laplace."""
    approximate = [solution for solution in solutions if solution.is_approximate]
    allowed = (MOST_NODES[each.design.slot_count] if each.design.allows_quadrature else 1 for each in approximate)
    nodes = min([max((each.estimate.nodes for each in approximate), default=1), *allowed])
    return [solution.with_method(nodes) for solution in solutions]


def density_kind(model: Model) -> str:
    """Likelihoods of different kinds have different units, so no difference between them means anything."""
    response = model.sample.response
    if model.family.discrete:
        return "probabilities of counts"
    if (model.family.has_zeros or model.likelihood.inflated) and np.any(response.y[response.active] == 0):
        return "a probability of zero and densities elsewhere"
    return "densities"


def require_same_data(first: Model, second: Model, names: str) -> None:
    """`names` says which two models these are."""
    one, other = (model.sample.take(model.sample.response.active) for model in (first, second))
    same_frame = one.frame.index.equals(other.frame.index)
    if one.rows.size != other.rows.size or (same_frame and not np.array_equal(one.rows, other.rows)):
        example = ""
        if same_frame:
            sample = one if np.setdiff1d(one.rows, other.rows).size else other
            lone = np.isin(sample.rows, np.setxor1d(one.rows, other.rows)).argmax()
            example = f"; only one has {sample.name_row(int(lone))}"
        raise LackfitError(
            f"{names} use different rows ({one.rows.size:,} and {other.rows.size:,}{example}). Drop the rows with a "
            "missing value in any of the models' columns, and fit them all again."
        )
    pairs = [
        ("responses", one.response.y, other.response.y),
        ("weights", one.response.weight, other.response.weight),
    ]
    if first.family.has_trials and second.family.has_trials:
        pairs.append(("numbers of trials", one.response.size, other.response.size))
    for what, own, others in pairs:
        for row in np.flatnonzero(~np.isclose(own, others, rtol=1e-12, atol=0))[:1]:
            raise LackfitError(
                f"{names} have different {what}: {own[row]:.10g} and {others[row]:.10g} in {one.name_row(row)}. Fit "
                "the same rows in the same order, and use a link in place of a transformed response."
            )
