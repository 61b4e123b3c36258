"""The forest plot: each contrast with its interval and verdict. A long one is divided into parts of one page."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kneesearch.report.changes import KINDS, in_place_of, named_contrasts
from kneesearch.report.kinds import TestedReport
from kneesearch.report.lettering import wrapped
from kneesearch.report.limits import about_intervals
from kneesearch.report.numbers import beside, interval, level, number
from kneesearch.report.plotting import WIDTH, Plot
from kneesearch.report.verdicts import adjustment_explanation, is_tested, lost_to_adjustment
from kneesearch.stats.names import TITLES, direction
from kneesearch.stats.result_types import ContrastResult, Results
from kneesearch.words import capitalised

VERDICT_COLOURS = {
    **dict.fromkeys(("helps", "non-inferior"), "#0b7a53"),
    **dict.fromkeys(("hurts", "inferior"), "#c0392b"),
    **dict.fromkeys(("equivalent", "negligible"), "#2465a8"),
}
QUIET = "#566070"
LABEL_CHARACTERS = 42
# In inches.
LINE, GAP, TALLEST = 0.16, 0.1, 8.5
TALL = 2.5
"""A taller plot ends below the first screen, so its scale is repeated at the top."""
LABEL_AT, AXES_FROM, AXES_TO, NUMBERS_AT, VERDICT_AT = 0.05, 3.3, 6.1, 6.2, 8.05


@dataclass(frozen=True)
class Row:
    label: str
    detail: str = ""
    contrast: ContrastResult | None = None
    """A heading has none."""

    @property
    def height(self) -> float:
        return GAP + LINE * len([*self.label.splitlines(), *self.detail.splitlines()])


def row_of(change: str, contrast: ContrastResult) -> Row:
    named = contrast.kind == "pair" and change != in_place_of(contrast)
    detail = f"{contrast.variant} against {contrast.reference}" if named else ""
    return Row(wrapped(capitalised(change), LABEL_CHARACTERS), wrapped(detail, LABEL_CHARACTERS + 4), contrast)


def pages(report: TestedReport) -> list[list[Row]]:
    """Each kind of contrast has a heading, which a new page repeats."""
    headed = any(contrast.kind != "pair" for contrast in report.contrasts)
    by_page: list[list[Row]] = [[]]
    kind = ""
    for change, contrast in named_contrasts(report):
        row, heading = row_of(change, contrast), Row(KINDS[contrast.kind])
        if sum(each.height for each in (*by_page[-1], heading, row)) > TALLEST:
            by_page.append([])
        if headed and (contrast.kind != kind or not by_page[-1]):
            by_page[-1].append(heading)
        by_page[-1].append(row)
        kind = contrast.kind
    return by_page


def draw_margin(axes: Axes, results: Results) -> str:
    """Returns the note that explains it."""
    margin, sign = results.margin, direction(results.metric)
    ends = np.array(
        [0, -margin, margin, *(end for c in results.contrasts for end in (c.ci_low, c.difference, c.ci_high))]
    )
    low, high = np.nanmin(ends), np.nanmax(ends)
    axes.set_xlim(low - 0.06 * (high - low), high + 0.06 * (high - low))
    axes.axvline(0, color=QUIET, linewidth=0.8)
    axes.set_xlabel(f"difference in {TITLES[results.metric]} ({'right' if sign > 0 else 'left'} is better)")
    if results.hypothesis == "non_inferiority":
        axes.axvline(-sign * margin, color=VERDICT_COLOURS["inferior"], linestyle="--", linewidth=1)
        return f"Red and dashed: worse by the margin of {margin:g}."
    axes.axvspan(-margin, margin, color="#e6eaef")
    return f"Shaded: differences within the margin of {margin:g}, which are too small to matter."


def footnotes(contrasts: list[ContrastResult], results: Results) -> list[str]:
    notes = []
    if any(lost_to_adjustment(contrast, results) for contrast in contrasts):
        notes.append(f"* {adjustment_explanation(results)}")
    if any(contrast.patients_only for contrast in contrasts):
        notes.append("\N{DAGGER} With one seed, the interval is over patients only.")
    if results.exploratory:
        notes.append("Open squares: all verdicts are exploratory.")
    return [wrapped(note, 135) for note in notes]


def forest(rows: list[Row], results: Results) -> Figure:
    notes = footnotes([row.contrast for row in rows if row.contrast], results)
    top, body = 0.45, sum(row.height for row in rows)
    bottom = 0.7 + LINE * sum(1 + note.count("\n") for note in notes)
    height = top + body + bottom
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((AXES_FROM / WIDTH, bottom / height, (AXES_TO - AXES_FROM) / WIDTH, body / height))
    axes.set(ylim=(body, 0), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.tick_params(labeltop=body > TALL, labelsize=8)

    def write(x: float, y: float, text: str, **style: object) -> None:
        figure.text(x / WIDTH, 1 - (top + y) / height, text, {"va": "top"} | style)

    write(LABEL_AT, body + 0.5, "\n".join([draw_margin(axes, results), *notes]), color=QUIET, size=8)
    for x, title in ((LABEL_AT, "change"), (NUMBERS_AT, f"difference ({level(results)})"), (VERDICT_AT, "verdict")):
        write(x, -LINE, title, color=QUIET, size=8)
    y = 0.0
    for row in rows:
        middle, contrast = y + row.height / 2, row.contrast
        write(LABEL_AT, y + 0.7 * GAP, row.label, weight="normal" if contrast else "bold")
        if row.detail:
            write(LABEL_AT, y + 0.7 * GAP + LINE * len(row.label.splitlines()), row.detail, color=QUIET, size=8)
        if contrast:
            colour, tested = VERDICT_COLOURS.get(contrast.verdict, QUIET), is_tested(contrast)
            ends, face = [contrast.ci_low, contrast.ci_high], "white" if contrast.exploratory else colour
            axes.plot(ends, [middle, middle], "-" if tested else ":", color=colour, linewidth=1.8)
            axes.plot(contrast.difference, middle, "s", color=colour, markerfacecolor=face, markeredgewidth=1)
            mark = "*" if lost_to_adjustment(contrast, results) else "\N{DAGGER}" if contrast.patients_only else ""
            numbers = beside(number(contrast.difference, "+.3f"), interval(contrast))
            write(NUMBERS_AT, middle, numbers.typeset, va="center", size=8.5)
            write(VERDICT_AT, middle, (contrast.verdict if tested else "not tested") + mark, va="center", color=colour)
        y += row.height
    return figure


def forests(report: TestedReport) -> dict[str, Plot]:
    """By file name."""
    parts, plots = pages(report) if report.contrasts else [], {}
    for index, rows in enumerate(parts, 1):
        plots["forest" if index == 1 else f"forest_{index}"] = Plot(
            "The effect of each change" + (f" (part {index} of {len(parts)})" if len(parts) > 1 else ""),
            "Squares show the difference on the test set. "
            + about_intervals(report, f"Lines show its {level(report)}, which allows for"),
            forest(rows, report),
        )
    return plots
