"""Reading a validation curve. The driver uses this too, so it loads without torch."""

import math

from kneesearch.spec.settings import Train
from kneesearch.stats.names import direction

Curve = list[dict[str, float]]
"""For each finished epoch, its `train_*` and `val_*` metrics."""


def merit(epoch: dict[str, float], train: Train) -> float:
    """The selecting validation metric, signed so that higher is better."""
    metric = train.select or "macro_f1"
    value = direction(metric) * epoch[f"val_{metric}"]
    return -math.inf if math.isnan(value) else value


def best_epoch(curve: Curve, train: Train) -> int:
    """The index of the best epoch. The validation loss breaks ties."""
    return max(range(len(curve)), key=lambda index: (merit(curve[index], train), -curve[index]["val_loss"]))


def finished(curve: Curve, train: Train) -> bool:
    if curve and train.patience and len(curve) - 1 - best_epoch(curve, train) >= train.patience:
        return True
    return len(curve) >= train.epochs


def mean_curve(curves: list[Curve]) -> Curve:
    """The mean over the epochs that all curves have."""
    return [mean_of(list(epochs)) for epochs in zip(*curves, strict=False)]


def mean_of(metrics: list[dict[str, float]]) -> dict[str, float]:
    return {name: sum(each[name] for each in metrics) / len(metrics) for name in metrics[0]}
