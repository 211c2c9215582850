"""A Pratt parser with R's operator precedence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lackfit.errors import LackfitError
from lackfit.formula.tokens import CONSTANTS, Token, quote, syntax_error, tokenize, unquote

MAX_DEPTH = 50
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

_INFIX = {"|": 1, "||": 1, "&": 2, "+": 5, "-": 5, "*": 6, "/": 6, "%in%": 7, "%%": 7, "%/%": 7, ":": 8, "^": 10}
_INFIX |= dict.fromkeys(COMPARISONS, 4) | {"**": _INFIX["^"]}
_PREFIX = {"!": 3, "+": 9, "-": 9}
_SWITCHES = {"raw", "center", "scale", "intercept", "drop", "na.rm", "labels", "include.lowest", "right"}


@dataclass(frozen=True, eq=False)
class Node:
    """A piece of a formula. Two pieces are the same if their `text`, which is spaced as R prints it, is the same."""

    kind: str  # constant, name, dot, brackets, call, sum, prefix or infix
    value: Any  # the constant, the column or function name, the operator, or the signs of a sum
    text: str
    parts: tuple["Node", ...] = ()
    keywords: tuple[str | None, ...] = ()  # of a call, one for each part
    depth: int = 0

    @property
    def label(self) -> str:
        return self.value if self.kind == "name" else self.text

    def is_infix(self, *operators: str) -> bool:
        return self.kind == "infix" and self.value in operators

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions

    def unbracketed(self) -> "Node":
        return self.parts[0].unbracketed() if self.kind == "brackets" else self

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def names(self) -> list[str]:
        return [self.value] if self.kind == "name" else [name for part in self.parts for name in part.names()]


def read(text: str) -> tuple[Node | None, Node]:
    """The two sides of `left ~ right`; the left is None if there is none."""
    parser = _Parser(text)
    left, right = None, None
    if parser.next.text != "~":
        right = parser.expression()
    if parser.accept("~"):
        left, right = right, parser.expression()
    if right is None or parser.next.kind != "end":
        raise parser.unexpected()
    return left, right


def _branch(kind: str, value: Any, text: str, parts: list[Node], keywords: tuple[str | None, ...] = ()) -> Node:
    depth = 1 + max((part.depth for part in parts), default=0)
    _check_depth(depth)
    return Node(kind, value, text, tuple(parts), keywords, depth)


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise LackfitError(f"The formula is nested more than {MAX_DEPTH} deep. Compute the term as a column first.")


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = tokenize(text)
        self.position = 0
        self.depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def advance(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, text: str) -> bool:
        found = self.next.text == text
        self.position += found
        return found

    def close(self) -> None:
        if self.next.kind == "end":
            raise syntax_error(self.text, self.next, "a closing ) is missing")
        if not self.accept(")"):
            raise self.unexpected()

    def unexpected(self) -> LackfitError:
        token = self.next
        if token.kind == "end":
            return syntax_error(self.text, token, "it ends where a term should follow")
        hint = "" if token.kind == "operator" else ". Join terms with +, and put a name with spaces in `backticks`"
        return syntax_error(self.text, token, f"{token.text!r} is not expected here{hint}")

    def expression(self, floor: int = 0) -> Node:
        """Everything up to the first operator that binds no tighter than `floor`."""
        self.depth += 1
        _check_depth(self.depth)
        left = self.operand()
        while _INFIX.get(self.next.text, 0) > floor:
            left = self.sum(left) if self.next.text in ("+", "-") else self.infix(left)
        self.depth -= 1
        return left

    def sum(self, first: Node) -> Node:
        """A flat node, so that a thousand terms are not a thousand deep."""
        signs, parts, pieces = ["+"], [first], [first.text]
        while self.next.text in ("+", "-"):
            signs.append(self.advance().text)
            parts.append(self.expression(_INFIX["+"]))
            pieces += [signs[-1], parts[-1].text]
        return _branch("sum", tuple(signs), " ".join(pieces), parts)

    def infix(self, left: Node) -> Node:
        operator = self.advance().text.replace("**", "^")
        right = self.expression(_INFIX[operator] - (operator == "^"))  # ^ alone groups to the right
        gap = "" if operator in ("^", ":", "/", "%%", "%/%") else " "
        return _branch("infix", operator, gap.join((left.text, operator, right.text)), [left, right])

    def operand(self) -> Node:
        if self.accept("("):
            inner = self.expression()
            self.close()
            return _branch("brackets", None, f"({inner.text})", [inner])
        if self.next.text in _PREFIX:
            operator = self.advance().text
            inner = self.expression(_PREFIX[operator])
            return _branch("prefix", operator, operator + inner.text, [inner])
        if self.next.kind in ("operator", "end"):
            raise self.unexpected()
        kind, text, _ = self.advance()
        if kind == "number":
            return Node("constant", float(text.removesuffix("L")), text)
        if kind == "string":
            return Node("constant", unquote(text), text)
        if kind == "name" and self.accept("("):
            return self.call(text)
        if text in CONSTANTS:
            return Node("constant", CONSTANTS[text], text)
        if text == ".":
            return Node("dot", None, text)
        name = unquote(text) if kind == "quoted" else text
        return Node("name", name, quote(name))

    def call(self, spelling: str) -> Node:
        keywords: list[str | None] = []
        parts: list[Node] = []
        while self.next.text != ")" and (not parts or self.accept(",")):
            keyword = None
            if self.next.kind == "name" and self.tokens[self.position + 1].text == "=":
                keyword = self.advance().text
                self.advance()
            part = self.expression()
            # Anywhere else T, F and Inf are columns.
            if keyword in _SWITCHES and part.text in ("T", "F"):
                part = Node("constant", part.text == "T", part.text)
            elif spelling == "c" and part.text in ("Inf", "+Inf", "-Inf"):
                part = Node("constant", float(part.text), part.text)
            keywords.append(keyword)
            parts.append(part)
        self.close()
        pieces = [f"{key} = {part.text}" if key else part.text for key, part in zip(keywords, parts, strict=True)]
        function = spelling
        for prefix in ("np.", "numpy.", "splines::", "stats::", "base::"):
            function = function.removeprefix(prefix)
        return _branch("call", function, f"{spelling}({', '.join(pieces)})", parts, tuple(keywords))
