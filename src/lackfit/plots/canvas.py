"""Figures and their dress. Everything is set on the artists, so matplotlib's own settings are never touched."""

import io
import math
import textwrap
from typing import Any, TypeAlias

import numpy as np
from matplotlib import figure, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from lackfit.arrays import Floats
from lackfit.errors import LackfitError
from lackfit.text import printable

# The hues are Okabe and Ito's, which every common kind of colour blindness tells apart. Shape repeats what hue says.
BLUE, VERMILION, INK, GREY, BAND = "#0072B2", "#D55E00", "#1a1a1a", "#6b6b6b", "#d9d9d9"
BROWN = "#6b2d00"  # vermilion, darkened
Look: TypeAlias = dict[str, Any]  # keywords for matplotlib
GUIDE: Look = {"color": GREY, "linewidth": 0.7, "linestyle": (0, (4, 3)), "zorder": 2.5}
SMALL, NORMAL = 8.0, 9.5
CHARACTER_WIDTH = 0.58  # on average, as a share of the font's size
_PANEL_INCHES = (4.9, 3.9)
_KEY_CHARACTERS = 66


class Figure(figure.Figure):
    """A figure that pyplot does not hold: it costs no memory once dropped, and appears only when asked for."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=200)
        return stream.getvalue(), {"width": round(100 * self.get_figwidth())}

    def show(self, warn: bool = True) -> None:
        """Open it in a window."""
        from matplotlib import pyplot

        if self.canvas.manager is None:
            itself: Any = lambda **_: self  # noqa: E731  pyplot takes a figure only from a class that it calls.
            pyplot.figure(FigureClass=itself)
        pyplot.show()


class _RoomyTicks(ticker.MaxNLocator):
    """As many round ticks along the bottom as their labels have room for."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        room = size_in_points(self.axis.axes)[0]  # type: ignore[union-attr]
        for bins in range(9, 1, -1):
            ticks = ticker.MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
            decimals = max(0, math.ceil(-math.log10(ticks[1] - ticks[0]) - 1e-9))
            characters = min(max(len(f"{tick:.{decimals}f}") for tick in ticks), 8)  # Longer ones get an exponent.
            if (ticks[1] - ticks[0]) * room >= (characters + 2.5) * CHARACTER_WIDTH * SMALL * abs(vmax - vmin):
                break
        return ticks


def size_in_points(ax: Axes) -> Floats:
    """Before the figure is laid out, this is only near the final size."""
    return 0.95 * np.array(ax.bbox.size) * 72 / ax.figure.dpi


def new_panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = count if count < 3 else 2 if count == 4 else 3
    rows = math.ceil(count / columns)
    made = Figure((_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows), layout="constrained", facecolor="white")
    return made, [made.add_subplot(rows, columns, position + 1) for position in range(count)]


def figure_of(ax: Any) -> figure.Figure:
    if not isinstance(ax, Axes):
        raise LackfitError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return ax.figure.figure  # through a subfigure, if the axes are in one


def literal(text: object, most: int = 200) -> str:
    """Text that matplotlib draws as it stands, cut in the middle to `most` characters."""
    plain = printable(text)
    if len(plain) > most:
        plain = f"{plain[: most // 2]}…{plain[-((most - 1) // 2) :]}"
    return plain.replace("$", r"\$")


def dress(ax: Axes, title: str, across: str, up: str) -> None:
    """The title, the key beneath it, and the axes' labels."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set(color=GREY, linewidth=0.7)
    ax.tick_params(which="both", color=GREY, labelcolor=INK, width=0.7)
    if type(ax.xaxis.get_major_locator()) is ticker.AutoLocator:
        ax.xaxis.set_major_locator(_RoomyTicks())
    upright = int(np.clip(size_in_points(ax)[1] / (CHARACTER_WIDTH * NORMAL), 36, 42))
    for axis, label, width in ((ax.xaxis, across, 62), (ax.yaxis, up, upright)):
        axis.set_label_text(_wrapped(label, width), fontsize=NORMAL, color=INK)
        axis.get_offset_text().set_fontsize(SMALL)
        if not isinstance(axis.get_major_locator(), ticker.FixedLocator):
            axis.set_tick_params(labelsize=SMALL)
    labels = ax.get_legend_handles_labels()[1]
    columns = len(labels) if sum(len(label) + 6 for label in labels) <= _KEY_CHARACTERS else min(2, len(labels))
    if labels:
        spacing: Look = {
            "borderpad": 0,
            "borderaxespad": 0,
            "handlelength": 1.4,
            "handletextpad": 0.5,
            "labelspacing": 0.25,
        }
        place: Look = {"loc": "lower left", "bbox_to_anchor": (0, 1.015), "ncols": columns, "columnspacing": 1.1}
        ax.legend(fontsize=SMALL - 0.5, frameon=False, labelcolor=GREY, **spacing, **place)
    key_rows = math.ceil(len(labels) / columns) if labels else 0
    ax.set_title(literal(title, 52), loc="left", fontsize=10.5, weight="bold", color=INK, pad=8 + 10 * key_rows)


def _wrapped(label: str, width: int) -> str:
    """A long label breaks before its bracket, if that is enough."""
    head, bracket, tail = label.partition(" (")
    parts = [head, f"({tail}"] if bracket and len(label) > width else [label]
    return "\n".join(literal(line) for part in parts for line in textwrap.wrap(printable(part), width, max_lines=2))


def use_logarithms(ax: Axes, axis: Axis, values: Floats) -> None:
    """A logarithmic axis that is labelled in plain numbers."""
    (ax.set_xscale if axis is ax.xaxis else ax.set_yscale)("log")
    decades = np.ptp(np.log10(values))
    axis.set_major_locator(ticker.LogLocator(subs=(1,) if decades > 2.7 else (1, 2, 5), numticks=9))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def is_wide(values: Floats) -> bool:
    """Whether positive values span so many orders that a plain axis would squeeze most into a corner."""
    return bool(values.size and values.min() > 0 and values.max() > 30 * values.min())
