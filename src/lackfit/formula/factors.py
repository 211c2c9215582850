"""Operations on factors that formulas need."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lackfit.arrays import Floats
from lackfit.errors import LackfitError
from lackfit.frames import Factor, compact, level_label, row_name

_NUMBER = re.compile(r"\s*[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\s*")


def boolean(truth: Any, *sources: Any) -> Factor | bool:
    """A (False, True) factor, missing wherever one of the sources is NaN."""
    if np.ndim(truth) == 0:
        return bool(truth)
    codes = truth.astype(np.int32)
    for source in sources:
        codes[np.isnan(source)] = -1
    return Factor(codes, (False, True))


def level_numbers(factor: Factor) -> Floats:
    """The number that each level spells, or NaN."""
    return np.array([float(label) if _NUMBER.fullmatch(label) else np.nan for label in factor.labels])


def cross(factors: Sequence[Factor], separator: str, *, first_fastest: bool = False) -> Factor:
    """The combinations of levels that occur."""
    result = factors[0]
    for factor in factors[1:]:
        slow, fast = (factor, result) if first_fastest else (result, factor)
        width = max(len(fast.levels), 1)
        cells = np.where((slow.codes < 0) | (fast.codes < 0), -1, slow.codes.astype(np.int64) * width + fast.codes)
        codes, used = compact(cells, len(slow.levels) * width)
        first, second = (used % width, used // width) if first_fastest else (used // width, used % width)
        left, right = result.labels, factor.labels
        levels = tuple(left[i] + separator + right[j] for i, j in zip(first.tolist(), second.tolist(), strict=True))
        if len(set(levels)) < len(levels):
            repeated = pd.Series(levels).mode()[0]
            raise LackfitError(
                f"Two combinations of levels are both labelled {repeated!r}. Rename the levels with {separator!r}."
            )
        result = Factor(codes, levels)
    return result


def refuse_misread_numbers(factor: Factor, name: str, index: pd.Index) -> None:
    """Text that was surely meant as numbers must not become a factor with a level for each number."""
    if not factor.is_text:
        return
    numbers = level_numbers(factor)
    is_word = np.isnan(numbers)
    words, distinct = int(is_word.sum()), int((~is_word).sum())
    if not distinct:
        return
    remedy = f"or write factor({name}) if its values are levels"
    if not words:
        if distinct >= 10 and (numbers != np.round(numbers)).any():
            raise LackfitError(f"Column {name} holds numbers as text. Write as.numeric({name}), {remedy}.")
        return
    stray = np.flatnonzero(factor.spread(is_word) == 1)
    present = int((factor.codes >= 0).sum())
    if len(stray) <= max(0.1 * present, present >= 5) or distinct >= max(10, 3 * words):
        word = level_label(factor.levels[factor.codes[stray[0]]])
        raise LackfitError(
            f"Column {name} holds numbers, but {row_name(index, stray[0])} has {word!r}. "
            f"Correct it or mark it as missing, {remedy}."
        )
