"""What an analyst must know before trusting a fit's estimates, each with its remedy."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from lackfit.engine.estimate import Estimate
from lackfit.errors import listed
from lackfit.families.kernels import DISPERSION, POWER, ZERO_LOGIT
from lackfit.families.rows import Rows
from lackfit.model.confounding import confounded_terms
from lackfit.model.separation import Separation
from lackfit.model.specification import SIDES, Model
from lackfit.text import counted

_VANISHED = 1e-5


class Note(NamedTuple):
    topic: Literal["convergence", "separation", "aliased", "singularity", "approximation"]
    terms: tuple[str, ...]
    message: str


def notes_on(model: Model, estimate: Estimate, rows: Rows, separation: Separation | None) -> Iterator[Note]:
    if separation is not None:
        yield _separation(model, separation)
    if not estimate.converged:
        yield _convergence(model, separation is not None)
    yield from _aliased(model)
    if model.mean.random:
        for name, fault in confounded_terms(model):
            yield Note("singularity", (name,), f"Singular fit: {fault}")
        yield from _singular_terms(model, estimate)
        yield from _approximation(model, estimate)
    yield from _extras_at_limits(model, rows)


def _separation(model: Model, separation: Separation) -> Note:
    if separation.cause == "clusters":
        message = (
            f"Separation: the random effects predict the outcome perfectly in every cluster of {separation.group}, so "
            "their variance has no finite estimate, and the coefficients grow with it. Drop a random slope; or, if "
            "no cluster holds both outcomes, fit one row a cluster without the random term."
        )
        return Note("separation", (separation.group,), message)
    columns = [(term.label, name) for term in model.mean.terms for name in term.names]
    affected = [column for column, limit in zip(columns, separation.limits, strict=True) if limit != 0]
    terms = tuple(dict.fromkeys(label for label, _ in affected if label != "Intercept")) or ("Intercept",)
    count, first = int(separation.rows.sum()), model.sample.name_row(int(separation.rows.argmax()))
    where = f"{counted(count, 'row')} (the first is {first})"
    result = f"so there is no finite estimate for {listed(name for _, name in affected)}"
    outcome = "the outcome" if model.family.has_trials else f"a response of {int(model.family.truncated)}"
    if separation.cause == "perfect" and separation.rows[model.sample.response.active].all() and _is_constant(model):
        message = f"Separation: {model.sample.response.label} has one outcome in every row, {result}. Check the column."
        return Note("separation", terms, message)
    messages = {
        "perfect": f"Separation: {listed(terms)} predicts {outcome} perfectly in {where}, {result}. Merge or drop the "
        "levels concerned, drop the term, or test it with lackfit.compare.",
        "extra_zeros": f"Separation: {listed(terms)} sets apart {where} with only zeros, which say nothing about "
        f"the size of a positive value, {result}. Merge the levels, or keep the term in zero_inflation alone.",
        "log_series": f"theta and the mean before truncation run to 0 together in {where}, {result}. The limit is the "
        "logarithmic series: fitted values and the other coefficients hold. For a finite theta, look for an outlier "
        "or a missing predictor.",
    }
    return Note("separation", terms, messages[separation.cause])


def _is_constant(model: Model) -> bool:
    response = model.sample.response
    return bool(np.ptp(response.y[response.active] / response.size[response.active]) == 0)


def _convergence(model: Model, is_separated: bool) -> Note:
    likelihood = model.likelihood
    if is_separated:
        remedy = "Mend the separation first."
    elif likelihood.is_bounded:
        remedy = (
            f"The best fit may lie at the edge of the {likelihood.link.name} link's range; try "
            f"link={likelihood.family.scale!r}."
        )
    elif model.mean.random:
        remedy = (
            "The data may not support this many parameters; remove a random slope or a term, or look for an outlier."
        )
    else:
        remedy = "The data may not support this many parameters; remove a term, or look for an outlier."
    return Note(
        "convergence", (), f"The fit did not converge, so its estimates and standard errors are not usable. {remedy}"
    )


def _aliased(model: Model) -> Iterator[Note]:
    parts = [("", model.mean, model.design.basis)]
    parts += [
        (f" of the {name} formula", side, model.design.side_bases[SIDES[name]]) for name, side in model.sides.items()
    ]
    for where, columns, basis in parts:
        if basis.aliased.any():
            names = columns.names
            dropped = tuple(names[position] for position in np.flatnonzero(basis.aliased))
            yield Note(
                "aliased",
                dropped,
                f"Aliased columns{where} were dropped, because earlier ones explain them exactly: {listed(dropped)}. "
                "Their estimates are NaN, and the fit is otherwise valid. Remove a redundant term to silence this.",
            )


def _singular_terms(model: Model, estimate: Estimate) -> Iterator[Note]:
    design = model.design
    for position, span, whitening in zip(design.block_order, design.slots, design.whitening, strict=True):
        if not estimate.vanished[span].any():
            continue
        term, name = model.mean.random[position], model.term_names[position]
        sds = np.linalg.norm(whitening @ design.root(estimate.x)[span, span], axis=1)
        if zero := [effect for effect, sd in zip(term.names, sds, strict=True) if sd == 0]:
            fault = f"the variance of {listed(zero)} between levels of {term.group} is estimated as 0"
            remedy = "Keep the term if the design calls for it; without it the fit is the same."
        else:
            fault = (
                f"the effects of {term.group} are perfectly correlated (±1), so they vary in fewer ways than assumed"
            )
            remedy = "Try || for uncorrelated effects, or drop a slope."
        yield Note("singularity", (name,), f"Singular fit: {fault}. This is a valid optimum. {remedy}")


def _approximation(model: Model, estimate: Estimate) -> Iterator[Note]:
    if estimate.unsettled:
        yield Note(
            "approximation",
            (),
            f"At {estimate.nodes} quadrature nodes an estimate still moved by {estimate.unsettled:.2f} standard "
            "errors. The random effects are very large; treat the last digits with care, or set quadrature= higher.",
        )
    design, root = model.design, model.design.root(estimate.x)
    was_compared = design.allows_quadrature and model.arguments.quadrature == "auto"
    if estimate.nodes > 1 or was_compared or not model.family.discrete:
        return
    response = model.sample.response
    for block, span in zip(design.blocks, design.slots, strict=True):
        # Laplace errs where a cluster's effect is large and few events pin it down.
        if np.square(root[span, span]).sum() <= (0.25 if model.family.has_trials else 1):
            continue
        events = np.bincount(block.codes, response.y * response.weight)
        if model.family.has_trials:
            events = np.minimum(events, np.bincount(block.codes, response.size * response.weight) - events)
        if 2 * np.count_nonzero(events <= 2) > events.size:
            remedy = (
                "Use quadrature='auto'."
                if design.allows_quadrature
                else "Compare a fit with that term alone, where quadrature applies."
            )
            yield Note(
                "approximation",
                (block.name,),
                f"The clusters of {block.name} hold few events each, where the Laplace approximation is poor: "
                f"its variance and the coefficients may be biased. {remedy}",
            )


def _extras_at_limits(model: Model, rows: Rows) -> Iterator[Note]:
    family, extras = model.family, model.likelihood.extras
    if DISPERSION in extras and family.dispersion is not None and family.dispersion.limit is not None:
        direction, simpler = family.dispersion.limit
        reach = rows.size if family.has_trials else rows.parameters.mean
        excess = np.broadcast_to(reach / rows.dispersion if direction > 0 else rows.dispersion, rows.eta.shape)
        if excess.max() < 10 * _VANISHED:
            yield Note(
                "singularity",
                (family.dispersion.symbol,),
                f"Singular fit: {family.dispersion.symbol} is at its limit, so the data show no extra variance. "
                f"This is a valid optimum, and the same as family={simpler!r}; use that.",
            )
        elif "dispersion" in model.sides and excess.min() < _VANISHED**1.5:
            message = (
                "Singular fit: some rows show no extra variance, so the dispersion formula's estimates run off. "
                "Simplify it."
            )
            yield Note("singularity", ("dispersion",), message)
    elif DISPERSION in extras and model.mean.random:
        response = model.sample.response
        used = model.family_rows
        if np.mean(np.square(response.y - rows.parameters.mean)[used] / family.variance(rows.parameters)[used]) < 1e-4:
            message = (
                "Singular fit: the random effects account for every row, and leave the family no variance of its own. "
                "Remove the term with the most clusters."
            )
            yield Note("singularity", ("phi",), message)
    if ZERO_LOGIT in extras:
        vanished = np.abs(rows.zero_logit) > -np.log(_VANISHED / 10)
        if vanished.all() and rows.zero_logit.max() < 0:
            message = (
                "Singular fit: the share of extra zeros is estimated as 0. This is a valid optimum; remove "
                "zero_inflation."
            )
            yield Note("singularity", ("zero_inflation",), message)
        elif vanished.any():
            message = (
                "Singular fit: the share of extra zeros is 0 or 1 in some rows, so some estimates of the "
                "zero_inflation formula run off. Merge levels in it, or simplify it."
            )
            yield Note("singularity", ("zero_inflation",), message)
    if POWER in extras and not 1.001 < float(rows.power.flat[0]) < 1.999:
        simpler = "gamma" if rows.power.flat[0] > 1.5 else "poisson or nbinom1"
        yield Note("singularity", ("power",), f"Singular fit: Tweedie's power is at its limit. Use {simpler} instead.")
