"""How numbers are written in every format."""

import math

from kneesearch.stats.names import bounds
from kneesearch.stats.result_types import Difference, Results, Summary
from kneesearch.tracking.description import Tuning

NOT_AVAILABLE = "n/a"


def absent(value: float | None) -> bool:
    return value is None or math.isnan(value)


def number(value: float | None, form: str = ".3f") -> str:
    return NOT_AVAILABLE if absent(value) else format(value, form)


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value)


def interval(row: Difference, form: str = ".3f") -> str:
    return NOT_AVAILABLE if absent(row.ci_low) else f"{row.ci_low:{form}} to {row.ci_high:{form}}"


def score_interval(summary: Summary, metric: str) -> str:
    """A t interval can pass the values that a metric takes, so it is cut to them."""
    if absent(summary.ci_low):
        return NOT_AVAILABLE
    low, high = bounds(metric)
    return f"{max(low, summary.ci_low):.3f} to {min(high, summary.ci_high):.3f}"


def with_interval(summary: Summary, metric: str) -> str:
    spread = "" if absent(summary.ci_low) else f" ({score_interval(summary, metric)})"
    return number(summary.mean) + spread


def level(results: Results) -> str:
    return f"{100 * (1 - results.alpha):g}% CI"


def trial_counts(tuning: Tuning) -> str:
    counts = tuning.trials
    return f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])


def pair(contrast: Difference) -> list[str]:
    return [contrast.variant, contrast.reference]


def difference(contrast: Difference) -> list[str]:
    return [number(contrast.difference, "+.3f"), interval(contrast, "+.3f")]
