"""What the settings of a scikit-learn or glum estimator say of its model."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lackfit.adapters.statement import CONSTRAINED, PENALIZED, POWER_LINKS, tweedie_family, unsupported
from lackfit.families.kernels import DISPERSION, POWER

_NEGLIGIBLE_PENALTY = 1e-6
_GLUM_POWERS = {
    "NormalDistribution": 0,
    "PoissonDistribution": 1,
    "GammaDistribution": 2,
    "InverseGaussianDistribution": 3,
}
_GLUM_LINKS = {"IdentityLink": "identity", "LogLink": "log", "LogitLink": "logit", "CloglogLink": "cloglog"}


class Kind(NamedTuple):
    family: str | None = None
    link: str | None = None
    held: Mapping[int, float] = {}
    no_refit: str | None = "which is known only by its predictions"


class Library(NamedTuple):
    article: str
    kind: Callable[[Any, str], Kind]
    tighter: str = ""  # settings that take it all the way to the optimum
    has_offset: bool = False


def library_of(model: Any) -> Library:
    return {
        "sklearn": Library("a scikit-learn", _scikit_learn_kind, "solver='newton-cholesky' and tol=1e-8"),
        "glum": Library("a glum", _glum_kind, "gradient_tol=1e-8", has_offset=True),
    }.get(type(model).__module__.partition(".")[0], Library("a", lambda *_: Kind()))


def last_step(model: Any) -> tuple[Any, list[Any]]:
    """The estimator at the end of any pipelines, and the transforms before it."""
    steps = []
    while hasattr(model, "steps"):
        *before, model = (step for _, step in model.steps)
        steps += [step for step in before if hasattr(step, "transform")]
    return model, steps


def columns_read(model: Any, names: list[str]) -> list[str]:
    """A pipeline that opens by choosing columns may be given others too, the response among them."""
    last, steps = last_step(model)
    if not steps and hasattr(last, "best_estimator_"):
        return columns_read(last.best_estimator_, names)
    if not (steps and hasattr(steps[0], "transformers_")):
        return names
    fitted = np.array(getattr(steps[0], "feature_names_in_", names))
    positions = pd.Series(np.arange(fitted.size), fitted)
    read: set[str] = set()
    for _, transformer, chosen in steps[0].transformers_:
        if transformer != "drop":
            ends = [chosen.start, chosen.stop] if isinstance(chosen, slice) else np.ravel(chosen)
            by_name = any(isinstance(end, str) for end in ends)
            read.update(np.ravel(fitted[(positions.loc if by_name else positions.iloc)[chosen]]))
    return [name for name in names if name in read]


def _scikit_learn_kind(model: Any, about: str) -> Kind:
    if hasattr(model, "best_estimator_"):
        best = _scikit_learn_kind(last_step(model.best_estimator_)[0], about)
        return best._replace(no_refit="whose search a refit would not reproduce")
    name = type(model).__name__
    if name == "LogisticRegression":
        # From scikit-learn 1.10 the penalty is alpha, unless C is given as a number.
        penalty = 1 / model.C if isinstance(getattr(model, "C", None), Real) else model.alpha
        reason = None if penalty <= _NEGLIGIBLE_PENALTY or getattr(model, "penalty", "") is None else PENALIZED
        reweighted = "whose class weights move its probabilities away from the data"
        return Kind("binomial", "logit", no_refit=reason if model.class_weight is None else reweighted)
    if name == "LinearRegression":
        return Kind("gaussian", "identity", no_refit="whose signs are constrained" if model.positive else None)
    if name not in ("PoissonRegressor", "GammaRegressor", "TweedieRegressor"):
        return Kind()
    power = {"PoissonRegressor": 1, "GammaRegressor": 2}.get(name) or model.power
    link = getattr(model, "link", "log")
    link = ("log" if power > 0 else "identity") if link == "auto" else link
    return _tweedie_kind(power, about)._replace(link=link, no_refit=PENALIZED if model.alpha else None)


def _tweedie_kind(power: float, about: str) -> Kind:
    family = tweedie_family(power, about)
    return Kind(family, held={POWER: float(power)} if family == "tweedie" else {})


def _glum_kind(model: Any, about: str) -> Kind:
    theirs, link = model.family_instance, model.link_instance
    name = type(theirs).__name__
    if name == "NegativeBinomialDistribution":
        # glum's variance is μ + θ μ², so its θ is the inverse of ours.
        kind = Kind("nbinom2", held={DISPERSION: 1 / theirs.theta})
    elif name == "BinomialDistribution":
        kind = Kind("binomial")
    elif hasattr(theirs, "power") or name in _GLUM_POWERS:
        kind = _tweedie_kind(getattr(theirs, "power", _GLUM_POWERS.get(name, 0)), about)
    else:
        raise unsupported(f"{about} with the {name} family")
    ours = POWER_LINKS.get(1 - link.power) if hasattr(link, "power") else _GLUM_LINKS.get(type(link).__name__)
    limits = ("lower_bounds", "upper_bounds", "A_ineq", "monotonic_constraints")
    no_refit = None if ours else "whose link lackfit lacks"
    if model.alpha_search or np.any(getattr(model, "alpha", None)):
        no_refit = PENALIZED
    elif any(getattr(model, limit, None) is not None for limit in limits):
        no_refit = CONSTRAINED
    return kind._replace(link=ours, no_refit=no_refit)
