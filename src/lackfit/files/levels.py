"""The levels of a column of text, and spellings that may or may not be the same level."""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import pandas as pd

from lackfit.errors import LackfitError
from lackfit.files.gaps import flag
from lackfit.files.grid import Column
from lackfit.files.header import folded
from lackfit.files.request import Request

_PADDED_INTEGER = re.compile(r"0*(\d+?)(?:\.0+)?")
_INVISIBLE = str.maketrans({"\xa0": " ", "\u200b": None, "\ufeff": None})


def categorical(column: Column, spellings: list[str], codes: np.ndarray, request: Request) -> pd.Categorical:
    """Levels in code-point order, from the distinct `spellings` and each row's position in them (-1 for a gap)."""
    seen = [text if text.isascii() else unicodedata.normalize("NFC", text).translate(_INVISIBLE) for text in spellings]
    alike = defaultdict(list)
    for at, text in enumerate(seen):
        alike[_key(text)].append(at)
    for group in alike.values():
        if len(group) > 1 and len(forms := {seen[at] for at in group}) > 1:
            if column.name in request.keep or forms <= request.keep:
                continue
            if len(chosen := forms & request.keep) != 1:
                other = next(at for at in group if seen[at] != seen[group[0]])
                raise _clash(column, spellings[other], seen[other], seen[group[0]])
            for at in group:
                seen[at] = min(chosen)
    levels = sorted(set(seen))
    position = {level: at for at, level in enumerate(levels)}
    recode = np.array([*(position[text] for text in seen), -1], dtype=np.int32)
    return pd.Categorical.from_codes(recode[codes], categories=levels)


def _key(text: str) -> str:
    number = _PADDED_INTEGER.fullmatch(text)
    return number[1] if number else folded(text)


def _clash(column: Column, spelling: str, level: str, first: str) -> LackfitError:
    return LackfitError(
        f"{column.where(spelling)}, but {first!r} above it. Give {flag('keep', first)} or {flag('keep', level)} to "
        f"use that spelling for both, or {flag('keep', column.name)} if they are different levels."
    )
