"""What the figures share: their style, colours and layout."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from kneesearch.stats.result_types import VariantResult
from kneesearch.tracking.description import VariantDescription

STYLE: Any = {
    "text.parse_math": False,  # A variant's name is text, even with dollar signs.
    "svg.fonttype": "none",
    "svg.hashsalt": "kneesearch",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
Variant = TypeVar("Variant")
WIDTH = 9.0
COLOURS = [mpl.colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]
"""Figures show as many variants as there are colours. The tables hold them all."""


def coloured(variants: Sequence[Variant]) -> Iterator[tuple[Variant, Any]]:
    return zip(variants, COLOURS, strict=False)


def panels(
    variants: Sequence[VariantResult | VariantDescription], count: int, height: float = 2.9
) -> tuple[Figure, list[Axes]]:
    """Up to three panels a row, above a legend of the variants. Margins are in inches: a layout engine is slow."""
    columns = min(count, 3)
    rows, shown = math.ceil(count / columns), list(coloured(variants))
    legend_columns = max(1, min(5, 110 // (8 + max(len(variant.name) for variant, _ in shown))))
    legend = 0.2 * math.ceil(len(shown) / legend_columns) + 0.1
    figure = Figure((WIDTH, rows * height + legend))
    total = figure.get_figheight()
    grid = figure.add_gridspec(
        rows,
        columns,
        left=0.07,
        right=0.98,
        top=1 - 0.3 / total,
        bottom=(legend + 0.5) / total,
        wspace=0.3,
        hspace=0.42,
    )
    lines = [Line2D([], [], color=colour, linewidth=3) for _, colour in shown]
    # A legend would drop a name that begins with an underscore.
    figure.legend(lines, [f" {variant.name}" for variant, _ in shown], loc="lower center", ncols=legend_columns)
    return figure, [figure.add_subplot(grid[index]) for index in range(count)]


def log_if_wide(axes: Axes, values: list[float]) -> None:
    """Where the largest value would crowd the others into a corner."""
    if values and 0 < 8 * min(values) < max(values):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(values) < 100 * min(values) else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")
