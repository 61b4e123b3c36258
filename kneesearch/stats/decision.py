"""From a run's probabilities to its predicted classes.

The largest probability is the best answer for accuracy only. For any metric of the confusion matrix, the best
answer is the class with the largest expected gain, where the gains are the metric's slopes. For kappa, that comes
to cut-points on the expected grade; for balanced accuracy, to class weights.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat
from scipy.special import softmax

from kneesearch.stats.calibration import fit_class_weights, fit_temperature, logarithm
from kneesearch.stats.metrics import ConfusionScores
from kneesearch.stats.names import ON_PROBABILITIES, check_primary, direction

STEPS = 12
NUDGE = 1e-6
LEAST_GAIN = 0.1
"""Over the root of the validation images: a smaller expected gain is within the calibration's own noise."""


class DecisionRule(BaseModel):
    """A temperature and a matrix of gains. With `p` as (images, classes) probabilities, the whole rule is:

    calibrated = softmax(log(max(p, 1e-12)) / temperature)
    predicted = argmax(calibrated @ gains)
    """

    model_config = ConfigDict(frozen=True)

    temperature: PositiveFloat
    gains: list[list[float]]
    """The gain of predicting the column's class for an image of the row's class."""

    @classmethod
    def identity(cls, classes: int) -> "DecisionRule":
        """The rule that changes no probability and takes the largest."""
        return cls(temperature=1, gains=np.eye(classes).tolist())

    def calibrate(self, probabilities: np.ndarray) -> np.ndarray:
        if self.temperature == 1:
            return probabilities
        return softmax(logarithm(probabilities) / self.temperature, -1)

    def decide(self, calibrated: np.ndarray) -> np.ndarray:
        """Class indices, from what `calibrate` gave."""
        return (calibrated @ np.array(self.gains)).argmax(-1)


def merits(confusions: np.ndarray, metric: str) -> np.ndarray:
    return direction(metric) * ConfusionScores(confusions).metric(metric)[:, 0]


def expected_confusion(chances: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The shares of (true class, predicted class), if `chances` are the true probabilities."""
    return chances.T @ np.eye(chances.shape[1])[predicted] / len(chances)


def candidate_gains(chances: np.ndarray, metric: str) -> list[np.ndarray]:
    """The metric's slopes along Frank-Wolfe steps, which lead to the best expected confusion matrix."""
    classes = chances.shape[1]
    nudges = NUDGE * np.eye(classes**2 + 1, classes**2).reshape(-1, classes, classes)
    candidates, mixed = [], chances.T @ chances / len(chances)
    for step in range(STEPS):
        *nudged, plain = merits(mixed + nudges, metric)
        candidates.append(np.nan_to_num(np.array(nudged) - plain).reshape(classes, classes) / NUDGE)
        mixed += (expected_confusion(chances, (chances @ candidates[-1]).argmax(1)) - mixed) * 2 / (step + 3)
    return candidates


def fit_decision_rule(
    validation_probabilities: np.ndarray,
    labels: np.ndarray,
    metric: str,
    ordered: bool,
    training_class_counts: Sequence[int],
) -> DecisionRule:
    """The rule that is expected to give one run its best `metric`.

    The labels only calibrate the probabilities, with a few numbers that stay near "no change" unless the data is
    clear. The gains then follow from the probabilities, so a small validation set cannot be learnt by heart.

    Args:
        validation_probabilities: (images, classes).
        labels: each validation image's class index. A class may be absent.
        metric: the primary metric. One that is computed from probabilities gets a temperature only.
        ordered: whether the classes stand in order of severity, which `qwk` and `mae` need.
        training_class_counts: lets the rule undo class weights or balanced sampling, where the labels show them.

    Example:
        >>> rule = fit_decision_rule(val, labels, "qwk", True, [2286, 1046, 1516, 757, 173])  # doctest: +SKIP
        >>> rule.decide(rule.calibrate(test))  # doctest: +SKIP

    Other metrics may fall: a rule for kappa or macro F1 usually lowers accuracy.
    """
    check_primary(metric, ordered)
    probabilities = validation_probabilities.astype(float)
    largest = DecisionRule.identity(probabilities.shape[1]).gains
    rule = DecisionRule(temperature=fit_temperature(probabilities, labels), gains=largest)
    if metric in ON_PROBABILITIES:
        return rule
    calibrated = rule.calibrate(probabilities)
    counts = np.array(training_class_counts) + 1
    weights = fit_class_weights(calibrated, labels, counts / counts.sum())
    chances = softmax(logarithm(calibrated * weights), 1)
    candidates = [np.array(largest), *(weights[:, None] * gains for gains in candidate_gains(chances, metric))]
    confusions = [expected_confusion(chances, (calibrated @ gains).argmax(1)) for gains in candidates]
    expected = np.nan_to_num(merits(np.array(confusions), metric), nan=-np.inf)
    if expected.max() <= expected[0] + LEAST_GAIN / np.sqrt(len(labels)):
        return rule
    return DecisionRule(temperature=rule.temperature, gains=candidates[expected.argmax()].tolist())
