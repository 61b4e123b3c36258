"""How numbers are written in every format."""

import math
from typing import Any

from kneesearch.stats.names import bounds

NOT_AVAILABLE = "n/a"


def absent(value: float | None) -> bool:
    return value is None or math.isnan(value)


def number(value: float | None, form: str = ".3f") -> str:
    return NOT_AVAILABLE if absent(value) else format(value, form)


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value)


def interval(row: dict[str, Any], form: str = ".3f") -> str:
    return NOT_AVAILABLE if absent(row["ci_low"]) else f"{row['ci_low']:{form}} to {row['ci_high']:{form}}"


def score_interval(summary: dict[str, Any], metric: str) -> str:
    """A t interval can pass the values that a metric takes, so it is cut to them."""
    if absent(summary["ci_low"]):
        return NOT_AVAILABLE
    low, high = bounds(metric)
    return interval({"ci_low": max(low, summary["ci_low"]), "ci_high": min(high, summary["ci_high"])})


def with_interval(summary: dict[str, Any], metric: str) -> str:
    spread = "" if absent(summary["ci_low"]) else f" ({score_interval(summary, metric)})"
    return number(summary["mean"]) + spread


def level(results: dict[str, Any]) -> str:
    return f"{100 * (1 - results['alpha']):g}% CI"
