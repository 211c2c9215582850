import io
import subprocess
import sys
from itertools import pairwise

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.figure import Figure
from plots.drawn import key, one_line

import lackfit as lf
from lackfit.plots.kinds import KINDS

RESPONSES = {
    "gaussian": "size",
    "gamma": "size",
    "inverse_gaussian": "size",
    "tweedie": "mass",
    "beta": "share",
    "binomial": "cbind(hits, trials - hits)",
    "quasibinomial": "cbind(hits, trials - hits)",
    "betabinomial": "cbind(hits, trials - hits)",
    "poisson": "count",
    "quasipoisson": "count",
    "nbinom1": "count",
    "nbinom2": "count",
    "truncated_poisson": "brood",
    "truncated_nbinom2": "brood",
}


@pytest.fixture(scope="module")
def data():
    rng, site = np.random.default_rng(0), np.arange(120) % 12
    x, trials = rng.normal(size=120), rng.integers(0, 9, 120)
    count = rng.poisson(np.exp(0.7 + 0.3 * x + rng.normal(0, 0.4, 12)[site]) * rng.gamma(3, 1 / 3, 120))
    size = rng.gamma(4, 1, 120)
    columns = {"x": x, "site": site, "trials": trials, "count": count, "brood": count + 1, "size": size}
    columns |= {"mass": size * count, "share": rng.beta(2, 3, 120), "hits": rng.binomial(trials, rng.beta(2, 3, 120))}
    return pd.DataFrame(columns | {"sex": rng.choice(["f", "m"], 120)}).assign(x=np.append(np.nan, x[1:]))


@pytest.fixture(scope="module")
def mixed(data):
    return lf.fit("count ~ x + sex + (1 | site)", data, family="poisson")


def refused_kinds(model):
    refused = set()
    for kind in KINDS:
        try:
            figure = model.plot(kind)
        except lf.LackfitError:
            refused.add(kind)
            continue
        assert all(ax.get_xlabel() and ax.get_ylabel() and ax.has_data() for ax in figure.axes)
    return refused


@pytest.mark.parametrize("family", RESPONSES)
def test_every_family_gets_every_kind_that_has_a_meaning(data, family):
    link = "log" if family in ("gamma", "inverse_gaussian") else None
    fit = lf.fit(f"{RESPONSES[family]} ~ x", data, family=family, link=link)
    needs_likelihood = {"rootogram", "profile"} if family.startswith("quasi") else set()
    assert refused_kinds(fit) == {"cluster", "random_effects"} | needs_likelihood


def test_mixed_binary_and_foreign_models_refuse_only_what_they_lack(data, mixed):
    assert refused_kinds(mixed) == set()
    binary = lf.fit("sex ~ x + (1 | site)", data, family="binomial")
    assert refused_kinds(binary) == {"variance", "rootogram"}
    without_design = {"leverage", "predictor", "random_effects", "profile"}
    values = lf.from_values(data["count"], np.full(120, 2.0), family="poisson", cluster=data.site)
    assert refused_kinds(values) == without_design
    simulations = lf.from_simulations(data["count"], np.random.default_rng(0).poisson(2, (120, 100)))
    assert refused_kinds(simulations) == without_design | {"cluster"}


@pytest.mark.parametrize(
    ("options", "label"),
    [
        ({}, "Quantile residual (sampled, normal scores)"),
        ({"residual": "response", "target": "marginal"}, "Response residual (marginal, counts)"),
        ({"standardized": True}, "Standardized Pearson residual (conditional, SDs)"),
    ],
)
def test_the_axis_names_the_residuals_kind_target_and_units(mixed, options, label):
    assert one_line(mixed.plot("fitted", **options).axes[0].get_ylabel()) == label


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("qqq", {}, "Did you mean 'qq'"),
        ("binned", {"residual": "deviance"}, "do not average zero"),
        ("fitted", {"residual": "deviance", "target": "marginal"}, "no marginal form"),
        ("fitted", {"scale": "logit"}, "no scale 'logit'"),
        ("leverage", {"target": "margin"}, "Did you mean 'marginal'"),
        ("qq", {"name": "x"}, "takes no name"),
        ("predictor", {"name": "sexx"}, "Did you mean 'sex'"),
        ("random_effects", {"name": "plot"}, "Intercept | site"),
        ("qq", {"ax": [1]}, "one matplotlib Axes"),
    ],
)
def test_bad_requests_are_refused_with_a_reason(mixed, kind, options, message):
    with pytest.raises(lf.LackfitError, match=message):
        mixed.plot(kind, **options)


def test_each_predictor_gets_a_panel_unless_one_is_named_or_axes_are_given(mixed):
    assert [ax.get_title("left") for ax in mixed.plot("predictor").axes] == ["Residuals against x", "Residuals by sex"]
    assert [ax.get_xlabel() for ax in mixed.plot("predictor", name="size").axes] == ["size"]
    figure = Figure()
    ax = figure.subfigures(1, 2)[0].add_subplot()
    assert mixed.plot("predictor", ax=ax) is figure and ax.has_data()


def test_a_figure_shows_in_a_notebook_and_leaves_matplotlib_as_it_was(mixed):
    before = matplotlib.rcParams.copy()
    assert mixed.plot("qq")._repr_png_()[0].startswith(b"\x89PNG")
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_pyplot_knows_of_a_figure_only_once_it_is_shown():
    script = """
import sys, lackfit as lf
figure = lf.fit("Days ~ Age", lf.datasets.load("quine"), family="poisson").plot()
assert "matplotlib.pyplot" not in sys.modules
import matplotlib; matplotlib.use("agg")
figure.show()
assert matplotlib.pyplot.gcf() is figure
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)


def test_many_rows_are_drawn_as_a_density_that_counts_them_all():
    rng = np.random.default_rng(0)
    x = rng.normal(size=30_000)
    fit = lf.fit("y ~ x", {"x": x, "y": rng.poisson(np.exp(x))}, family="poisson")
    for kind in ("fitted", "scale_location", "leverage", "qq"):
        (ax,) = fit.plot(kind).axes
        meshes = [each for each in ax.collections if isinstance(each, QuadMesh)]
        assert [mesh.get_array().sum() for mesh in meshes] == [30_000] * (kind != "qq")
        assert sum(len(each.get_offsets()) for each in ax.collections if isinstance(each, PathCollection)) < 700


def test_labels_stay_text():
    labels = ["$x$", r"$\broken{$", "<b>", "=1+1", "_under", "a\x1b[31m"]
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"$g$": labels * 8, "$y^$": rng.poisson(3, 48)}, [f"${row}^$" for row in range(48)])
    fit = lf.fit("`$y^$` ~ (1 | `$g$`)", frame, family="poisson")
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        for kind in ("cluster", "random_effects", "rootogram", "fitted"):
            fit.plot(kind).savefig(text, format="svg")
    for shown in ("$x$", r"$\broken{$", "&lt;b&gt;", "=1+1", "_under", r"a\x1b[31m", "$g$", "$y^$ (counts)"):
        assert f">{shown}</text>" in text.getvalue()


def test_a_band_is_drawn_only_where_a_right_models_residuals_are_normal(mixed):
    assert "95% band" in key(mixed.plot("qq").axes[0])
    assert "95% band, widened for clusters" in key(mixed.plot("qq", target="marginal").axes[0])
    for options in ({"target": "conditional"}, {"residual": "deviance"}):
        assert not any("95%" in entry for entry in key(mixed.plot("qq", **options).axes[0]))


@pytest.mark.parametrize("kind", ["profile", "calibration", "cluster"])
def test_tick_labels_keep_apart_in_a_narrow_column(kind):
    owls = lf.datasets.load("owls")
    fit = lf.fit("SiblingNegotiation ~ ArrivalTime + (1 | Nest)", owls, family="nbinom2")
    figure = Figure((3.3, 3.3), layout="constrained")
    fit.plot(kind, ax=figure.subplots())
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) >= 3
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_labels_hide_no_point_of_a_qq_plot():
    fit = lf.fit("count ~ spp + mined + (1 | site)", lf.datasets.load("salamanders"), family="nbinom2")
    (ax,) = (figure := fit.plot("qq")).axes
    figure.draw_without_rendering()
    points = ax.transData.transform(np.vstack([cloud.get_offsets() for cloud in ax.collections[1:]]))
    assert [label.get_bbox_patch().get_window_extent().count_contains(points) for label in ax.texts] == [0, 0, 0]
