"""What the figures share: their style, colours and layout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from kneesearch.report.kinds import Report, SweepReport
from kneesearch.report.lettering import FONT, width_of, wrapped
from kneesearch.words import counted

STYLE: Any = {
    "text.parse_math": False,  # A variant's name is text, even with dollar signs.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "font.size": 9,
    "font.sans-serif": [FONT, "Verdana", "Arial"],
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markeredgewidth": 0,
}
WIDTH = 9.0
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#222222")
GREY = "#c8cdd3"
LEGEND = "legend"
VARIANT = "variant"
"""In SVG, the id of what belongs to a variant is `variant-INDEX-NUMBER`."""
LEGEND_LINE = 110
"""In characters."""


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    figure: Figure


class Highlights:
    """Every variant is drawn. If there are more than colours, a few get one and the others are grey."""

    def __init__(self, report: Report):
        self.names = [each.name for each in (report.described if isinstance(report, SweepReport) else report.variants)]
        picked, best = self.names, []
        if isinstance(report, SweepReport):
            best = [report.best_on_validation]
            if len(picked) > len(COLOURS):
                picked = [name for name in picked if name not in report.training_shares]
        if len(picked) > len(COLOURS):
            picked = list(dict.fromkeys([picked[0], *best, "full" if "full" in picked else picked[-1]]))
        self.colours = dict(zip(picked, COLOURS, strict=False))
        self._drawn = count()

    def style(self, name: str) -> dict[str, Any]:
        """Keywords for `Axes.plot`."""
        return {
            "color": self.colours.get(name, GREY),
            "zorder": 3 if name in self.colours else 2,
            "gid": f"{VARIANT}-{self.names.index(name)}-{next(self._drawn)}",
        }

    def legend(self) -> list[tuple[str, str]]:
        others = len(self.names) - len(self.colours)
        return [*self.colours.items(), *([(counted(others, "other variant"), GREY)] if others else [])]


def panels(highlights: Highlights, amount: int, height: float = 2.7) -> tuple[Figure, list[Axes]]:
    """Rows of panels above a legend of the variants. Margins are in inches: a layout engine is slow."""
    columns = 2 if amount == 4 else min(amount, 3 if amount <= 9 else 4)
    rows, entries = math.ceil(amount / columns), highlights.legend()
    # A legend would drop a name that begins with an underscore.
    labels = [" " + wrapped(name, LEGEND_LINE) for name, _ in entries]
    legend_columns = max(1, min(5, int(LEGEND_LINE / (8 + max(map(width_of, labels))))))
    legend = 0.2 * math.ceil(sum(1 + label.count("\n") for label in labels) / legend_columns) + 0.15
    figure = Figure((WIDTH, rows * height + legend))
    total = figure.get_figheight()
    grid = figure.add_gridspec(
        rows,
        columns,
        left=0.08,
        right=0.98,
        top=1 - 0.4 / total,
        bottom=(legend + 0.55) / total,
        wspace=0.35,
        hspace=0.5,
    )
    lines = [Line2D([], [], color=colour, linewidth=3) for _, colour in entries]
    figure.legend(lines, labels, loc="lower center", ncols=legend_columns).set_gid(LEGEND)
    return figure, [figure.add_subplot(grid[index]) for index in range(amount)]


def log_if_wide(axes: Axes, values: Sequence[float]) -> None:
    """Where the largest value would crowd the others into a corner."""
    if values and 0 < 6 * min(values) < max(values):
        axes.set_xscale("log")
        spread = max(values) / min(values)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if spread < 100 else (1,), numticks=9))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")
