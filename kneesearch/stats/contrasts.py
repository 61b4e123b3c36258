"""Testing the declared contrasts, and giving each its verdict."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kneesearch.stats.analysis import Analysis, Contrast
from kneesearch.stats.inference import Estimate, holm, paired_t_test
from kneesearch.stats.names import MIN_SEEDS, ON_PROBABILITIES, direction
from kneesearch.stats.predictions import Predictions

MIN_DIFFERING_PATIENTS = 10
# A variant's (seeds, 1 + patients) values of one metric.
Values = Callable[[str], np.ndarray]


class Pairing:
    """One contrast on the seeds that all of its variants have."""

    def __init__(self, contrast: Contrast, predictions: Predictions):
        self.contrast, self.predictions = contrast, predictions
        had = [predictions.variants[n].seeds if n in predictions.variants else [] for n in contrast.weights]
        self.seeds = [seed for seed in had[0] if all(seed in seeds for seeds in had)]
        self.unpaired = sorted({seed for seeds in had for seed in seeds} - set(self.seeds))

    def paired(self, variant: str, values: np.ndarray) -> np.ndarray:
        return values[[self.predictions.variants[variant].seeds.index(seed) for seed in self.seeds]]

    def differences(self, values: Values) -> np.ndarray:
        if not self.seeds:
            return np.empty((0, 1))
        return np.sum([w * self.paired(name, values(name)) for name, w in self.contrast.weights.items()], 0)

    def differing_patients(self, metric: str) -> int:
        if not self.seeds:
            return 0
        runs = (self.paired(n, self.predictions.variants[n].probabilities) for n in self.contrast.weights)
        first, *others = (p if metric in ON_PROBABILITIES else p.argmax(-1, keepdims=True) for p in runs)
        differs = np.any([(other != first).any((0, 2)) for other in others], 0)
        return len(np.unique(self.predictions.patients[differs]))

    def row(self, metric: str, estimate: Estimate, alpha: float) -> dict[str, Any]:
        low, high = estimate.interval(alpha)
        return {
            "variant": self.contrast.variant,
            "reference": self.contrast.reference,
            "metric": metric,
            "difference": estimate.value,
            "ci_low": low,
            "ci_high": high,
            "p_value": estimate.p_value(),
        }


def verdict(gain: float, p_adjusted: float, p_equivalence: float, alpha: float) -> str:
    """`gain` is the difference, signed so that more is better."""
    if p_adjusted < alpha:
        return "negligible" if p_equivalence < alpha else "helps" if gain > 0 else "hurts"
    return "equivalent" if p_equivalence < alpha else "inconclusive"


def why_descriptive(estimate: Estimate, differing: int) -> str:
    if estimate.seeds and not differing:
        return "the predictions are identical, so the component may do nothing"
    if estimate.seeds < MIN_SEEDS:
        return f"it has {estimate.seeds} paired seed(s), and a test needs {MIN_SEEDS}"
    if differing < MIN_DIFFERING_PATIENTS:
        return f"the predictions differ for {differing} patient(s), and a test needs {MIN_DIFFERING_PATIENTS}"
    return "" if estimate.error()[0] > 0 else "the difference has no measurable spread"


def shapiro_p(differences: np.ndarray) -> float:
    """A small p speaks against normality."""
    from scipy.stats import shapiro  # Half a second, so only where it is reported.

    return float(shapiro(differences).pvalue) if len(differences) > 2 and np.ptp(differences) > 1e-12 else math.nan


def primary_contrasts(pairings: list[Pairing], values: Values, analysis: Analysis) -> list[dict[str, Any]]:
    """The contrasts on the primary metric, which are one family for Holm's correction."""
    metric, alpha, margin = analysis.metric, analysis.alpha, analysis.margin
    differences = [pairing.differences(values) for pairing in pairings]
    estimates = [Estimate.of(difference) for difference in differences]
    adjusted = holm([estimate.p_value() for estimate in estimates])
    equivalence = holm([estimate.p_equivalence(margin) for estimate in estimates])
    rows = []
    for index, (pairing, estimate) in enumerate(zip(pairings, estimates, strict=True)):
        differing = pairing.differing_patients(metric)
        reason = why_descriptive(estimate, differing)
        called = verdict(direction(metric) * estimate.value, adjusted[index], equivalence[index], alpha)
        se, df = estimate.error()
        seeds_needed, patients_needed = estimate.needed(margin, alpha / len(pairings))
        by_seed = differences[index][:, 0]
        rows.append(
            pairing.row(metric, estimate, alpha)
            | {
                "p_adjusted": adjusted[index],
                "verdict": "descriptive" if reason else called,
                "exploratory": bool(analysis.exploratory),
                "note": reason,
                "kind": pairing.contrast.kind,
                "p_equivalence": equivalence[index],
                "se": se,
                "df": df,
                "seeds": estimate.seeds,
                "unpaired_seeds": pairing.unpaired,
                "differing_patients": differing,
                "detectable_gap": estimate.detectable_gap(alpha / len(pairings)),
                "seeds_needed": seeds_needed,
                "patients_needed": patients_needed,
                "paired_t_test": paired_t_test(by_seed) | {"shapiro_p": shapiro_p(by_seed)},
            }
        )
    return rows
