"""The coefficients of `zero_inflation` and `dispersion` formulas that have no finite estimate."""

import numpy as np

from lackfit.arrays import Booleans, Floats
from lackfit.families.family import Family
from lackfit.families.rows import Rows
from lackfit.model.directions import Directions, Runaway
from lackfit.model.response import Response
from lackfit.model.separation import Separation, in_log_series, silent_rows
from lackfit.model.specification import SIDES, Model

VANISHED = 1e-4  # one variance over another
CERTAIN_LOGIT = 11.5


def side_runaways(model: Model, x: Floats, rows: Rows, separation: Separation | None) -> dict[str, Runaway]:
    """For the formulas that have any such coefficient."""
    response, found = model.sample.response, {}
    is_perfect = separation is not None and separation.cause == "perfect"
    certain = separation.rows if separation and is_perfect else np.zeros(response.y.size, bool)
    for name in model.sides:
        directions = Directions(model.design, x, SIDES[name])
        if not directions.basis.width:
            continue
        idle, suspects = (_for_dispersion if name == "dispersion" else _for_extra_zeros)(rows, response, certain)
        informative = response.active & ~idle
        sides = directions.escaping(informative, suspects)
        if (idle.any() or sides.any()) and (runaway := directions.runaway(informative, sides)).limits.any():
            found[name] = runaway
    return found


def _for_extra_zeros(rows: Rows, response: Response, certain: Booleans) -> tuple[Booleans, Floats]:
    """The rows that say nothing of it, and the side of those near a limit. `certain` rows have a separated mean."""
    is_zero, is_hurdle = response.y == 0, rows.likelihood.is_hurdle
    always, never = is_zero & (rows.zero_logit > CERTAIN_LOGIT), rows.zero_logit < -CERTAIN_LOGIT
    return certain & is_zero, 1.0 * always - (never & ~(is_zero & is_hurdle))


def _for_dispersion(rows: Rows, response: Response, certain: Booleans) -> tuple[Booleans, Floats]:
    family, idle = rows.family, certain | silent_rows(rows, response)
    if family.has_trials:
        idle |= response.size == 1
    if family.discrete:
        excess = excess_variance(rows)
        is_end = (response.y == family.truncated) | ((response.y == response.size) & family.has_trials)
        narrow, wide = excess < VANISHED, is_end & (excess > 1 / VANISHED)
        narrow, wide = narrow & np.logical_not(in_log_series(rows)), wide | in_log_series(rows)
    else:
        narrow = squared_gaps(rows, response) < VANISHED
        wide = (response.y == 0) & (rows.zero_probability > 1 - VANISHED) if family.has_zeros else np.False_
    return idle, _narrowing(family) * np.where(wide, -1.0, narrow)


def _narrowing(family: Family) -> int:
    """Which way the family's dispersion parameter goes to lessen the variance."""
    assert family.dispersion is not None
    return family.dispersion.limit[0] if family.dispersion.limit else -1 if family.dispersion.is_scale else 1


def excess_variance(rows: Rows) -> Floats:
    """About the variance that a count family adds to the Poisson or binomial, as a share of that."""
    family = rows.family
    reach = rows.size if family.has_trials else rows.parameters.mean
    return np.broadcast_to(reach / rows.dispersion if _narrowing(family) > 0 else rows.dispersion, rows.eta.shape)


@np.errstate(all="ignore")
def squared_gaps(rows: Rows, response: Response) -> Floats:
    """In the family's own variances. They vanish where random effects have taken over all of that."""
    return np.square(response.y - rows.parameters.mean) / rows.family.variance(rows.parameters)
