import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lackfit.errors import LackfitError
from lackfit.formula import build, parse
from lackfit.frames import Factor, as_frame

DATA = pd.DataFrame(
    {
        "y": [0, 1, 2, 0, 3, 1],
        "n": [0, 2, 4, 5, 3, 2],
        "x": [1.0, 2.0, 3.0, 4.0, 5.0, 7.0],
        "k": [10, 2, 2, 10, 1, 1],
        "a": list("ABABAB"),
        "b": list("uuvvuv"),
    },
    index=[11, 12, 13, 14, 15, 15],
)


def built(text, data=DATA, **options):
    return build(parse(text), as_frame(data), **options)


def names(columns):
    return [name for term in columns.terms for name in term.names]


def test_names():
    data = DATA.assign(**{"x 2": DATA.x**2, "flag": DATA.x > 2})
    assert names(built("y ~ 0 + a + C(k) + `x 2` + np.log(`x 2`) + I(x**2) + poly(x,2) + flag + x:b", data).mean) == [
        *("a[A]", "a[B]", "C(k)[T.2]", "C(k)[T.10]", "x 2", "np.log(`x 2`)", "I(x^2)"),
        *("poly(x, 2)[1]", "poly(x, 2)[2]", "flag[T.True]", "x:b[u]", "x:b[v]"),
    ]


def test_forms_of_response():
    pair, ratio, test = (built(f"{left} ~ x").response for left in ("cbind(y, n - y)", "y/n", "y >= 0"))
    assert (pair.form, pair.variables, pair.second.tolist()) == ("cbind", ("y", "n"), [0, 1, 2, 5, 0, 1])
    assert (ratio.form, ratio.values.tolist()) == ("ratio", [0, 0.5, 0.5, 0, 1, 0.5])
    assert_array_equal(ratio.second, DATA.n)
    assert (test.form, test.values.levels, test.values.codes.tolist()) == ("single", (False, True), [1] * 6)
    assert built('a == "A" ~ x').response.values.codes.tolist() == [1, 0, 1, 0, 1, 0]
    assert built("scale(y) ~ x").response.values.shape == (6,)


def test_one_mask_covers_every_part_and_unused_levels_go():
    data = DATA.assign(x=[np.nan, 2, 3, 4, 5, 7], b=["u", "u", "v", None, "u", "v"], n=[None, 2, 4, 5, 3, 2])
    sides = {"dispersion": parse("~ n", one_sided=True)}
    result = built("y ~ x + factor(k) + (1 | b)", data, sides=sides, keep={"weights": np.arange(6) != 5})
    assert result.rows.tolist() == [1, 2, 4]
    assert result.missing == {"x": 1, "b": 1, "n": 1, "weights": 1}
    assert names(result.mean) == ["Intercept", "x", "factor(k)[T.2]"]
    assert result.sides["dispersion"].terms[1].values[0].tolist() == [2, 4, 3]
    assert list(result.variables) == ["y", "x", "k", "b", "n"]
    assert result.variables["k"].tolist() == [2, 2, 1]
    assert list(result.predictors) == ["x", "k"]
    assert result.predictors["k"].labels == ("1", "2")


def test_a_column_also_used_as_a_number_is_a_numeric_predictor():
    assert not isinstance(built("y ~ factor(k) + k:x").predictors["k"], Factor)


def test_a_bad_value_on_a_dropped_row_harms_no_other():
    data = DATA.assign(y=[np.nan, 1, 2, 0, 3, 1])
    logs = np.log(DATA.n[1:].to_numpy())
    assert_allclose(built("y ~ scale(log(n))", data).mean.terms[1].values[0], (logs - logs.mean()) / logs.std(ddof=1))


def test_offsets_add_up_and_count_once():
    assert_allclose(built("y ~ offset(log(x)) + offset(n) + offset(n)").mean.offset, np.log(DATA.x) + DATA.n)
    assert built("y ~ 0").mean.terms == ()


def test_dot():
    data = DATA.rename(columns={"x": "x 1"})
    result = built("cbind(y, n - y) ~ . - b + (1 | b)", data)
    assert result.text == "cbind(y, n - y) ~ `x 1` + k + a + b - b + (1 | b)"
    assert names(result.mean) == names(built(result.text, data).mean) == ["Intercept", "x 1", "k", "a[T.B]"]
    assert names(built("y ~ .^2", DATA[["y", "x", "n"]]).mean) == ["Intercept", "x", "n", "x:n"]
    wide = pd.DataFrame(np.ones((2, 1_500))).assign(y=1)
    assert len(built("y ~ .", wide).mean.terms) == 1_501


def test_a_column_named_pi_is_that_column():
    assert_array_equal(built("y ~ I(pi * x)", DATA.assign(pi=2)).mean.terms[1].values[0], 2 * DATA.x)


def test_random_terms():
    outer, inner, slopes = built("y ~ (1 | a/b) + (x + b || k)").mean.random
    assert (outer.group, inner.group, inner.group_variables) == ("a", "a:b", ("a", "b"))
    assert [inner.factor.labels[code] for code in inner.factor.codes] == list(DATA.a + ":" + DATA.b)
    assert (slopes.names, slopes.variables) == (("Intercept", "x", "b[T.v]"), ("x", "b"))
    assert (outer.correlated, slopes.correlated, slopes.factor.labels) == (True, False, ("1", "2", "10"))
    assert_array_equal(slopes.values, [np.ones(6), DATA.x, DATA.b == "v"])
    assert built("y ~ (0 + b | k)").mean.random[0].names == ("b[u]", "b[v]")


def test_long_identifiers_stay_apart():
    assert len(built("y ~ (1 | id)", DATA.assign(id=10**17 + np.arange(6))).mean.random[0].factor.levels) == 6


def test_float_columns_are_not_copied():
    frame = as_frame(DATA)
    assert np.shares_memory(build(parse("y ~ x"), frame).mean.terms[1].values[0], frame["x"].to_numpy())


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        ("y ~ X", {}, "Did you mean 'x'"),
        ("y ~ . - kk", {}, "no column 'kk'"),
        ("y ~ log(n)", {}, r"log\(n\) is infinite in row 11, where n is 0"),
        ("y ~ sqrt(2 - x)", {}, "undefined in row 13, where x is 3"),
        ("y ~ I(log(2.5 - x) > 0)", {}, "undefined in row 13"),
        ("y ~ factor(k, levels = c(1, 10))", {}, "undefined in row 12, where k is 2"),
        ("n/y ~ x", {}, "infinite in row 14"),
        ("y ~ x", {"x": [1, 2, np.inf, 4, 5, 6]}, "x is infinite in row 13"),
        ("y ~ x:n", {"x": 1e200, "n": 1e200}, "x:n is infinite"),
        ("y ~ scale(x)", {"x": None}, "No rows are left of the 6: x is missing in 6"),
        ("y ~ scale(x)", {"x": 0.1}, "does not vary"),
        ("y ~ x", {"x": ["1", "2", "n/a", "4", "5", "6"]}, "row 13 has 'n/a'"),
        ("y ~ log(x)", {"x": [1.5, 2, "?", 4, 5, 6]}, "row 13 has '[?]'"),
        ("y ~ 1", {"y": ["1", "0", "0", "1", "x", "1"]}, "row 15 has 'x'"),
        ("y ~ a", {"a": "A"}, "only the level 'A'"),
        ("y ~ I(x > 0)", {}, "only the level 'True'"),
        ('y ~ I(a == "a")', {}, "Did you mean 'A'"),
        ("y ~ log(a)", {}, "a is categorical"),
        ("y ~ as.numeric(a)", {}, "undefined in row 11, where a is 'A'"),
        ("y ~ s(x)", {}, r"cannot call s\(\).*bs, "),
        ("y ~ poly(k, 3)", {}, "more than 3 distinct values"),
        ("y ~ poly(x, n)", {}, "must be a constant"),
        ("y ~ ns(x, dff = 3)", {}, "The arguments of ns"),
        ("y ~ bs(x, df = 1e9)", {}, "from 3 to 100"),
        ("y ~ bs(x, knots = 9)", {}, "strictly between 1 and 7"),
        ("y ~ relevel(k, ref = 10)", {}, "position of a level"),
        ('y ~ ifelse(a == "A", x, 0)', {"x": [1, None] * 3}, "x is missing in row 12, where ifelse"),
        ("cbind(y) ~ x", {}, "two columns"),
        ("y ~ (1 | a:b)", {"a": ["p:q", "p"] * 3, "b": ["r", "q:r"] * 3}, "both labelled 'p:q:r'"),
    ],
)
def test_refusals(text, changes, message):
    with pytest.raises(LackfitError, match=message):
        built(text, DATA.assign(**changes))


def test_numbers_with_a_word_may_be_levels_on_request():
    result = built("y ~ factor(x) + (1 | x)", DATA.assign(x=["1", "1", "1", "2", "2", "3+"]))
    assert names(result.mean) == ["Intercept", "factor(x)[T.2]", "factor(x)[T.3+]"]


def test_numbers_held_as_text_are_read_on_request():
    data = {"y": np.ones(12), "x": [f"{i}.5" for i in range(12)]}
    with pytest.raises(LackfitError, match=r"as\.numeric\(x\)"):
        built("y ~ x", data)
    assert_array_equal(built("y ~ as.numeric(x)", data).mean.terms[1].values[0], np.arange(12) + 0.5)


def test_limits_name_the_term():
    data = {"y": np.ones(3_000), "id": np.arange(3_000), "g": np.arange(3_000) % 40}
    with pytest.raises(LackfitError, match=r"limit is 2,000. The term factor\(id\) has 2,999"):
        built("y ~ g + factor(id)", data)
    with pytest.raises(LackfitError, match=r"40 effects in \(factor\(g\) \| id\), and the limit is 30"):
        built("y ~ (factor(g) | id)", data)


@pytest.mark.parametrize(
    ("mean", "side", "message"),
    [
        ("ns(x, 50):I(bs(x, 50))", "1", r"2,501 fixed columns.* The term ns\(x, 50\):I\(bs\(x, 50\)\) has 2,500"),
        ("bs(x, 90) + (ns(x, 40) | g)", "1", "41 effects"),
        ("bs(x, 90)", "poly(x, 20):bs(x, 70)", "1,401 columns of 200,000 rows in the dispersion.* limit is 1,250"),
    ],
)
def test_a_refusal_comes_before_any_basis_is_made(mean, side, message):
    data = as_frame({"y": np.ones(200_000), "x": np.arange(200_000.0), "g": np.arange(200_000) % 9})
    tracemalloc.start()
    with pytest.raises(LackfitError, match=message):
        build(parse(f"y ~ {mean}"), data, sides={"dispersion": parse(side, one_sided=True)})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * data["x"].nbytes


@pytest.mark.parametrize("breaks", ["3", "quantile(x, c(0, 0.3, 0.7, 1)), include.lowest = TRUE"])
def test_cut_predicts_from_the_breaks_that_it_learnt(breaks):
    recipe = built(f"y ~ cut(x, {breaks})").recipe
    assert_array_equal(recipe.apply(pd.DataFrame({"x": [4.0, 6.0]})).mean.terms[1].codes, [0, 1])
    with pytest.raises(LackfitError, match=r"row 0, where x is 8\. Give breaks"):
        recipe.apply(pd.DataFrame({"x": [8.0]}))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("cut(x, c(1, 4, 7))", r"row 11, where x is 1\..*include\.lowest"),
        ("cut(k, quantile(k, c(0, 0.1, 1)))", "breaks must all differ"),
        ("cut(x, 2, c('low'))", "each of the 2 intervals"),
        ("cut(x, seq(0, 1e9))", "at most 10,000"),
    ],
)
def test_cut_refuses(term, message):
    with pytest.raises(LackfitError, match=message):
        built(f"y ~ {term}")


def test_a_value_on_a_quantile_falls_as_in_r():
    data = {"y": np.ones(29), "x": np.arange(29)}
    term = built("y ~ cut(x, quantile(x, seq(0, 1, length.out = 29)), FALSE, TRUE)", data).mean.terms[1]
    assert_array_equal(
        term.values[0],
        [1, 1, 2, 3, 4, 6, 6, 7, 8, 9, 11, 11, 12, 14, 14, 15, 16, 17, 18, 20, 21, 21, 22, 23, 24, 25, 27, 28, 28],
    )


def test_inf_is_a_column_except_among_constants():
    assert parse("cbind(Inf, n - Inf) ~ x").variables == ("Inf", "n", "x")
    assert names(built("y ~ 0 + cut(x, c(-Inf, 2, Inf))").mean)[0].endswith("[(-Inf,2]]")


def test_a_side_has_no_random_term():
    with pytest.raises(LackfitError, match="zero_inflation formula cannot"):
        built("y ~ x", sides={"zero_inflation": parse("~ (1 | a)", one_sided=True)})


@pytest.mark.parametrize("dtype", [int, float, "Int64", "category", str, object])
def test_levels_match_across_dtypes(dtype):
    recipe = built("y ~ factor(k) + (1 | k:a)").recipe
    mean = recipe.apply(pd.DataFrame({"k": pd.Series([10, 1]).astype(dtype), "a": "B"})).mean
    assert mean.terms[1].codes.tolist() == [1, -1]
    assert [mean.random[0].factor.labels[code] for code in mean.random[0].factor.codes] == ["10:B", "1:B"]


def test_prediction_with_gaps_and_new_clusters():
    recipe = built("y ~ I(x - mean(x)) + offset(n) + (1 | a)").recipe
    new = pd.DataFrame({"x": [1, None, 3, 4], "n": 1, "a": ["B", "A", "Z", None]})
    applied = recipe.apply(new)
    assert applied.rows.tolist() == [0, 2, 3]
    assert_allclose(applied.mean.terms[1].values[0], np.array([1, 3, 4]) - DATA.x.mean())
    assert (applied.mean.random[0].factor.levels, applied.mean.random[0].factor.codes.tolist()) == (
        ("A", "B"),
        [1, -1, -1],
    )
    assert recipe.apply(new.drop(columns="a"), random=False).mean.random[0].factor.codes.tolist() == [-1] * 3
    assert recipe.apply(new.iloc[:0]).mean.terms[1].dense(0).shape == (1, 0)


def test_prediction_refuses_what_training_never_saw():
    recipe = built("y ~ x + a").recipe
    with pytest.raises(LackfitError, match=r"a is 'Z' in row 1.*A, B"):
        recipe.apply(pd.DataFrame({"x": 1, "a": ["A", "Z"]}))
    with pytest.raises(LackfitError, match=r"x held numbers.*row 0 has 'high'"):
        recipe.apply(pd.DataFrame({"x": ["high"], "a": "A"}))


def test_a_recipe_does_not_grow_with_the_rows():
    text = "y ~ poly(x, 2) + ns(x, 3) + scale(n) + a + (1 | k)"
    few, many = (len(pickle.dumps(built(text, pd.concat([DATA] * times)).recipe)) for times in (2, 500))
    assert many < few + 100
