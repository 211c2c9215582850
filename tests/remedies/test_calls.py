import ast
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lackfit.remedies.calls import python_call, shell_command, with_flags
from lackfit.text import printable

ARGUMENTS = {"formula": "y ~ x", "family": "poisson", "zero_inflation": "~ 1", "quadrature": np.int64(5), "reml": False}


def test_plain_forms():
    assert (
        python_call(ARGUMENTS, "df")
        == 'lf.fit("y ~ x", df, family="poisson", zero_inflation="~ 1", quadrature=5, reml=False)'
    )
    assert (
        shell_command(ARGUMENTS)
        == "lackfit check DATA.csv 'y ~ x' --family poisson --zero-inflation '~ 1' --quadrature 5 --no-reml"
    )


def test_an_array_is_a_variable_and_has_no_command():
    arguments = ARGUMENTS | {"weights": np.ones(3)}
    assert python_call(arguments).endswith("weights=weights)")
    assert shell_command(arguments) is None


def test_words_with_a_leading_dash_are_no_flags():
    command = shell_command({"formula": "-y~x", "offset": "-t"}, ["a b.xlsx", "--sheet", "2"], "fit")
    assert shlex.split(command) == ["lackfit", "fit", "--sheet", "2", "--offset=-t", "--", "a b.xlsx", "-y~x"]


@pytest.mark.parametrize(
    ("advice", "respelt"),
    [
        ("Try zero_inflation='~ 1'; or family='nbinom2'.", "Try --zero-inflation '~ 1'; or --family nbinom2."),
        ("Use quadrature=1, or I(link==2).", "Use --quadrature 1, or I(link==2)."),
        ("Name it with cluster=.", "Name it with --cluster."),
        ("Add (1 | `link='a'`), or link='log'.", "Add (1 | `link='a'`), or --link log."),
    ],
)
def test_advice_is_respelt_with_flags(advice, respelt):
    assert with_flags(advice) == respelt


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126)))
def test_any_formula_in_advice_stays_one_word(text):
    assert shlex.split(with_flags(f"dispersion={text!r}")) == ["--dispersion", text]


@given(st.text())
def test_any_text_survives_a_call(text):
    call = python_call({"formula": text})
    assert ast.parse(call).body[0].value.args[0].value == text
    assert printable(call) == call


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("text", ['`a b` ~ $HOME + "c\'d" * é', "y ~\n`\x1b[31m'\\1` + é\u202e"])
def test_text_survives_a_shell(text):
    command = shell_command({"formula": text})
    shell = subprocess.run(
        ["bash", "-c", f'lackfit() {{ printf %s "$3"; }}; {command}'], capture_output=True, check=True
    )
    assert shell.stdout.decode() == text
    assert printable(command) == command
