"""Random terms whose variance the design cannot give, whatever the response."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import block_diag

from lackfit.arrays import Booleans
from lackfit.engine.design import Design
from lackfit.engine.layout import Block, lies_within
from lackfit.errors import listed
from lackfit.frames import Factor
from lackfit.model.specification import Model

_Finding = tuple[str, str, str]
_found: WeakKeyDictionary[Design, list[_Finding]] = WeakKeyDictionary()  # Refits share their design.


def confounded_terms(model: Model) -> list[_Finding]:
    """Each such term's name, what is wrong with it, and the remedy."""
    if model.design not in _found:
        _found[model.design] = [*_among_effects(model), *_with_fixed_or_residual(model)]
    return _found[model.design]


def _among_effects(model: Model) -> Iterator[_Finding]:
    terms, design = model.mean.random, model.design
    for k, (name, term) in enumerate(zip(model.term_names, terms, strict=True)):
        fellows = [j for j in range(k) if same_clusters(terms[j].factor, term.factor)]
        repeats = [(terms[j], shared) for j in fellows if (shared := [e for e in terms[j].names if e in term.names])]
        for other, shared in repeats:
            fault = f"the terms for {other.group} and {term.group} both give {listed(shared)} to the same clusters"
            yield name, f"{fault}, so only the sum of their variances is estimated", "Remove one of them."
        is_last = not any(same_clusters(later.factor, term.factor) for later in terms[k + 1 :])
        blocks = [design.blocks[design.block_of_term[j]] for j in (*fellows, k)]
        if is_last and not repeats and not _is_identified(blocks, model.sample.response.active):
            slopes = listed(dict.fromkeys(variable for j in (*fellows, k) for variable in terms[j].variables))
            fault = (
                f"the clusters of {term.group} cannot tell all the variances and correlations of their effects apart"
            )
            remedy = (
                f"A slope needs a predictor that varies within clusters; check {slopes or 'the terms'}, and drop one."
            )
            yield name, f"{fault}, so those shown are one of many that fit alike", remedy


def _is_identified(blocks: Sequence[Block], active: Booleans) -> bool:
    """Whether different covariances Σ of these effects always give some cluster a different ZΣZ′."""
    effects = np.vstack([block.effects for block in blocks])
    count = len(effects)
    if count == 1:
        return bool(effects[0, active].any())
    products = np.empty((count, count, blocks[0].levels))
    for i, j in zip(*np.tril_indices(count), strict=True):
        products[i, j] = products[j, i] = np.bincount(blocks[0].codes, effects[i] * effects[j] * active)
    # The sum over clusters of tr(Z A Z′ Z B Z′), for A and B that each hold one free entry of Σ and its mirror image.
    free = block_diag(*((np.tri if block.correlated else np.eye)(len(block.effects)) for block in blocks))
    a, b = np.nonzero(free)
    gram = np.array(
        [
            (products[i, a] * products[j, b] + products[i, b] * products[j, a]).sum(axis=1)
            for i, j in zip(a, b, strict=True)
        ]
    )
    sizes = np.sqrt(gram.diagonal().clip(min=0))
    return bool(sizes.all() and np.linalg.eigvalsh(gram / sizes / sizes[:, None])[0] > 1e-12)


def _with_fixed_or_residual(model: Model) -> Iterator[_Finding]:
    for name, term in zip(model.term_names, model.mean.random, strict=True):
        codes, effects = term.factor.codes, len(term.names)
        is_free = model.likelihood.is_linear and term.correlated and effects > 1
        if is_free and np.bincount(codes, model.sample.response.active).max() <= effects:
            fault = f"no cluster of {term.group} has more rows than effects"
            yield name, f"{fault}, so their variances can hardly be told from the residual variance", "Drop a slope."
        for fixed in model.mean.terms if "Intercept" in term.names else ():
            if fixed.codes is None or fixed.values or fixed.cells < len(term.factor.levels) - 1:
                continue
            if lies_within(fixed.codes + 1, fixed.cells + 1, codes):
                fault = f"the fixed term {fixed.label} already gives each cluster of {term.group} its own mean"
                yield name, f"{fault}, which leaves their variance without an estimate", "Remove one of the two."


def same_clusters(one: Factor, other: Factor) -> bool:
    return len(one.levels) == len(other.levels) and lies_within(one.codes, len(one.levels), other.codes)
