import pytest

from lackfit.errors import LackfitError
from lackfit.formula import parse, quote


def test_a_formula_tells_what_it_uses():
    formula = parse(" cbind(s, n - s) ~ log(`dose mg`) + sin(pi * t) + Solar.R +\n (größe | g/h) ")
    assert formula.variables == ("s", "n", "dose mg", "t", "Solar.R", "größe", "g", "h")
    assert (formula.has_random, formula.uses_dot) == (True, False)
    assert parse("y ~ .").uses_dot
    assert parse("pi ~ T + poly(x, 2, raw = T)").variables == ("pi", "T", "x")


def test_one_sided_formulas_may_leave_out_the_tilde():
    assert parse("~ x", one_sided=True).variables == parse("x", one_sided=True).variables == ("x",)
    with pytest.raises(LackfitError, match="nothing before"):
        parse("y ~ x", one_sided=True)


@pytest.mark.parametrize("name", ["x", "a b", "2nd", "a`b", "a\\", "TRUE", ".", "", "a:b", "आयु", "np.pi", ".5", "a\nb"])
def test_any_name_survives_quoting(name):
    assert parse(f"y ~ {quote(name)}").variables == ("y", name)


def test_plain_names_are_not_quoted():
    assert [quote(name) for name in ("Solar.R", "आयु", "a b")] == ["Solar.R", "आयु", "`a b`"]


def test_edits():
    assert parse("y ~ x").plus("I(x^2)") == "y ~ x + I(x^2)"
    assert parse("y~x+(1|h)+(1|g)").with_slope("g", "a b") == "y ~ x + (1 | h) + (1 + `a b` | g)"
    assert parse("y ~ (z || a/b) + x").with_slope("a:b", "x") == "y ~ (z || a) + (z + x || a:b) + x"
    with pytest.raises(LackfitError, match="no grouping factor 'h'"):
        parse("y ~ (1 | g)").with_slope("h", "x")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "is text"),
        ("", "should follow"),
        ("x + z", "needs a response"),
        ("y ~ x ~ z", "not expected"),
        ("y ~ body mass", "backticks"),
        ("y ~ d$x", "backticks"),
        ("y ~ `x", "never closed"),
        ("y ~ log(x", "is missing"),
        ("y ~ x + x^2", r"I\(x\^2\)"),
        ("y ~ x/2", "not a term"),
        ("y ~ x:1", "no variable"),
        ("y ~ x + 1 | g", "needs brackets"),
        ("y ~ x * (1 | g)", "term of its own"),
        ("y ~ x - offset(z)", "term of its own"),
        ("y ~ (offset(z) | g)", "term of its own"),
        ("y ~ (0 | g)", "no effects"),
        ("y ~ (1 | a:b) + (1 | b/a)", "twice"),
        ("y ~ y + x", "also a predictor"),
        ("y ~ log(.)", "only among the fixed"),
        ("y ~ " + "x + " * 30_000 + "x", "limit is 100,000"),
        ("y ~ " + "(" * 5_000 + "x" + ")" * 5_000, "nested more than"),
        ("y ~ I(" + "x * " * 5_000 + "x)", "nested more than"),
        ("y ~ " + " * ".join(f"x{i}" for i in range(40)), "more than 2,000 terms"),
        ("y ~ (" + " + ".join(f"x{i}" for i in range(900)) + ")^1e9", "more than 2,000 terms"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(text, message):
    with pytest.raises(LackfitError, match=message):
        parse(text)
