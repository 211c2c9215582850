"""Jets: a function's value with its first three derivatives, and the special functions that families share."""

import math
from typing import TypeAlias

from lackfit.jit import subroutine

Jet: TypeAlias = tuple[float, float, float, float]
# The derivative of a jet's first three entries in another parameter.
Side: TypeAlias = tuple[float, float, float]
# A log density in its mean's natural scale, with its sides in the log dispersion and in Tweedie's power.
Density: TypeAlias = tuple[Jet, Side, Side]

NO_SIDE = (0.0, 0.0, 0.0)
HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_STIRLING_FROM = 10


@subroutine
def chain(outer: Jet, inner: Jet) -> Jet:
    """The jet of f(g(x)), from f's jet at g(x) and g's at x."""
    _, first, second, third = inner
    return (
        outer[0],
        outer[1] * first,
        outer[2] * first * first + outer[1] * second,
        outer[3] * first * first * first + 3 * outer[2] * first * second + outer[1] * third,
    )


@subroutine
def side_after(side: Side, inner: Jet) -> Side:
    """The side of f(g(x), e), from f's."""
    return side[0], side[1] * inner[1], side[2] * inner[1] * inner[1] + side[1] * inner[2]


@subroutine
def side_before(outer: Jet, inner: Jet, side: Side) -> Side:
    """The side of f(g(x, e)), from g's."""
    _, first, second, _ = inner
    return (
        outer[1] * side[0],
        outer[2] * first * side[0] + outer[1] * side[1],
        outer[3] * first * first * side[0] + outer[2] * (second * side[0] + 2 * first * side[1]) + outer[1] * side[2],
    )


@subroutine
def add(left: Jet, right: Jet, factor: float) -> Jet:
    return (
        left[0] + factor * right[0],
        left[1] + factor * right[1],
        left[2] + factor * right[2],
        left[3] + factor * right[3],
    )


@subroutine
def log1p(x: float) -> float:
    """As accurate as the C library's, at a third of its cost."""
    total = 1 + x
    return math.log(total) - (total - 1 - x) / total


@subroutine
def logistic(t: float) -> tuple[float, float, float, float]:
    """p, 1 − p and their logarithms at a logit of t, each accurate in both tails."""
    small = math.exp(-abs(t))
    large = 1 / (1 + small)
    shift = math.log(1 + small) - (1 + small - 1 - small) * large
    p, q = (large, small * large) if t > 0 else (small * large, large)
    return p, q, min(t, 0.0) - shift, min(-t, 0.0) - shift


@subroutine
def softplus_jet(t: float) -> Jet:
    """log(1 + eᵗ)."""
    p, q, _, log_q = logistic(t)
    return -log_q, p, p * q, p * q * (q - p)


@subroutine
def log_jet(x: float) -> Jet:
    return math.log(x), 1 / x, -1 / (x * x), 2 / (x * x * x)


@subroutine
def exp_jet(t: float) -> Jet:
    value = math.exp(t)
    return value, value, value, value


@subroutine
def log_complement_jet(t: float) -> Jet:
    """log(1 − eᵗ)."""
    odds = 1 / math.expm1(-t)
    return -math.log1p(odds), -odds, -odds * (1 + odds), -odds * (1 + odds) * (1 + 2 * odds)


@subroutine
def _stirling_remainder(x: float) -> Jet:
    """log Γ(x) less (x − ½) log x − x + ½ log 2π, for x of at least 10."""
    r = 1 / x
    s = r * r
    return (
        r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))),
        -s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132)))),
        r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * 5 / 66)))),
        -s * s * (1 / 2 - s * (1 / 6 - s * (1 / 6 - s * (3 / 10 - s * 5 / 6)))),
    )


@subroutine
def log_gamma_jet(x: float) -> Jet:
    """log Γ and the first three polygamma functions."""
    product, first, second, third = 1.0, 0.0, 0.0, 0.0
    for _ in range(_STIRLING_FROM):
        if x >= _STIRLING_FROM:
            break
        r = 1 / x
        product, first, second, third = product * x, first - r, second + r * r, third - 2 * r * r * r
        x += 1
    log, r = math.log(x), 1 / x
    leading = (
        (x - 0.5) * log - x + HALF_LOG_TWO_PI - math.log(product),
        log - 0.5 * r + first,
        r + 0.5 * r * r + second,
        -r * r * (1 + r) + third,
    )
    return add(leading, _stirling_remainder(x), 1.0)


@subroutine
def log_rising_jet(x: float, count: float) -> Jet:
    """log Γ(x + count) − log Γ(x) − count log x, as a jet in log x. It stays accurate as x goes to infinity."""
    log_scale, product, first, second, third = 0.0, 1.0, 0.0, 0.0, 0.0
    for j in range(1, int(min(count, _STIRLING_FROM))):
        if product > 1e100:
            log_scale, product = log_scale + math.log(product), 1.0
        share = j / (x + j)
        spread = share * (1 - share)
        product, first, second, third = (
            product * (1 + j / x),
            first - share,
            second + spread,
            third - spread * (1 - 2 * share),
        )
    direct = (log_scale + math.log(product), first, second, third)
    if count <= _STIRLING_FROM:
        return direct
    a, b, k = x + _STIRLING_FROM, x + count, count - _STIRLING_FROM
    growth = log1p(k / a)
    inverse_a, inverse_b = 1 / a, 1 / b
    gap = k * inverse_a * inverse_b
    remainder = add(_stirling_remainder(b), _stirling_remainder(a), -1.0)
    in_x = (
        (a - 0.5) * growth + k * log1p(count / x) - k,
        growth + 0.5 * gap,
        -gap * (1 + 0.5 * (inverse_a + inverse_b)),
        gap * (inverse_a + inverse_b + inverse_a * inverse_a + inverse_a * inverse_b + inverse_b * inverse_b),
    )
    rest = chain(add(in_x, remainder, 1.0), (x, x, x, x))
    return add(direct, (rest[0], rest[1] - k, rest[2], rest[3]), 1.0)
