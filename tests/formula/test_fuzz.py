"""Any text gives a model or a LackfitError."""

import random

import numpy as np
import pytest

from lackfit.errors import LackfitError
from lackfit.formula import build, parse
from lackfit.formula.functions import _FUNCTIONS
from lackfit.frames import as_frame

FRAME = as_frame(
    {
        "y": [0, 1, 2, 0, 3, 1, 2, 5],
        "x": [1.5, 2, None, 4, 5, 7, 0.5, 3],
        "z": [-1, 0, 1, 2, -2, 3, 1, 1],
        "a": ["p", "q", "p", "q", None, "r", "r", "p"],
        "flag": [True, False] * 4,
        "no value": [None] * 8,
    }
)
ATOMS = [*"xxxzzzaa0123.", "flag", "`no value`", '"p"', "TRUE", "pi", "1e999", "c(2, 3)", 'c("p", 1)', "poly(z, 2)"]
OPERATORS = [*"+++-**::/^|&<", "||", "==", "!=", "%in%", "%%", "**"]
KEYWORDS = ["df", "degree", "knots", "raw", "ref", "levels", "center", "base", "sep", "Boundary.knots", "call"]
KEYWORDS += ["labels", "right", "by", "length.out"]
FUNCTIONS = [*_FUNCTIONS, "cbind", "np.log"]


def expression(draw, depth):
    shape = draw.random()
    if depth == 0 or shape < 0.2:
        return draw.choice(ATOMS)
    if shape < 0.55:
        arguments = [expression(draw, depth - 1) for _ in range(draw.choice([1, 1, 1, 2, 2, 3]))]
        if draw.random() < 0.25:
            arguments.append(f"{draw.choice(KEYWORDS)} = {draw.choice(ATOMS)}")
        return f"{draw.choice(FUNCTIONS)}({', '.join(arguments)})"
    if shape < 0.6:
        return draw.choice("-+!") + expression(draw, depth - 1)
    pair = f"{expression(draw, depth - 1)} {draw.choice(OPERATORS)} {expression(draw, depth - 1)}"
    return draw.choice(["{}", "({})", "I({})"]).format(pair)


def formula_text(draw):
    text = f"{expression(draw, 2) if draw.random() < 0.2 else 'y'} ~ {expression(draw, draw.randint(1, 3))}"
    if draw.random() < 0.15:
        at = draw.randrange(len(text))
        text = text[:at] + draw.choice("()`'\"~,=\\%$ é\0\n") + text[at + draw.randint(0, 2) :]
    return text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_any_text_gives_a_model_or_an_error(seed):
    draw, models = random.Random(seed), 0
    for _ in range(2_000):
        text = formula_text(draw)
        try:
            built = build(parse(text), FRAME)
        except LackfitError:
            continue
        models += 1
        again = built.recipe.apply(FRAME.iloc[built.rows])
        assert parse(built.text).uses_dot is False
        for first, second in zip(built.mean.terms, again.mean.terms, strict=True):
            columns = first.dense(len(built.rows))
            assert columns.shape == (len(first.names), len(built.rows)), text
            assert np.isfinite(columns).all(), text
            assert np.allclose(columns, second.dense(len(built.rows))), text
    assert models > 200
