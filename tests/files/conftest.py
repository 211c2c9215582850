import pandas as pd
import pytest

from lackfit.files import read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file, needing the columns named in one string."""

    def read(content, needed, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, needed=needed.split(), **options)

    return read


@pytest.fixture
def column(read):
    """The values that these cells give as the column x."""

    def column(cells, sep=",", **options):
        text = f"id{sep}x\n" + "".join(f'r{at}{sep}"{cell}"\n' for at, cell in enumerate(cells))
        return [None if pd.isna(value) else value for value in read(text, "x", **options).frame["x"]]

    return column


@pytest.fixture
def clean():
    return pd.DataFrame(
        {
            "site": pd.Categorical(["Zürich", "Genève", "Bern", "Zürich", "Bern", "Genève"]),
            "count": [3, 1, 12, 7, 1, 4],
            "mass": [1.25, -2.5, 1234.75, None, 0.125, 3.5],
            "cost": [1200, 15300, 980, 2500000, 45, 7100],
        }
    )
