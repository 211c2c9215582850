"""The distribution that a model gives each row under each target."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from lackfit.arrays import Floats
from lackfit.errors import LackfitError, require_one_of
from lackfit.families.rows import Tails
from lackfit.threads import each, slices

TARGETS = ("conditional", "marginal", "sampled")
_STREAMS = ("effects", "jitter", "ranks", "responses", "replicates")


class Distribution(Protocol):
    """What residuals, checks and plots may ask of any model, a value a row."""

    @property
    def mean(self) -> Floats: ...
    @property
    def variance(self) -> Floats: ...
    @property
    def zero_probability(self) -> Floats: ...
    def tails(self, y: Floats) -> Tails: ...
    def draw(self, rng: np.random.Generator) -> Floats: ...
    def take(self, rows: slice | Floats) -> "Distribution": ...


def check_target(target: str) -> None:
    require_one_of("target", target, TARGETS)


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise LackfitError(f"The seed must be a whole number of at least 0, not {seed!r}.")


def generator(seed: int, stream: str, *piece: int) -> np.random.Generator:
    """Random numbers for one purpose and one piece of work, so that no result depends on who drew before."""
    check_seed(seed)
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=(_STREAMS.index(stream), *piece)))


def by_parts(work: Callable[[slice], Floats], rows: int, size: int = 16_384) -> Floats:
    """Values with a column a row, worked out on the pool in parts that stay in the processor's cache."""
    return np.concatenate(list(each(work, slices(rows, size))), axis=-1)


def log_sum(terms: Floats) -> Floats:
    """The logarithm of a sum along the first axis, from the terms' logarithms. SciPy's and NumPy's are far slower."""
    largest = np.maximum(terms.max(axis=0), np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.exp(terms - largest).sum(axis=0))
