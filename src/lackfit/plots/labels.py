"""Names beside chosen points, placed where they hide least. Lengths are in points, from the corner of the axes."""

from collections.abc import Sequence
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from lackfit.arrays import Floats
from lackfit.plots.canvas import CHARACTER_WIDTH, GREY, INK, SMALL, Look, literal, size_in_points

_SIZE = SMALL - 0.5
_BESIDE = (5, 0)  # Any other offset needs a line to the point.
_OFFSETS = (_BESIDE, *((gap, shift) for gap in (10, 30) for shift in (0, -11, 11, -22, 22, -33, 33, -44, 44)))
_CLASH = 100  # the cost of hiding a named point or another label, where any other point costs 1
_MOST_ORDERS = 6


class _Spot(NamedTuple):
    """Where a label could go."""

    offset: tuple[int, int]
    box: Bbox
    line: Path  # from the point to the label
    cost: float

    def meets(self, other: "_Spot") -> bool:
        return bool(
            self.box.overlaps(other.box)
            or self.line.intersects_bbox(other.box, filled=False)
            or other.line.intersects_bbox(self.box, filled=False)
            or self.line.intersects_path(other.line, filled=False)
        )


def label_points(ax: Axes, x: Floats, y: Floats, texts: Sequence[str]) -> None:
    """Call it last, since it looks at what is drawn."""
    ax.autoscale_view()
    room, texts = size_in_points(ax), [literal(text, 44) for text in texts]
    clouds = [np.asarray(each.get_offsets()) for each in ax.collections if isinstance(each, PathCollection)]
    points = np.column_stack([x, y])
    places = (ax.transScale + ax.transLimits).transform(np.vstack([points, *clouds])) * room
    named, drawn = np.split(places, [len(points)])
    choices = [_spots(place, text, room, named, drawn) for place, text in zip(named, texts, strict=True)]
    for point, text, spot in zip(points, texts, _arranged(choices), strict=True):
        _write(ax, text, tuple(point), spot.offset)
    ax.scatter(x, y, 30, facecolors="none", edgecolors=INK, linewidths=0.6, zorder=5)


def _spots(place: Floats, text: str, room: Floats, named: Floats, drawn: Floats) -> list[_Spot]:
    """The best first; among equals, those on the side with more room."""
    width, spots = CHARACTER_WIDTH * _SIZE * len(text), []
    for gap, shift in _OFFSETS:
        for side in (1, -1) if place[0] < room[0] / 2 else (-1, 1):
            across, up = end = np.add(place, (side * gap, shift))
            box = Bbox.from_bounds(across - width * (side < 0), up - 5, width, 10)
            is_outside = min(box.x0, box.y0, room[0] - box.x1, room[1] - box.y1) < 0
            hidden = _CLASH * box.padded(1.5).count_contains(named) + min(box.padded(1.5).count_contains(drawn), 20)
            cost = 10 * _CLASH * is_outside + hidden + (gap + abs(shift)) / 12
            spots.append(_Spot((side * gap, shift), box, Path([(2 * place + end) / 3, end]), cost))
    return sorted(spots, key=lambda spot: spot.cost)


def _arranged(choices: Sequence[list[_Spot]]) -> list[_Spot]:
    """Each label in turn takes its best free spot. An early one can box in the rest, so several orders are tried."""

    def in_turn(order: Sequence[int]) -> list[_Spot]:
        taken: dict[int, _Spot] = {}
        for label in order:
            free = (spot for spot in choices[label] if not any(map(spot.meets, taken.values())))
            taken[label] = next(free, choices[label][0]._replace(cost=_CLASH))
        return [taken[label] for label in range(len(choices))]

    orders = islice(permutations(range(len(choices))), _MOST_ORDERS)
    return min(map(in_turn, orders), key=lambda spots: sum(spot.cost for spot in spots))


def _write(ax: Axes, text: str, point: tuple[float, float], offset: tuple[int, int]) -> None:
    is_left = offset[0] < 0
    line: Look = {"arrowstyle": "-", "color": GREY, "lw": 0.5, "shrinkA": 0, "relpos": (is_left, 0.5)}
    ax.annotate(
        text,
        point,
        offset,
        textcoords="offset points",
        ha="right" if is_left else "left",
        va="center",
        fontsize=_SIZE,
        color=INK,
        zorder=6,
        bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.6},
        arrowprops=None if (abs(offset[0]), offset[1]) == _BESIDE else line,
    ).set_in_layout(False)
