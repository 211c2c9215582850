import pytest

from lackfit.formula import parse
from lackfit.remedies.terms import replacing, uncorrelated, variable_text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y ~ x", "y ~ ns(x, 3)"),
        ("y ~ z + log(x) + I(x^2) - 1 + (x | g)", "y ~ z + ns(x, 3) - 1 + (x | g)"),
        ("y ~ xx + offset(x)", "y ~ xx + offset(x) + ns(x, 3)"),
    ],
)
def test_replacing(before, after):
    assert replacing(parse(before), "x", "ns(x, 3)") == after


def test_variables_keep_their_spelling():
    formula = parse("y ~ factor(a) + poly(`b c`, 2) + log(d)")
    assert [variable_text(formula, name) for name in ("a", "b c", "d")] == ["factor(a)", "`b c`", "log(d)"]


def test_uncorrelated():
    assert uncorrelated(parse("y~x+(x|a/b)+(1|c)")) == "y ~ x + (x || a/b) + (1 | c)"
