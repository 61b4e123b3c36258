"""Testing the declared contrasts, and giving each its verdict."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from kneesearch.stats.analysis import Analysis, Contrast
from kneesearch.stats.inference import Estimate, Sampling, holm, paired_t_test
from kneesearch.stats.names import MIN_SEEDS, ON_PROBABILITIES, direction
from kneesearch.stats.predictions import Predictions
from kneesearch.stats.result_types import ContrastResult, Difference, PairedTTest, Verdict

MIN_DIFFERING_PATIENTS = 10
# A variant's (seeds, 1 + patients) values of one metric.
Values = Callable[[str], np.ndarray]


class Pairing:
    """One contrast on the seeds that all of its variants have.

    Imported variants may have no seed in common. Their runs are then independent, so any pairing is valid, and
    they are paired in the order of their seeds.
    """

    def __init__(self, contrast: Contrast, predictions: Predictions, sampling: Sampling):
        self.contrast, self.predictions, self.sampling = contrast, predictions, sampling
        had = [predictions.variants[n].seeds if n in predictions.variants else [] for n in contrast.weights]
        common = [seed for seed in had[0] if all(seed in seeds for seeds in had)]
        self.in_order = predictions.imported and not common
        self.pairs = min(map(len, had)) if self.in_order else len(common)
        used = [seeds[: self.pairs] if self.in_order else common for seeds in had]
        self.unpaired = sorted(
            {seed for seeds, own in zip(had, used, strict=True) for seed in seeds if seed not in own}
        )
        self._rows = {
            name: [seeds.index(seed) for seed in own]
            for name, seeds, own in zip(contrast.weights, had, used, strict=True)
        }

    def paired(self, variant: str, values: np.ndarray) -> np.ndarray:
        return values[self._rows[variant]]

    def differences(self, values: Values) -> np.ndarray:
        if not self.pairs:
            return np.empty((0, 1))
        return np.sum([w * self.paired(name, values(name)) for name, w in self.contrast.weights.items()], 0)

    def differing_patients(self, metric: str) -> int:
        if not self.pairs:
            return 0
        runs = {name: self.predictions.variants[name] for name in self.contrast.weights}
        first, *others = (
            self.paired(name, own.probabilities if metric in ON_PROBABILITIES else own.predicted[..., None])
            for name, own in runs.items()
        )
        differs = np.any([(other != first).any((0, 2)) for other in others], 0)
        return len(np.unique(self.predictions.patients[differs]))

    def row(self, metric: str, estimate: Estimate, alpha: float) -> Difference:
        low, high = estimate.interval(alpha)
        return Difference(
            variant=self.contrast.variant,
            reference=self.contrast.reference,
            metric=metric,
            difference=estimate.value,
            ci_low=low,
            ci_high=high,
            p_value=estimate.p_value(),
            patients_only=estimate.patients_only,
        )


def verdict(gain: float, p_adjusted: float, p_equivalence: float, alpha: float) -> Verdict:
    """`gain` is the difference, signed so that more is better."""
    if p_adjusted < alpha:
        return "negligible" if p_equivalence < alpha else "helps" if gain > 0 else "hurts"
    return "equivalent" if p_equivalence < alpha else "inconclusive"


def non_inferiority_verdict(p_non_inferior: float, p_inferior: float, alpha: float) -> Verdict:
    """Each one-sided test has half of alpha, as each end of the interval does."""
    if p_non_inferior < alpha / 2:
        return "non-inferior"
    return "inferior" if p_inferior < alpha / 2 else "inconclusive"


def why_descriptive(estimate: Estimate, differing: int) -> str:
    if estimate.seeds and not differing:
        return "the predictions are identical, so the component may do nothing"
    if estimate.seeds < MIN_SEEDS:
        return f"a test needs at least {MIN_SEEDS} seeds for each variant, but this comparison has {estimate.seeds}"
    if differing < MIN_DIFFERING_PATIENTS:
        return (
            f"a test needs at least {MIN_DIFFERING_PATIENTS} patients whose predictions differ between the variants, "
            f"but this comparison has {differing}"
        )
    return "" if estimate.error()[0] > 0 else "the difference is exactly the same for all seeds and patients"


def shapiro_p(differences: np.ndarray) -> float:
    """A small p speaks against normality."""
    from scipy.stats import shapiro  # Half a second, so only where it is reported.

    return float(shapiro(differences).pvalue) if len(differences) > 2 and np.ptp(differences) > 1e-12 else math.nan


def primary_contrasts(pairings: list[Pairing], values: Values, analysis: Analysis) -> list[ContrastResult]:
    """The contrasts on the primary metric, which are one family for Holm's correction."""
    metric, alpha, margin, sign = analysis.metric, analysis.alpha, analysis.margin, direction(analysis.metric)
    differences = [pairing.differences(values) for pairing in pairings]
    estimates = [Estimate.of(each, p.sampling) for each, p in zip(differences, pairings, strict=True)]
    equivalence = holm([estimate.p_equivalence(margin) for estimate in estimates])
    if analysis.hypothesis == "non_inferiority":
        p_values = [estimate.p_above(-margin, sign) for estimate in estimates]
        inferior = holm([estimate.p_above(margin, -sign) for estimate in estimates])
        verdicts = [non_inferiority_verdict(*both, alpha) for both in zip(holm(p_values), inferior, strict=True)]
    else:
        p_values = [estimate.p_value() for estimate in estimates]
        tests = zip(estimates, holm(p_values), equivalence, strict=True)
        verdicts = [verdict(sign * estimate.value, p, p_within, alpha) for estimate, p, p_within in tests]
    rows = []
    for index, (pairing, estimate, adjusted) in enumerate(zip(pairings, estimates, holm(p_values), strict=True)):
        differing = pairing.differing_patients(metric)
        reason = why_descriptive(estimate, differing)
        se, df = estimate.error()
        seeds_needed, patients_needed = estimate.needed(margin, alpha / len(pairings))
        by_seed = differences[index][:, 0]
        rows.append(
            ContrastResult(
                **dict(pairing.row(metric, estimate, alpha)) | {"p_value": p_values[index]},
                p_adjusted=adjusted,
                verdict="descriptive" if reason else verdicts[index],
                exploratory=bool(analysis.exploratory),
                note=reason,
                kind=pairing.contrast.kind,
                p_equivalence=equivalence[index],
                se=se,
                df=df,
                seeds=estimate.seeds,
                unpaired_seeds=pairing.unpaired,
                differing_patients=differing,
                detectable_gap=estimate.detectable_gap(alpha / len(pairings)),
                seeds_needed=seeds_needed,
                patients_needed=None if pairing.sampling.sites else patients_needed,
                paired_t_test=PairedTTest(**paired_t_test(by_seed), shapiro_p=shapiro_p(by_seed)),
            )
        )
    return rows


def contrast_table(contrasts: list[ContrastResult]) -> pd.DataFrame:
    return pd.json_normalize([contrast.model_dump() for contrast in contrasts], sep="_")
