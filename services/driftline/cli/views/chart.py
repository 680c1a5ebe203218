"""A line chart in Braille characters, each of which has two by four dots."""

from collections.abc import Sequence
from itertools import groupby
from math import isnan
from typing import NamedTuple

import numpy as np
from rich.text import Text

_BLANK = 0x2800
_DOT_BITS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))


class Line(NamedTuple):
    heights: Sequence[float]  # from 0 to 1; NaN leaves a gap
    style: str
    dotted: bool


def framed_chart(
    across: Sequence[float],
    lines: Sequence[Line],
    width: int,
    height: int,
    scale: tuple[str, str],
    end: str,
) -> list[Text]:
    """A chart with its lowest and highest values on the left, and one more row that has `end`."""
    ticks, margin = {0: scale[1], height - 1: scale[0]}, max(map(len, scale))
    plot_width = max(1, width - margin - 2)
    axis = [f"{ticks[n]:>{margin}} ┤" if n in ticks else f"{'':{margin}} │" for n in range(height)]
    axis.append(f"{'':{margin}} └" + f" {end}".rjust(plot_width, "─"))
    plot = [*chart(across, lines, plot_width, height), Text()]
    return [
        Text.assemble((left, "dim"), row, no_wrap=True, overflow="ellipsis")
        for left, row in zip(axis, plot, strict=True)
    ]


def chart(across: Sequence[float], lines: Sequence[Line], width: int, height: int) -> list[Text]:
    """The chart's rows, top first. `across` ascends within 0 to 1. The last line is on top."""
    cells: dict[tuple[int, int], tuple[int, str]] = {}
    for heights, style, dotted in lines:
        bits: dict[tuple[int, int], int] = {}
        runs = groupby(zip(across, heights, strict=True), lambda point: isnan(point[1]))
        dots = [dot for gap, run in runs if not gap for dot in _dots([*run], 2 * width, 4 * height)]
        if dotted:
            dots = [(x, y) for x, y in dict(dots).items() if x % 2]
        for x, y in dots:
            cell = y // 4, x // 2
            bits[cell] = bits.get(cell, _BLANK) | _DOT_BITS[y % 4][x % 2]
        cells |= {cell: (code, style) for cell, code in bits.items()}
    rows = [Text() for _ in range(height)]
    for number, row in enumerate(rows):
        for column in range(width):
            code, style = cells.get((number, column), (ord(" "), ""))
            row.append(chr(code), style)
    return rows


def _dots(points: list[tuple[float, float]], width: int, height: int) -> list[tuple[int, int]]:
    """An unbroken line that reaches every point, so that no short dip falls between columns."""
    across, heights = np.array(points).T
    xs = across * (width - 1)
    columns = np.union1d(xs, np.arange(np.ceil(xs[0]), xs[-1]))
    depths = (1 - np.clip(np.interp(columns, xs, heights), 0, 1)) * (height - 1)
    ys = depths.round().astype(int).tolist()
    return [
        (x, y)
        for x, before, now in zip(columns.astype(int).tolist(), [ys[0], *ys], ys, strict=False)
        for y in range(min(before + 1, now), max(before - 1, now) + 1)
    ]
