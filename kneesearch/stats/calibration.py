"""Calibrating one run's probabilities on its validation data. Each fit is pulled towards changing nothing."""

import numpy as np
from scipy.special import log_softmax, softmax

LEAST_PROBABILITY = 1e-12
TEMPERATURES = np.exp(np.linspace(-2, 2, 81))
TEMPERATURE_SPREAD = 0.3
"""The prior standard deviation of the temperature's logarithm."""
BALANCE_SPREAD = 0.3
"""The same for the power of the classes' training shares. A power of 1 undoes balanced training."""
CLASS_SPREAD = 0.2
"""The same for the logarithm of each class's own weight."""
NEWTON_STEPS = 8


def logarithm(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, LEAST_PROBABILITY))


def fit_temperature(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The most probable temperature, given the labels."""
    logits, images = logarithm(probabilities), np.arange(len(labels))
    likelihood = np.array([log_softmax(logits / each, 1)[images, labels].sum() for each in TEMPERATURES])
    return float(TEMPERATURES[np.argmax(likelihood - (np.log(TEMPERATURES) / TEMPERATURE_SPREAD) ** 2 / 2)])


def fit_class_weights(calibrated: np.ndarray, labels: np.ndarray, training_shares: np.ndarray) -> np.ndarray:
    """The factor on each class's probability that makes it as frequent as it really is."""
    classes, balance = len(training_shares), np.log(training_shares)
    prior = np.linalg.inv(CLASS_SPREAD**2 * np.eye(classes) + BALANCE_SPREAD**2 * np.outer(balance, balance))
    logits, counts, bias = logarithm(calibrated), np.bincount(labels, minlength=classes), np.zeros(classes)
    for _ in range(NEWTON_STEPS):
        chances = softmax(logits + bias, 1)
        curvature = np.diag(chances.sum(0)) - chances.T @ chances + prior
        bias += np.clip(np.linalg.solve(curvature, counts - chances.sum(0) - prior @ bias), -1, 1)
    return np.exp(bias - bias.mean())
