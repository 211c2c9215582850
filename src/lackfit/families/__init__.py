"""Response distributions and links."""

from lackfit.errors import unknown
from lackfit.families.beta import BETA, BETABINOMIAL
from lackfit.families.binomial import BINOMIAL, QUASIBINOMIAL
from lackfit.families.family import Family
from lackfit.families.gamma import GAMMA
from lackfit.families.gaussian import GAUSSIAN
from lackfit.families.inverse_gaussian import INVERSE_GAUSSIAN
from lackfit.families.negative_binomial import NBINOM1, NBINOM2, TRUNCATED_NBINOM2
from lackfit.families.poisson import POISSON, QUASIPOISSON, TRUNCATED_POISSON
from lackfit.families.tweedie import TWEEDIE

FAMILIES = {
    family.name: family
    for family in (
        GAUSSIAN,
        BINOMIAL,
        POISSON,
        GAMMA,
        INVERSE_GAUSSIAN,
        NBINOM2,
        NBINOM1,
        BETABINOMIAL,
        BETA,
        TWEEDIE,
        TRUNCATED_POISSON,
        TRUNCATED_NBINOM2,
        QUASIPOISSON,
        QUASIBINOMIAL,
    )
}
_ALIASES = {"negbin": "nbinom2", "bernoulli": "binomial", "inverse.gaussian": "inverse_gaussian", "beta_family": "beta"}


def get_family(name: str) -> Family:
    key = str(name).strip().lower()
    key = _ALIASES.get(key, key)
    if key not in FAMILIES:
        raise unknown("family", name, FAMILIES)
    return FAMILIES[key]
