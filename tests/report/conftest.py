import numpy as np
import pandas as pd
import pytest

import lackfit as lf

ODD_LABELS = ["<b>bold</b>", "<script>document.title='ran'</script>", "[red]x[/red]", "$x^$", "=1+1", "a\x1b[31m", "猫"]


@pytest.fixture(scope="session")
def quine_fit():
    return lf.fit("Days ~ Eth + Sex + Age + Lrn", lf.datasets.load("quine"), family="poisson")


@pytest.fixture(scope="session")
def checked_quine(quine_fit):
    return lf.check(quine_fit)


@pytest.fixture
def quine(checked_quine):
    """With no suggestions at hand."""
    return lf.Report(checked_quine.results)


@pytest.fixture(scope="session")
def sleep():
    data = lf.datasets.load("sleepstudy")
    data = data.assign(lab=np.arange(180) % 7, east=np.arange(180) // 12, north=np.arange(180) % 12)
    fit = lf.fit("Reaction ~ Days + (1 | Subject)", data, family="gaussian")
    return lf.check(fit, cluster="lab", time="Days", coords=["east", "north"], seed=3)


@pytest.fixture(scope="session")
def odd():
    """Markup in the names of columns, levels and rows, and faults that make the messages quote them."""
    rng = np.random.default_rng(0)
    y = rng.poisson(np.tile([2, 3, 9, 4, 2, 30, 5], 12))
    y[[0, 1, 5]] = 900
    columns = {"<i>y</i>": y, "[red]<u>x</u>": rng.normal(size=84), "<s>g</s>": ODD_LABELS * 12}
    frame = pd.DataFrame(columns, [f"{label}{row}" for row in range(12) for label in ODD_LABELS])
    return lf.check(lf.fit("`<i>y</i>` ~ `[red]<u>x</u>`", frame, family="poisson"), cluster="<s>g</s>")
