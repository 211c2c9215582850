"""Posterior predictive draws out of ArviZ and xarray objects, which are known by their attributes alone."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lackfit.arrays import Floats
from lackfit.errors import LackfitError, listed, unknown
from lackfit.frames import Factor

_DRAW_DIMENSIONS = ("chain", "draw", "sample", "__sample__")


class Posterior(NamedTuple):
    observed: Any
    simulated: Floats  # rows × draws
    coordinates: pd.DataFrame
    recorded: np.ndarray | None  # the object's own observed values, in the order of the draws

    def check_order(self, observed: Floats | Factor) -> None:
        """A table that was sorted since the sampling would pair each value with another row's draws."""
        if self.recorded is None or isinstance(observed, Factor) or self.recorded.dtype.kind not in "fiub":
            return
        recorded = self.recorded.astype(float)
        is_same = partial(np.array_equal, equal_nan=True)
        if is_same(np.sort(recorded), np.sort(observed)) and not is_same(recorded, observed):
            raise LackfitError(
                "The observed values are those of the ArviZ object in another order. Put the rows in the order that "
                "the model was given; or, if the draws are for other rows, pass its posterior_predictive group alone."
            )


def is_labelled(given: Any) -> bool:
    return type(given).__module__.startswith(("arviz", "xarray"))


def read_posterior(observed: Any, source: Any, variable: str | None) -> Posterior:
    """Without `observed`, the source's own observed data are used."""
    draws = source
    if hasattr(source, "groups"):
        if not hasattr(source, "posterior_predictive"):
            raise LackfitError(
                "The ArviZ object has no posterior_predictive group. Draw one, as with "
                "pm.sample_posterior_predictive, or Bambi's predict(kind='response')."
            )
        draws = source.posterior_predictive
    known = getattr(source, "observed_data", None)
    if hasattr(draws, "data_vars"):
        draws = draws[_chosen(draws, known, variable)]
    sampled = [name for name in draws.dims if name in _DRAW_DIMENSIONS]
    across = [name for name in draws.dims if name not in _DRAW_DIMENSIONS]
    if not (sampled and across):
        raise LackfitError(f"The draws have the dimensions {listed(draws.dims)}. They need chain, draw and the rows.")
    if observed is None:
        if known is None:
            raise LackfitError("The ArviZ object has no observed_data group. Pass the observed values first.")
        observed = known[draws.name if draws.name in known.data_vars else _chosen(known, None, None)]
    template = draws.isel(dict.fromkeys(sampled, 0), drop=True)
    coordinates = template.to_dataframe("values").drop(columns="values")
    coordinates = coordinates.assign(**{str(name): coordinates.index.get_level_values(name) for name in across})
    if is_labelled(observed):
        if set(observed.dims) == set(across):
            observed = observed.transpose(*across)
            if any(
                name in observed.indexes
                and name in draws.indexes
                and not observed.indexes[name].equals(draws.indexes[name])
                for name in across
            ):
                raise LackfitError(
                    "The observed values and the draws have different coordinates. Align them with .sel."
                )
        observed = pd.Series(observed.to_numpy().ravel(), name=observed.name)
        observed = observed.set_axis(coordinates.index) if len(observed) == len(coordinates) else observed
    elif np.shape(observed) == template.shape and len(across) > 1:
        observed = np.ravel(observed)
    simulated = draws.transpose(*across, *sampled).to_numpy().reshape(len(coordinates), -1)
    own = None if known is None else known.get(draws.name)
    recorded = own.transpose(*across).to_numpy().ravel() if own is not None and set(own.dims) == set(across) else None
    return Posterior(observed, simulated, coordinates, recorded)


def _chosen(group: Any, observed: Any, variable: str | None) -> str:
    names = list(group.data_vars)
    if variable is not None:
        if variable not in names:
            raise unknown("variable", variable, names)
        return variable
    names = [name for name in names if observed is not None and name in observed.data_vars] or names
    if len(names) != 1:
        raise LackfitError(
            f"The object holds {listed(names) or 'no variable'}. Give the observed values and variable=."
        )
    return str(names[0])
