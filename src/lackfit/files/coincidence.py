"""How well the numbers in some rows summarize the other rows, and how easily data would do so by chance."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

_ROUNDED = 5e-3  # how far a figure shown to three digits can be off
_FINEST = 1e-6
_TAIL = 4  # degrees of freedom, few because counts and costs have long tails
_OF_ALL: dict[str, Callable[[np.ndarray], float]] = {
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "n": len,
    "sd": lambda values: values.std(ddof=1),
    "se": lambda values: values.std(ddof=1) / np.sqrt(len(values)),
    "variance": lambda values: values.var(ddof=1),
}


class Evidence(NamedTuple):
    chance: float  # that rows of data would fit as well; 1 if nothing fits
    dissent: int | None  # a column whose number looks like data and is no summary
    adds_up: bool  # whether some column holds sums


class _Figures(NamedTuple):
    """What each row should state under one reading."""

    expected: np.ndarray
    slack: np.ndarray
    tells: np.ndarray  # The sum of one value, or the mean of equal ones, says nothing.


def weigh(columns: dict[int, np.ndarray], rows: np.ndarray, is_data: np.ndarray, kind: str = "sum") -> Evidence:
    """`kind` is "sum", "mean" or another statistic. Any such row may hold means and rates in some of its columns."""
    tried = {
        at: _Column(values, rows, is_data)
        for at, values in columns.items()
        if np.isfinite(values[rows]).any() and np.isfinite(values[is_data]).any()
    }
    stated = {at: column.chance(column.readings(kind)) for at, column in tried.items()}
    sums = {at: chance for at, chance in stated.items() if kind == "sum" and chance is not None}
    # The rate of a total, such as claims per year of exposure, is a mean weighted by a column that adds up.
    weights = [np.nan_to_num(columns[at]) for at in sums]
    chances = []
    dissent = None
    for at, column in tried.items():
        chance = stated[at]
        if chance is None and column.looks_like_data():
            each_weight = [np.ones(len(is_data)), *weights]
            chance = column.chance(reading for weight in each_weight for reading in column.means(weight))
            if chance is None:
                dissent = at if dissent is None else dissent
            elif sums and not (column.stated % 1 > 0).any():
                chance = 1  # Beside sums, a mean that is a whole number is as likely to be data.
        chances.append(1 if chance is None else chance)
    return Evidence(float(np.prod(chances)), dissent, any(chance < 1 for chance in sums.values()))


class _Column:
    def __init__(self, values: np.ndarray, rows: np.ndarray, is_data: np.ndarray) -> None:
        self.values, self.rows, self.stated = values, rows, values[rows]
        self.counted = is_data & np.isfinite(values)
        self.data = np.sort(values[self.counted])
        self.spread = float(self.data.std(ddof=1)) if len(self.data) > 1 else 0.0
        self.step = _step(self.data)
        self.has_more_digits = _last_place(self.stated) < _last_place(self.data).min()
        self.term_error = self.step / 2 if self.step < 1 else 0  # Values with decimals may be rounded for show.
        self.rounding = np.maximum(_last_place(self.stated) / 2, _ROUNDED * np.abs(self.stated))

    def looks_like_data(self) -> bool:
        return bool(((self.stated >= self.data[0] - self.spread) & (self.stated <= self.data[-1])).any())

    def readings(self, kind: str) -> Iterable[list[_Figures]]:
        if kind in _OF_ALL and self.spread:
            return [[_Figures(np.array(_OF_ALL[kind](self.data)), self.rounding, np.array(True))]]
        return self.sums() if kind == "sum" else []

    def sums(self) -> Iterator[list[_Figures]]:
        for scopes in self._added(self.counted, self.values):
            yield [
                _Figures(total, self.rounding + self.term_error * np.sqrt(count), (count > 1) & (self.stated != 0))
                for count, total in scopes
            ]

    def means(self, weight: np.ndarray) -> Iterator[list[_Figures]]:
        # Any year is within rounding of the mean year, and any 0 or 1 of a share.
        limit = np.where(self.has_more_digits, np.inf, self.spread / 20 + 2 * self.term_error)
        slack = np.minimum(self.rounding + self.term_error, limit)
        centre = self.data.mean()
        apart = self.values - centre
        for scopes in self._added(weight, weight * apart, weight * apart**2):
            moments = [scope[1:] / np.where(scope[0] > 0, scope[0], np.nan) for scope in scopes]
            yield [_Figures(centre + mean, slack, square - mean**2 > 1e-9 * self.spread**2) for mean, square in moments]

    def _added(self, *terms: np.ndarray) -> Iterator[list[np.ndarray]]:
        """The sums of the terms over the blocks above the rows, then over those below; each with the grand sums."""
        running = np.cumsum(np.where(self.counted, terms, 0), axis=1)
        whole = running[:, -1:]
        blocks = np.diff(running[:, self.rows], prepend=0, append=whole)
        yield [blocks[:, :-1], whole]
        yield [blocks[:, 1:], whole]

    def chance(self, readings: Iterable[list[_Figures]]) -> float | None:
        """That of the best reading which explains every row. None if there is none."""
        chances = []
        for scopes in readings:
            explained, misses = np.isnan(self.stated), np.full(len(self.rows), np.inf)
            for figures in scopes:
                miss = np.abs(self.stated - figures.expected)
                agrees = miss <= figures.slack + 1e-9 * np.abs(self.stated)
                explained |= agrees
                misses = np.where(agrees & figures.tells, np.fmin(misses, miss), misses)
            if explained.all():
                chances.append(self._chance_of(misses))
        return min(chances, default=None)

    def _chance_of(self, misses: np.ndarray) -> float:
        """That values drawn like the data fall so near: by a t density, or by how often the data do."""
        count, scale = len(self.data), max(self.spread, self.step / 2)
        telling = np.isfinite(misses)
        stated, has_more_digits = self.stated[telling], self.has_more_digits[telling]
        width = np.maximum(2 * misses[telling], np.where(has_more_digits, _last_place(stated), self.step))
        tail = np.clip(count - 1, 1, _TAIL)
        density = 0.4 / scale * (1 + ((stated - self.data.mean()) / scale) ** 2 / tail) ** (-(tail + 1) / 2)
        smooth = width * density / np.where(has_more_digits, count + 1, 1)
        near = np.searchsorted(self.data, stated + width / 2) - np.searchsorted(self.data, stated - width / 2)
        return float(np.prod(np.minimum(np.maximum(smooth, near / count), 1)))


def _step(values: np.ndarray) -> float:
    """The grid that the values lie on, such as 0.01 for prices and 5 for plant cover."""
    small = values[np.abs(values) < 1e9]  # Larger ones have no digits as fine as that.
    return float(np.gcd.reduce(np.round(small / _FINEST).astype(np.int64))) / (1 / _FINEST) or 1.0


def _last_place(values: np.ndarray) -> np.ndarray:
    """1 for a whole number, 0.1 for one with a single decimal, and so on."""
    place = np.full(len(values), _FINEST)
    for digits in range(5, -1, -1):
        place[np.abs(np.round(values, digits) - values) < _FINEST / 10] = 10.0**-digits
    return place
