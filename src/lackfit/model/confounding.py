"""Random terms whose variance the design cannot give, whatever the response."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from lackfit.engine.layout import lies_within
from lackfit.errors import listed
from lackfit.frames import Factor
from lackfit.model.specification import Model


def confounded_terms(model: Model) -> Iterator[tuple[str, str]]:
    """Each such term's name, and what is wrong with it."""
    terms = list(zip(model.term_names, model.mean.random, strict=True))
    for (_, one), (name, other) in combinations(terms, 2):
        shared = [effect for effect in one.names if effect in other.names]
        if shared and same_clusters(one.factor, other.factor):
            fault = f"the terms for {one.group} and {other.group} both give {listed(shared)} to the same clusters"
            yield name, f"{fault}, so only the sum of their variances is estimated. Remove one of them."
    for name, term in terms:
        codes, effects = term.factor.codes, len(term.names)
        is_free = model.likelihood.is_linear and term.correlated and effects > 1
        if is_free and np.bincount(codes, model.sample.response.active).max() <= effects:
            fault = f"no cluster of {term.group} has more rows than effects"
            yield name, f"{fault}, so their variances can hardly be told from the residual variance. Drop a slope."
        for fixed in model.mean.terms if "Intercept" in term.names else ():
            if fixed.codes is None or fixed.values or fixed.cells < len(term.factor.levels) - 1:
                continue
            if lies_within(fixed.codes + 1, fixed.cells + 1, codes):
                fault = f"the fixed term {fixed.label} already gives each cluster of {term.group} its own mean"
                yield name, f"{fault}, which leaves their variance without an estimate. Remove one of the two."


def same_clusters(one: Factor, other: Factor) -> bool:
    return len(one.levels) == len(other.levels) and lies_within(one.codes, len(one.levels), other.codes)
