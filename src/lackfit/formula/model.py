"""A parsed formula, and the edits that suggested remedies make to its text."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from lackfit.errors import LackfitError, unknown
from lackfit.formula.algebra import Expansion, expand, product_label
from lackfit.formula.syntax import Node, read
from lackfit.formula.tokens import quote, tokenize


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    response: Node | None
    right: Node
    expansion: Expansion
    uses_dot: bool

    @property
    def has_random(self) -> bool:
        return bool(self.expansion.bars)

    @property
    def is_constant(self) -> bool:
        """Whether the right side has at most an intercept."""
        return not (self.expansion.terms or self.expansion.offsets or self.has_random)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The columns that the text names, in order. `pi` counts only where the constant would make no sense."""
        sides = [self.right] if self.response is None else [self.response, self.right]
        whole = [*sides, *self.expansion.variables()]
        for bar in self.expansion.bars:
            whole += [*bar.group, *bar.effects.variables()]
        pi_is_column = any(node.names() and set(node.names()) == {"pi"} for node in whole)
        names = (name for side in sides for name in side.names() if name != "pi" or pi_is_column)
        return tuple(dict.fromkeys(names))

    def plus(self, term_text: str) -> str:
        """The text of the formula with a term added."""
        return f"{self.text} + {term_text}"

    def with_slope(self, group: str, variable: str) -> str:
        """The text of the formula with a column added as a random slope to the first term of that group."""
        bars = self.expansion.bars
        chosen = next((bar for bar in bars if product_label(bar.group) == group), None)
        if chosen is None:
            raise unknown("grouping factor", group, (product_label(bar.group) for bar in bars))
        added = f" + {quote(variable)}"
        # `(1 | a/b)` is written out, so that only one of its groups gains the slope.
        written = " + ".join(bar.text(added if bar is chosen else "") for bar in bars if bar.source is chosen.source)
        return self.with_right(self.right.text.replace(f"({chosen.source.text})", written, 1))

    def with_right(self, right: str) -> str:
        """The text of the formula with another right side."""
        return f"{self.response.text} ~ {right}" if self.response else f"~ {right}"

    def without_dot(self, terms: Iterable[str]) -> "Formula":
        """The formula with the sum of these terms in place of `.`."""
        if not self.uses_dot:
            return self
        total = " + ".join(terms)
        if not total:
            raise LackfitError("The . in the formula stands for the other columns, and the data has none.")
        tokens, text = tokenize(self.text), self.text
        for at in reversed([at for at, token in enumerate(tokens) if token.text == "."]):
            # Before the first token comes, by wrapping round, the empty one at the end.
            is_added = tokens[at - 1].text in ("~", "+", "") and tokens[at + 1].text in ("+", "-", "")
            text = text[: tokens[at].start] + (total if is_added else f"({total})") + text[tokens[at].start + 1 :]
        return parse(text, one_sided=self.response is None)


def parse(text: str, *, one_sided: bool = False) -> Formula:
    """Read `response ~ terms`, or `~ terms` if `one_sided`, where the tilde may be left out."""
    if not isinstance(text, str):
        raise LackfitError(f"A formula is text, such as 'y ~ x + (1 | group)', not {type(text).__name__}.")
    return _parse(text.strip(), one_sided)


@lru_cache(maxsize=256)
def _parse(text: str, one_sided: bool) -> Formula:
    response, right = read(text)
    if one_sided and response is not None:
        raise LackfitError(f"The formula {text!r} must have nothing before the ~, as in '~ x'.")
    if not one_sided and response is None:
        raise LackfitError(f"The formula {text!r} needs a response and a ~, as in 'y ~ x'.")
    expansion = expand(right)
    if response is not None:
        response = response.unbracketed()
        if any(node.text == response.text for node in expansion.variables()):
            raise LackfitError(f"The response {response.label} is also a predictor. Remove it from the right side.")
    closed = [bar.source for bar in expansion.bars] + [node for node in right.walk() if node.kind == "call"]
    for node in closed + ([response] if response else []):
        if any(part.kind == "dot" for part in node.walk()):
            raise LackfitError(f"A . stands for columns only among the fixed terms. Name the columns in {node.text}.")
    return Formula(text, response, right, expansion, uses_dot=any(node.kind == "dot" for node in right.walk()))
