"""What DATA names: a file, standard input or a bundled data set."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from lackfit import datasets
from lackfit.cli.console import output, say
from lackfit.cli.options import FILE_FLAGS
from lackfit.errors import LackfitError, unknown
from lackfit.files import read_table

if TYPE_CHECKING:
    import pandas as pd

    from lackfit.formula.syntax import Node


def list_datasets(name: str | None) -> None:
    if name is None:
        width = max(map(len, datasets.names()))
        text = "\n".join(f"{each:{width}}  {datasets.describe(each).splitlines()[0]}" for each in datasets.names())
    else:
        text = datasets.describe(name)
    with output():
        print(text)


def source_words(options: Namespace) -> list[str]:
    """DATA and the flags that say how to read it, for commands that the report suggests."""
    given = _file_options(options).items()
    pairs = [(name, each) for name, value in given for each in (value if isinstance(value, list) else [value])]
    return [options.data, *(f"--{name}={value}" for name, value in pairs)]


def read_data(options: Namespace, columns: list[str], labels: list[str]) -> pd.DataFrame:
    """`columns` and `labels` are needed besides the model's own."""
    name, flags = options.data, _file_options(options)
    is_file = name == "-" or (os.path.exists(name) and not os.path.isdir(name))
    if not is_file and name in datasets.names():
        for flag in flags:
            raise LackfitError(f"{name} is a bundled data set, which needs no --{flag}. Leave it out.")
        frame = datasets.load(name)
        frame.index += 1
        return frame
    if name.isidentifier() and not os.path.exists(name):
        raise unknown("file or bundled data set", name, datasets.names())
    needed, numbers, uses_dot = _model_columns(options)
    # A column is read as labels only if nothing can want it as numbers.
    only_labels = [each for each in needed + ([] if uses_dot else labels) if each not in numbers + columns]
    copied = [each for each in only_labels if each not in needed]
    table = read_table(
        name, needed=needed + columns + labels, labels=only_labels, identifiers=copied, all_columns=uses_dot, **flags
    )
    for note in table.notes:
        say(note)
    return table.frame


def _file_options(options: Namespace) -> dict[str, Any]:
    return {name: value for name in FILE_FLAGS if (value := getattr(options, name)) is not None}


def _model_columns(options: Namespace) -> tuple[list[str], list[str], bool]:
    """The columns that the model names, those of them that it may use as numbers, and whether it reads all others."""
    from lackfit.formula import parse
    from lackfit.formula.functions import FACTOR_MAKERS

    sides = [parse(text, one_sided=True) for text in (options.zero_inflation, options.dispersion) if text is not None]
    formulas = [parse(options.formula), *sides]
    bars = [bar.source for formula in formulas for bar in formula.expansion.bars]

    def not_labels(node: Node) -> list[str]:
        parts = node.parts[:1] if node in bars else node.parts
        parts = tuple(part for part in parts if not (part.kind == "name" and node.is_call(*FACTOR_MAKERS)))
        return [node.value] if node.kind == "name" else [name for part in parts for name in not_labels(part)]

    flagged = [name for name in (options.weights, options.offset) if name is not None]
    needed = [name for formula in formulas for name in formula.variables] + flagged
    roots = [side for formula in formulas for side in (formula.response, formula.right) if side]
    numbers = [name for root in roots for name in not_labels(root)] + flagged
    return needed, numbers, formulas[0].uses_dot
