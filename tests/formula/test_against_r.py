"""The columns, their names and the order of terms are those of R's model.matrix."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from lackfit.formula import build, parse
from lackfit.frames import as_frame

REFERENCE = json.loads(Path(__file__).with_name("model_matrices.json").read_text())


def r_spelling(name):
    return re.sub(r"\[T\.|[\[\]]", "", name).replace("True", "TRUE").replace("False", "FALSE")


def in_r_order(result, r_names):
    terms = result.mean.terms
    names = [r_spelling(name).replace("Intercept", "(Intercept)") for term in terms for name in term.names]
    r_names = [r_spelling(name) for name in r_names]
    assert sorted(names) == sorted(r_names)
    return np.concatenate([term.dense(len(result.rows)) for term in terms])[[names.index(name) for name in r_names]]


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["formula"])
def test_columns_equal_those_of_r(case):
    built = build(parse(case["formula"]), as_frame(REFERENCE["train"]))
    assert [term.label for term in built.mean.terms if term.label != "Intercept"] == case["terms"]
    np.testing.assert_allclose(in_r_order(built, case["names"]), case["train"], rtol=1e-9, atol=1e-12)
    if case["new"] is not None:
        applied = pickle.loads(pickle.dumps(built.recipe)).apply(as_frame(REFERENCE["new"]))
        np.testing.assert_allclose(in_r_order(applied, case["names"]), case["new"], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["formula"])
def test_one_training_row_alone_gets_its_training_columns(case):
    frame = as_frame(REFERENCE["train"])
    applied = build(parse(case["formula"]), frame).recipe.apply(frame.iloc[:1].drop(columns="y"))
    np.testing.assert_allclose(in_r_order(applied, case["names"]), np.array(case["train"])[:, :1], atol=1e-12)
