"""Paragraphs and tables, laid out once and rendered as text or HTML."""

import html
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from lackfit.text import printable

_WIDTH = 100


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    label_columns: int = 1


class Summary(str):
    """The summary's text, which a notebook shows as tables."""

    blocks: tuple[str | Table, ...]

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<div class="lackfit-summary tex2jax_ignore mathjax_ignore">{"".join(map(_html, self.blocks))}</div>'


def lay_out(blocks: tuple[str | Table, ...]) -> Summary:
    text = ""
    for block, before in zip(blocks, (None, *blocks), strict=False):
        gap = "" if before is None else "\n\n" if isinstance(block, Table) or isinstance(before, Table) else "\n"
        text += gap + _text(block)
    summary = Summary(text)
    summary.blocks = blocks
    return summary


def _text(block: str | Table) -> str:
    if isinstance(block, str):
        return textwrap.fill(
            printable(block), _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
    cells = [[printable(cell) for cell in row] for row in (block.header, *block.rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join((cell.ljust if k < block.label_columns else cell.rjust)(widths[k]) for k, cell in enumerate(row))
        for row in cells
    )
    return "\n".join([printable(block.title), *(f"  {line}".rstrip() for line in lines)])


def _html(block: str | Table) -> str:
    if isinstance(block, str):
        return f"<p>{html.escape(block)}</p>"

    def line(row: Sequence[str], tag: str) -> str:
        sides = ["left" if k < block.label_columns else "right" for k in range(len(row))]
        return (
            "<tr>"
            + "".join(
                f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )
            + "</tr>"
        )

    body = "".join(line(row, "td") for row in block.rows)
    caption = f'<caption style="text-align:left;caption-side:top">{html.escape(block.title)}</caption>'
    return f"<table>{caption}<thead>{line(block.header, 'th')}</thead><tbody>{body}</tbody></table>"
