"""What an analyst must know before trusting a fit's estimates, each with its remedy."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from lackfit.arrays import Booleans
from lackfit.engine.estimate import Estimate
from lackfit.errors import listed
from lackfit.families.kernels import DISPERSION, POWER, ZERO_LOGIT
from lackfit.families.rows import Rows
from lackfit.model.confounding import confounded_terms
from lackfit.model.directions import Runaway
from lackfit.model.separation import Separation
from lackfit.model.side_limits import CERTAIN_LOGIT, VANISHED, excess_variance, squared_gaps
from lackfit.model.specification import SIDES, Model
from lackfit.text import counted


class Note(NamedTuple):
    topic: Literal["convergence", "separation", "aliased", "singularity", "approximation"]
    terms: tuple[str, ...]
    message: str


def faults_of(
    model: Model, estimate: Estimate, rows: Rows, separation: Separation | None, runaways: dict[str, Runaway]
) -> Iterator[Note]:
    """What makes some estimates unusable."""
    if separation is not None:
        yield _separation(model, separation)
    if not estimate.converged or _is_unbounded(model, rows, runaways.get("dispersion")):
        yield _convergence(model, separation is not None)
    yield from _aliased(model)


def remarks_on(model: Model, estimate: Estimate, rows: Rows, runaways: dict[str, Runaway]) -> Iterator[Note]:
    """Singularity, and a poor approximation."""
    if model.mean.random:
        yield from (_singular((name,), fault, remedy) for name, fault, remedy in confounded_terms(model))
        yield from _singular_terms(model, estimate)
        yield from _approximation(model, estimate)
    whole = list(_family_at_limits(model, rows))
    yield from whole
    for name, runaway in runaways.items():
        if not any(name in note.terms for note in whole):
            yield _side_at_limits(model, name, runaway)


def _separation(model: Model, separation: Separation) -> Note:
    if separation.cause == "clusters":
        message = (
            f"Separation: the random effects predict the outcome perfectly in every cluster of {separation.group}, so "
            "their variance has no finite estimate, and the coefficients grow with it. Drop a random slope; or, if "
            "no cluster holds both outcomes, fit one row a cluster without the random term."
        )
        return Note("separation", (separation.group,), message)
    columns = [(term.label, name) for term in model.mean.terms for name in term.names]
    # The terms that are needed for it come first. One whose sign is open may only be carried along.
    order = np.argsort(np.isnan(separation.limits), kind="stable")
    affected = [columns[position] for position in order if separation.limits[position] != 0]
    terms = tuple(dict.fromkeys(label for label, _ in affected if label != "Intercept")) or ("Intercept",)
    where = _rows(model, separation.rows)
    result = f"so there is no finite estimate for {listed(name for _, name in affected)}"
    outcome = "the outcome" if model.family.has_trials else f"a response of {int(model.family.truncated)}"
    effect = f"predicts {outcome} perfectly"
    if model.family.support == "real":
        effect = f"takes the mean to the end of the {model.likelihood.link.name} link's range"
    if separation.is_whole(model.sample.response) and _is_constant(model):
        message = f"Separation: {model.sample.response.label} has one outcome in every row, {result}. Check the column."
        return Note("separation", terms, message)
    messages = {
        "perfect": f"Separation: {listed(terms)} {effect} in {where}, {result}. Merge or drop the "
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


def _is_unbounded(model: Model, rows: Rows, dispersion: Runaway | None) -> bool:
    """A density whose variance goes to 0 grows for ever, unless random effects take that variance over."""
    if "dispersion" not in model.sides or model.family.discrete:
        return False
    if dispersion is None:  # Only rounding stops a few rows' variance so far below their mean and the others'.
        variance, active = model.family.variance(rows.parameters), model.family_rows
        rounding = np.minimum(1e-14 * rows.parameters.mean**2, 1e-12 * np.max(variance * active))
        return 0 < int(np.count_nonzero(active & (variance < rounding))) <= model.design.parameter_count
    if model.mean.random:
        return False
    has_density = (model.sample.response.y != 0) | (not model.family.has_zeros)
    return bool(dispersion.sides[has_density].any())


def _convergence(model: Model, is_separated: bool) -> Note:
    likelihood = model.likelihood
    if is_separated:
        remedy = "Mend the separation first."
    elif likelihood.is_bounded:
        remedy = (
            f"The best fit may lie at the edge of the {likelihood.link.name} link's range; try "
            f"link={likelihood.family.scale!r}."
        )
    elif "dispersion" in model.sides and not model.family.discrete:
        remedy = (
            "Rows that the mean fits exactly, such as a level with one value, cannot have a dispersion of their own; "
            "merge levels in the dispersion formula, or simplify the model."
        )
    else:
        part = "a random slope or a term" if model.mean.random else "a term"
        remedy = f"The data may not support this many parameters; remove {part}, or look for an outlier."
    return Note(
        "convergence", (), f"The fit did not converge, so its estimates and standard errors are not usable. {remedy}"
    )


def _aliased(model: Model) -> Iterator[Note]:
    parts = [("", model.mean, model.design.basis)]
    parts += [
        (f" of the {name} formula", side, model.design.side_bases[SIDES[name]]) for name, side in model.sides.items()
    ]
    for where, columns, basis in parts:
        if basis.width < basis.aliased.size:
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
        if not np.count_nonzero(estimate.vanished[span]):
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
        yield _singular((name,), fault, f"This is a valid optimum. {remedy}")


def _approximation(model: Model, estimate: Estimate) -> Iterator[Note]:
    if estimate.unsettled:
        yield Note(
            "approximation",
            (),
            f"At {estimate.nodes} quadrature nodes an estimate still moved by {estimate.unsettled:.2f} standard "
            "errors. The random effects are very large; treat the last digits with care, or set quadrature= higher.",
        )
    design = model.design
    was_compared = design.allows_quadrature and model.arguments.quadrature == "auto"
    if estimate.nodes > 1 or was_compared or not model.family.discrete:
        return
    response = model.sample.response
    for block, span in zip(design.blocks, design.slots, strict=True):
        # Laplace errs where a cluster's effect is large and few events pin it down.
        if design.effect_size(estimate.x, span) <= (0.5 if model.family.has_trials else 1):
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


def _family_at_limits(model: Model, rows: Rows) -> Iterator[Note]:
    family, extras, response = model.family, model.likelihood.extras, model.sample.response
    if DISPERSION in extras and family.dispersion is not None:
        symbol = family.dispersion.symbol
        terms = (symbol, "dispersion") if "dispersion" in model.sides else (symbol,)
        if family.dispersion.limit is None:
            if model.mean.random and squared_gaps(rows, response)[model.family_rows].mean() < VANISHED:
                fault = "the random effects account for every row, and leave the family no variance of its own"
                yield _singular(terms, fault, "Remove the term with the most clusters.")
        elif excess_variance(rows).max() < VANISHED:
            remedy = f"This is a valid optimum, and the same as family={family.dispersion.limit[1]!r}; use that."
            yield _singular(terms, f"{symbol} is at its limit, so the data show no extra variance", remedy)
        elif family.has_trials and not np.any(response.weigh(response.y * (response.size - response.y))):
            fault = f"every row has only successes or only failures, so {symbol} runs to 0"
            yield _singular(terms, fault, "Fit each row as one trial, with family='binomial'.")
    if ZERO_LOGIT in extras and rows.zero_logit.max() < -CERTAIN_LOGIT:
        fault = "the share of extra zeros is estimated as 0"
        yield _singular(("zero_inflation",), fault, "This is a valid optimum; remove zero_inflation.")
    if POWER in extras and not 1.001 < float(rows.power.flat[0]) < 1.999:
        simpler = "gamma" if rows.power.flat[0] > 1.5 else "poisson or nbinom1"
        yield _singular(("power",), "Tweedie's power is at its limit", f"Use {simpler} instead.")


def _side_at_limits(model: Model, name: str, runaway: Runaway) -> Note:
    lost = [column for column, limit in zip(model.sides[name].names, runaway.limits, strict=True) if limit != 0]
    if not runaway.sides.any():
        cause = f"some rows say nothing about {name.replace('_', ' ')}"
    elif name == "zero_inflation":
        cause = f"the share of extra zeros is 0 or 1 in {_rows(model, runaway.sides != 0)}"
    else:
        cause = f"the dispersion is at a limit in {_rows(model, runaway.sides != 0)}"
    fault = f"{cause}, so the {name} formula has no finite estimate for {listed(lost)}"
    return _singular((name,), fault, "Merge levels in it, or simplify it.")


def _singular(terms: tuple[str, ...], fault: str, remedy: str) -> Note:
    return Note("singularity", terms, f"Singular fit: {fault}. {remedy}")


def _rows(model: Model, rows: Booleans) -> str:
    return f"{counted(rows.sum(), 'row')} (the first is {model.sample.name_row(int(rows.argmax()))})"
