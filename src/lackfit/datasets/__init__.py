"""Small public data sets to try lackfit on."""

from __future__ import annotations

import tomllib
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from lackfit.errors import require_one_of

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["describe", "load", "names"]


def names() -> list[str]:
    """The names of the bundled data sets, in alphabetical order."""
    return sorted(_catalogue())


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a bundled data set."""
    import pandas as pd

    _entry(name)
    with (files(__name__) / f"{name}.csv").open("rb") as stream:
        return pd.read_csv(stream, keep_default_na=False, na_values=[""])


def describe(name: str) -> str:
    """What a data set is, what its columns hold and whom to credit."""
    entry = _entry(name)
    width = max(map(len, entry["columns"]))
    columns = "\n".join(f"  {column:{width}}  {meaning}" for column, meaning in entry["columns"].items())
    return f"{entry['about']}\n\n{columns}\n\nStudy: {entry['study']}\nExported from the R package {entry['package']}."


def _catalogue() -> dict[str, dict[str, Any]]:
    return tomllib.loads((files(__name__) / "catalogue.toml").read_text(encoding="utf-8"))


def _entry(name: str) -> dict[str, Any]:
    catalogue = _catalogue()
    require_one_of("data set", name, sorted(catalogue))
    return catalogue[name]
