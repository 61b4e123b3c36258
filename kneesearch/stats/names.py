"""The names and properties of the metrics. `metrics` computes them; this file loads without NumPy."""

from kneesearch.errors import InputError, suggest

MIN_SEEDS = 3
"""For a test."""
PER_CLASS = ("precision", "recall", "specificity", "f1", "mcc", "auc")
TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "qwk": "quadratic kappa",
    "mae": "mean absolute error",
    "mcc": "MCC",
    "auc": "macro AUC",
    "brier": "Brier score",
    "ece": "calibration error",
    **{
        f"{average}_{name}": f"{average} {name.upper() if len(name) <= 3 else name}"
        for average in ("macro", "weighted")
        for name in PER_CLASS
        if (average, name) != ("macro", "auc")
    },
}
LOWER_IS_BETTER = frozenset({"mae", "brier", "ece"})
ORDINAL = frozenset({"qwk", "mae"})
ON_PROBABILITIES = frozenset({"auc", "weighted_auc", "brier", "ece"})


def check_metric(name: str) -> str:
    if name.lower() not in TITLES:
        is_kappa = "kap" in name.lower()
        hint = "Quadratic weighted kappa is called 'qwk'." if is_kappa else suggest(name, TITLES)
        raise ValueError(f"unknown metric '{name}'. {hint}")
    return name.lower()


def check_primary(metric: str, ordered: bool) -> None:
    if metric in ORDINAL and not ordered:
        raise InputError(f"{metric} needs ordered classes. List the classes from mildest to worst in data.classes.")


def direction(name: str) -> int:
    """1 where higher is better, -1 where lower is."""
    return -1 if name in LOWER_IS_BETTER else 1


def bounds(name: str) -> tuple[float, float]:
    return -1 if name.endswith(("qwk", "mcc")) else 0, {"mae": float("inf"), "brier": 2}.get(name, 1)
