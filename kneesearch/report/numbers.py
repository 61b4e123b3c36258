"""How numbers are written in every format."""

import math
from typing import Self

from kneesearch.stats.names import bounds
from kneesearch.stats.result_types import Difference, Results, Summary
from kneesearch.tracking.description import Tuning

NOT_AVAILABLE = "n/a"
MINUS = "\N{MINUS SIGN}"


class Numeric(str):
    """The text of a table's cell, which remembers its numbers.

    They are a value, the two ends of an interval, or all three. A CSV file gives each its own column.
    """

    values: tuple[float, ...]

    def __new__(cls, text: str, *values: float) -> Self:
        cell = super().__new__(cls, text)
        cell.values = values
        return cell

    @property
    def typeset(self) -> str:
        return self.replace("-", MINUS)


NOT_TESTED = Numeric("not tested", math.nan)


def absent(value: float | None) -> bool:
    return value is None or math.isnan(value)


def number(value: float | None, form: str = ".3f") -> Numeric:
    """A number that rounds to zero has no sign."""
    if value is None or math.isnan(value):
        return Numeric(NOT_AVAILABLE, math.nan)
    text = format(value, form)
    return Numeric(text if text.strip("+-0.") else text.lstrip("+-"), value)


def count(value: int) -> Numeric:
    return number(value, ",")


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def p_value(value: float) -> Numeric:
    return Numeric("<0.001", value) if value < 0.001 else number(value)


def p_equals(value: float) -> str:
    """For a sentence."""
    return "p < 0.001" if value < 0.001 else f"p = {number(value)}"


def span(low: float, high: float, form: str = ".3f") -> Numeric:
    return Numeric(NOT_AVAILABLE if absent(low) else f"{number(low, form)} to {number(high, form)}", low, high)


def interval(row: Difference) -> Numeric:
    return span(row.ci_low, row.ci_high, "+.3f")


def score_interval(summary: Summary, metric: str) -> Numeric:
    """A t interval can pass the values that a metric takes, so it is cut to them."""
    low, high = bounds(metric)
    return span(max(summary.ci_low, low), min(summary.ci_high, high))


def beside(value: Numeric, ends: Numeric) -> Numeric:
    return Numeric(value if ends == NOT_AVAILABLE else f"{value} ({ends})", *value.values, *ends.values)


def with_interval(summary: Summary, metric: str) -> Numeric:
    return beside(number(summary.mean), score_interval(summary, metric))


def level(results: Results) -> str:
    return f"{100 * (1 - results.alpha):g}% CI"


def trial_counts(tuning: Tuning) -> str:
    counts = tuning.trials
    return f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])


def pair(contrast: Difference) -> list[str]:
    return [contrast.variant, contrast.reference]


def difference(contrast: Difference) -> list[str]:
    return [number(contrast.difference, "+.3f"), interval(contrast)]
