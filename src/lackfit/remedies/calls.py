"""A model's arguments as a Python call or a shell command, ready to paste."""

import ast
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lackfit.text import printable

FLAGGED = "family|link|weights|offset|zero_inflation|dispersion|quadrature|reml|target|checks|cluster|time|coords"
# A column in backticks, which stays as it is; or an argument, with its value if that is text or a count.
_ARGUMENT = re.compile(
    r"`(?:\\.|[^`\\])*`"
    rf"|\b({FLAGGED})=(?!=)"
    r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\d+)?"""
)


def python_call(arguments: Mapping[str, Any], data: str = "data") -> str:
    """`lf.fit(...)`. An array appears as a variable named after its argument."""
    keywords = [
        f"{name}={name if np.ndim(value) else _literal(value)}"
        for name, value in arguments.items()
        if name != "formula" and value is not None
    ]
    return f"lf.fit({', '.join([_literal(arguments['formula']), data, *keywords])})"


def shell_command(
    arguments: Mapping[str, Any],
    source: Sequence[str] | None = None,
    subcommand: str = "check",
    *,
    flags: Sequence[str] = (),
) -> str | None:
    """`source` is the DATA word and its file flags. None if an argument is an array, which no command can hold."""
    if any(np.ndim(value) for value in arguments.values()):
        return None
    data, *words = source or ["DATA.csv"]
    for name, value in arguments.items():
        flag = _flag(name)
        if name == "formula" or value is None:
            continue
        if name == "reml":
            words.append("--reml" if value else "--no-reml")
        else:
            words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
    words += flags
    positional = [data, arguments["formula"]]
    look_like_flags = any(word.startswith("-") for word in positional)
    words = [*words, "--", *positional] if look_like_flags else [*positional, *words]
    return " ".join(map(_shell_word, ["lackfit", subcommand, *words]))


def names_in(value: Any) -> list[str] | None:
    """The names that an argument of `check` gives, or None if it holds the values themselves."""
    names = [value] if isinstance(value, str) else value
    return list(names) if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names) else None


def check_flags(arguments: Mapping[str, Any]) -> list[str]:
    """Flags for those arguments of `check` that are names."""
    return [f"{_flag(argument)}={name}" for argument, value in arguments.items() for name in names_in(value) or ()]


def with_flags(advice: str) -> str:
    """Advice that names Python's arguments, as in `family='nbinom2'`, with the command's flags in their place."""

    def respelt(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name is None:
            return match.group()
        return _flag(name) if value is None else f"{_flag(name)} {_shell_word(str(ast.literal_eval(value)))}"

    return _ARGUMENT.sub(respelt, advice)


def _flag(argument: str) -> str:
    return f"--{argument.replace('_', '-')}"


def _literal(value: Any) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return f'"{text[1:-1]}"' if text.startswith("'") and '"' not in text else text


def _shell_word(word: str) -> str:
    """Control characters are spelt out in $'...', so that printing the command cannot disturb a terminal."""
    if printable(word) == word:
        return shlex.quote(word)
    spelt = (
        character
        if character.isprintable() and character not in "'\\"
        else "".join(f"\\{byte:03o}" for byte in os.fsencode(character))
        for character in word
    )
    return f"$'{''.join(spelt)}'"
