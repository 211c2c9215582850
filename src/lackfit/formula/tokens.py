"""Split the text of a formula into tokens."""

import math
import re
from typing import NamedTuple

from lackfit.errors import LackfitError

MAX_LENGTH = 100_000
CONSTANTS = {"TRUE": True, "True": True, "FALSE": False, "False": False, "np.pi": math.pi, "np.inf": math.inf}

# \w lacks the combining marks that accents, and the vowels of many scripts, are written with.
_NAME = r"(?:[^\W\d]|\.(?![0-9]))[\w.\u0300-\u167f\u1681-\u1fff\u3099\u309a]*"
_PLAIN_NAME = re.compile(_NAME)
_TOKEN = re.compile(
    rf"""(?P<space>\s+)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    |(?P<name>(?:[A-Za-z]+::)?{_NAME})
    |(?P<quoted>`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<operator>%in%|%/%|%%|\*\*|\|\||[=!<>]=|[-+*/^:~|&!<>=(),])
    |(?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int


def tokenize(text: str) -> list[Token]:
    """The tokens of the text, closed by one of kind "end"."""
    if len(text) > MAX_LENGTH:
        raise LackfitError(f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    tokens = []
    for match in _TOKEN.finditer(text):
        token = Token(str(match.lastgroup), match.group(), match.start())
        if token.kind == "stray":
            if token.text in "`'\"":
                raise syntax_error(text, token, f"this {token.text} is never closed")
            raise syntax_error(text, token, f"{token.text!r} has no meaning. Put an unusual column name in `backticks`")
        if token.kind != "space":
            tokens.append(token)
    return [*tokens, Token("end", "", len(text))]


def syntax_error(text: str, token: Token, problem: str) -> LackfitError:
    nearby = text[max(token.start - 30, 0) : token.start + 30]
    return LackfitError(f"Cannot read the formula at character {token.start + 1} (near {nearby!r}): {problem}.")


def quote(name: str) -> str:
    """A column name as a formula must spell it."""
    if _PLAIN_NAME.fullmatch(name) and name not in CONSTANTS and name != ".":
        return name
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def unquote(text: str) -> str:
    return re.sub(r"""\\([`\\"'])""", r"\1", text[1:-1])
