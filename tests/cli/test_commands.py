import inspect
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lackfit as lf
from lackfit.cli.options import parser
from lackfit.families import FAMILIES
from lackfit.families.links import LINKS

ICU = ("icu", "died ~ age + uncons", "--family", "binomial")
HERDS = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_fit_gives_the_worked_example(run):
    status, out, err = run("fit", *ICU, "--json", "--strict")
    content = strict(out)
    assert (status, content["nobs"], content["converged"], content["event"]) == (0, 200, True, "Yes")
    assert list(content["coef"].values()) == pytest.approx([-3.45771, 0.02778, 3.58783], abs=1e-5)
    assert content["loglik"] == pytest.approx(-159.4783 / 2, abs=1e-4)
    assert "Read 200 rows" in err
    assert "uncons[T.Yes]" in run("fit", *ICU).out


@pytest.mark.parametrize(
    ("name", "formula", "flags", "arguments"),
    [
        ("cbpp", HERDS, "--family binomial --quadrature 7", {"quadrature": 7}),
        ("cbpp", "incidence/size ~ 1", "--family binomial --weights size", {"weights": "size"}),
        ("cbpp", "incidence ~ 1", "--family poisson --offset period", {"offset": "period"}),
        ("sleepstudy", "Reaction ~ Days + (1 | Subject)", "--family gaussian --no-reml", {"reml": False}),
        ("sleepstudy", "Reaction ~ Days", "--family gamma --link log", {"link": "log"}),
        ("quine", "Days ~ Eth", "--family nbinom2 --dispersion ~Sex", {"dispersion": "~Sex"}),
        ("quine", "Days ~ Eth", "--family nbinom2 --zero-inflation ~Lrn", {"zero_inflation": "~Lrn"}),
    ],
)
def test_flags_reach_the_fit_from_a_file(run, name, formula, flags, arguments):
    data = lf.datasets.load(name)
    data.to_csv("data.csv", index=False)
    expected = lf.fit(formula, data, family=flags.split()[1], **arguments)
    content = strict(run("fit", "data.csv", formula, *flags.split(), "--json").out)
    assert content["loglik"] == pytest.approx(expected.loglik, abs=1e-8)


def test_help_names_every_argument_family_and_link(run):
    options = vars(parser().parse_args(["check", *ICU]))
    assert set(inspect.signature(lf.fit).parameters) <= set(options)
    # Statistics of one's own are Python functions.
    assert set(inspect.signature(lf.check).parameters) - set(options) == {"model", "statistics"}
    words = run("fit", "--help").out.replace(",", " ").split()
    assert {*FAMILIES, *LINKS} <= set(words)


def test_residuals_have_a_line_for_each_input_row(run):
    data = lf.datasets.load("cbpp").assign(tag=[f"t{row}" for row in range(56)])
    data.loc[[2, 5], "size"] = np.nan
    data.to_csv("herds.csv", index=False)
    flags = ("--family", "binomial", "--target", "marginal", "--kinds", "response,quantile", "--seed", "3")
    status, out, err = run("residuals", "herds.csv", HERDS, *flags, "--columns", "tag")
    table, fit = pd.read_csv(io.StringIO(out)), lf.fit(HERDS, data, family="binomial")
    assert status == 0
    assert "Read 56 rows; left out 2 for missing values (2 in size); used 54." in err
    assert table["tag"].tolist() == data["tag"].tolist()
    assert "pearson_marginal" not in table
    for kind in ("response", "quantile"):
        np.testing.assert_allclose(table[f"{kind}_marginal"], fit.residuals(kind, "marginal", seed=3))
    assert run("residuals", "herds.csv", HERDS, *flags, "-o", "out.parquet").out == ""
    np.testing.assert_allclose(pd.read_parquet("out.parquet")["response_marginal"], table["response_marginal"])


def test_file_flags(run):
    rows = ["y|x|g", "1|1,5|1.1", "2|-999|1.1", "4|2,5|1.10", "3|n,a|1.10", "6|4|None", "2|3|None", "5|3,5|1.1"]
    Path("icu").write_text("\n".join(rows), "utf-16-le")
    flags = ("--sep=|", "--decimal", ",", "--encoding", "utf-16-le", "--na=-999", "--na", "n,a", "--na", "")
    status, out, err = run("fit", "icu", "y ~ x + factor(g)", "--family=poisson", *flags, "--keep", "None", "--json")
    assert status == 0, err
    content = strict(out)
    assert list(content["coef"]) == ["Intercept", "x", "factor(g)[T.1.10]", "factor(g)[T.None]"]
    assert (content["nobs"], content["missing"]) == (5, {"x": 2})


def test_copied_identifiers_keep_their_digits(run):
    Path("ids.csv").write_text("y,id,key,age\n1,007,12345678901234567891,30\n2,012,5,41\n")
    out = run("residuals", "ids.csv", "y ~ 1", "--family", "poisson", "--columns", "id", "key", "age").out
    assert out.splitlines()[1].startswith('"007","12345678901234567891",30,')


def test_a_predictor_stays_numbers_when_it_is_also_a_label(run):
    Path("doses.csv").write_text("y,dose\n1,1.1\n2,1.10\n4,2\n3,2\n7,3\n5,3\n")
    for formula in ("y ~ dose", "y ~ .", "y ~ dose + (1 | dose)"):
        out = run("residuals", "doses.csv", formula, "--family", "poisson", "--columns", "dose").out
        fitted = pd.read_csv(io.StringIO(out))["fitted_conditional"]
        np.testing.assert_allclose(fitted, lf.fit(formula, pd.read_csv("doses.csv"), family="poisson").fitted())


@pytest.mark.parametrize("command", ["fit", "residuals"])
def test_unusable_estimates_do_not_pass(run, command):
    Path("edge.csv").write_text("y,x\n0,1\n0,2\n0,3\n1,4\n1,5\n1,6\n")
    words = (command, "edge.csv", "y ~ x", "--family", "binomial")
    assert run(*words).status == 0
    status, _, err = run(*words, "--strict")
    assert status == 1
    assert "warning: Separation" in err
    status, _, err = run(*words, "--link", "log", "--strict")
    assert status == 1
    assert "warning: The fit did not converge" in err
    assert strict(run("fit", *words[1:], "--link", "log", "--json").out)["converged"] is False
    assert strict(run("fit", *words[1:], "--json").out)["coef"]["x"] is None


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("fit", "icu", "died ~ agee", "--family", "binomial"), "Did you mean 'age'"),
        (("fit", "icuu", *ICU[1:]), "Did you mean 'icu'"),
        (("fit", "absent.csv", *ICU[1:]), "Cannot read 'absent.csv'"),
        (("fit", *ICU[:2]), "--family"),
        (("fit", *ICU, "--quadrature", "x"), "auto or a whole number"),
        (("fit", *ICU, "--sep", ";"), "needs no --sep"),
        (("fit", "bad.csv", "y ~ 1", "--family", "poisson"), "y is -2 in line 3"),
        (("residuals", "bad.csv", "y ~ 1", "--family", "poisson", "-o", "bad.csv"), "is the input file"),
        (("check", "bad.csv", "y ~ 1", "--family", "poisson", "--html", "bad.csv"), "is the input file"),
        (("residuals", *ICU, "--target", "margin"), "Did you mean 'marginal'"),
        (("residuals", *ICU, "--kinds", "person"), "Did you mean 'pearson'"),
        (("check", *ICU, "--executor", "cloud"), "threads, processes or"),
        (("datasets", "owl"), "Did you mean 'owls'"),
    ],
)
def test_bad_input(run, words, message):
    Path("bad.csv").write_text("y\n1\n-2\n")
    status, out, err = run(*words)
    assert (status, out) == (2, "")
    assert message in err


def test_datasets_and_version(run):
    assert [line.split()[0] for line in run("datasets").out.splitlines()] == lf.datasets.names()
    assert "Lesnoff" in run("datasets", "cbpp").out
    assert run("--version").out == f"lackfit {lf.__version__}\n"


def test_errors_and_notes_advise_with_flags(run):
    assert "use --family binomial." in run("fit", *ICU[:3], "poisson").err
    pd.DataFrame({"y": [2, 3] * 10}).to_csv("even.csv", index=False)
    words = ("fit", "even.csv", "y ~ 1", "--family", "nbinom2")
    assert "--family poisson" in " ".join(run(*words).out.split())
    assert "--family poisson" in strict(run(*words, "--json").out)["notes"][0]["message"]


def test_a_warning_advises_with_flags(run):
    pd.DataFrame({"x": range(12), "y": [0, 0, 1, 0, 1, 0, 1, 1, 1, 1, 1, 1]}).to_csv("edge.csv", index=False)
    assert "--link logit" in run("fit", "edge.csv", "y ~ x", "--family", "binomial", "--link", "log").err


def test_a_label_that_looks_like_advice_stays_as_it_is(run):
    pd.DataFrame({"y": ["link='log'", "b"] * 5}).to_csv("odd.csv", index=False)
    assert "(b, link='log')" in run("fit", "odd.csv", "y ~ 1", "--family", "poisson").err


SEPARATED = {"g": list("ab" * 10), "y": [0, 1, 0, 3, 0, 2, 0, 0, 0, 4] * 2}


@pytest.mark.parametrize(
    ("data", "words", "advice"),
    [
        (SEPARATED, "fit y~g --family poisson", "fits with and without it"),
        (SEPARATED, "check y~g --family poisson --checks separation --no-suggestions", "fits with and without it"),
        (SEPARATED, "fit y~g --family truncated_poisson --zero-inflation ~1", "in --zero-inflation alone"),
        (SEPARATED, "fit y~g --family gaussian --zero-inflation ~1", "--zero-inflation needs"),
        (SEPARATED, "fit y~g --family poisson --quadrature 0", "--quadrature must be"),
        ({"y": [0, 1] * 5}, "fit y~1 --family binomial --zero-inflation ~1", "Remove --zero-inflation."),
        ({"y": [0, 1, 1, 2] * 5}, "fit y~1 --family poisson --zero-inflation ~1", "remove --zero-inflation."),
        ({"y": [0, 1, 2], "n": [10**8] * 3}, "check y~1 --family poisson --weights n", "one row for each"),
    ],
)
def test_advice_needs_no_python(run, data, words, advice):
    pd.DataFrame(data).to_csv("data.csv", index=False)
    command, *rest = words.split()
    _, out, err = run(command, "data.csv", *rest)
    text = " ".join((out + err).split())
    assert advice in text
    assert not any(spelling in text for spelling in ("lackfit.compare", "fit.grouped"))


@pytest.mark.parametrize("name", ["-", "plots.xlsx"])
def test_a_page_is_not_written_under_another_kind_of_name(run, name):
    status, _, err = run("check", *ICU, "--html", name)
    assert (status, Path(name).exists()) == (2, False)
    assert "End it in .html" in err


def test_closed_standard_input_is_an_error(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    assert "Standard input is closed" in run("fit", "-", "y ~ 1", "--family", "poisson").err


def test_a_compressed_file_may_be_named_in_capitals(run):
    pd.DataFrame({"y": [1, 2, 4]}).to_csv("DATA.CSV.GZ", index=False, compression="gzip")
    assert "Read 3 rows" in run("fit", "DATA.CSV.GZ", "y ~ 1", "--family", "poisson").err
