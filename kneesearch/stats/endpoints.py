"""Clinical endpoints such as "KL >= 2": the probability of a class or a worse one, against a threshold."""

import numpy as np

from kneesearch.errors import InputError, suggest
from kneesearch.stats.metrics import Scores
from kneesearch.stats.predictions import Predictions
from kneesearch.stats.severity import label_key


def endpoint_cuts(classes: list[str], ordered: bool, named: list[str] | None) -> list[int]:
    """The index of the class at which each endpoint begins."""
    if named is None:
        return list(range(1, len(classes))) if ordered else []
    if named and not ordered:
        raise InputError("endpoints need ordered classes. List the classes from mildest to worst in data.classes.")
    keys = [label_key(name) for name in classes]
    for name in named:
        if label_key(name) not in keys[1:]:
            raise InputError(
                f"an endpoint must begin at a class other than the mildest, and '{name}' is not one. "
                f"{suggest(name, classes[1:])}"
            )
    return [keys.index(label_key(name)) for name in named]


def youden_threshold(risk: np.ndarray, positive: np.ndarray) -> float:
    """The threshold with the largest sum of sensitivity and specificity, midway between two risks."""
    values, ranks = np.unique(risk, return_inverse=True)
    if positive.all() or not positive.any():
        return np.nan
    gain = np.bincount(ranks, ~positive / (~positive).sum() - positive / positive.sum()).cumsum()
    return float(values[int(gain.argmax()) :][:2].mean())


def thresholds(predictions: Predictions, variant: str, cut: int) -> np.ndarray:
    """(seeds, images): each run's threshold from its own validation predictions, or NaN without them."""
    seeds, validation = predictions.variants[variant].seeds, predictions.validation
    chosen = np.full((len(seeds), len(predictions.images)), np.nan)
    if validation is None or variant not in validation.variants:
        return chosen
    runs = validation.variants[variant]
    risks = dict(zip(runs.seeds, runs.probabilities[..., cut:].sum(-1), strict=True))
    for fold, rows in validation.images.groupby("fold").indices.items():
        tested = (predictions.images.fold == fold).to_numpy()
        for index, seed in enumerate(seeds):
            if seed in risks:
                chosen[index, tested] = youden_threshold(risks[seed][rows], validation.labels[rows] >= cut)
    return chosen


def endpoint_values(predictions: Predictions, variant: str, scores: Scores, cut: int) -> dict[str, np.ndarray]:
    risk, positive = scores.probabilities[..., cut:].sum(-1), scores.labels >= cut
    if not predictions.has_probabilities:
        called = scores.predicted >= cut
        return {"sensitivity": scores.rate(called, positive), "specificity": scores.rate(~called, ~positive)}
    values = {"auc": scores.auc(risk, positive)}
    threshold = thresholds(predictions, variant, cut)
    if not np.isnan(threshold).any():
        values["sensitivity"] = scores.rate(risk > threshold, positive)
        values["specificity"] = scores.rate(risk <= threshold, ~positive)
    return values
