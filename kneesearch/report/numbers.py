"""How numbers are written in every format."""

import math
from typing import Any

NOT_AVAILABLE = "n/a"


def absent(value: float | None) -> bool:
    return value is None or math.isnan(value)


def number(value: float | None, form: str = ".3f") -> str:
    return NOT_AVAILABLE if absent(value) else format(value, form)


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value)


def interval(row: dict[str, Any], form: str = ".3f") -> str:
    return NOT_AVAILABLE if absent(row["ci_low"]) else f"{row['ci_low']:{form}} to {row['ci_high']:{form}}"


def with_interval(summary: dict[str, Any]) -> str:
    return number(summary["mean"]) + ("" if absent(summary["ci_low"]) else f" ({interval(summary)})")


def level(results: dict[str, Any]) -> str:
    return f"{100 * (1 - results['alpha']):g}% CI"
