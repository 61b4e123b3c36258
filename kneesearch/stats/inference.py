"""The default test: Obuchowski-Rockette-Hillis with seeds as readers and a jackknife over patients.

Two parts are ours, chosen by simulation: the floor under the variance between seeds, and the second term of
the degrees of freedom. docs/statistics.md has the formulas, whose letters the comments here use.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

POWER = 0.8
MOST_SEEDS = 1000
MOST_PATIENTS = 1_000_000


@dataclass(frozen=True)
class Estimate:
    """A metric, or a difference in one, with both sources of its uncertainty."""

    value: float  # D
    seeds: int
    patients: int
    between_seeds: float  # s2
    own_to_a_seed: float  # E: the patient noise that differs from seed to seed
    shared: float  # c: the patient noise that all seeds have in common

    @classmethod
    def of(cls, values: np.ndarray) -> "Estimate":
        """From (seeds, 1 + patients) values, as `metrics.Scores` gives them."""
        full, without = values[:, 0], values[:, 1:]
        seeds, patients = without.shape
        if seeds < 2 or patients < 2:
            return cls(float(full.mean()) if seeds else math.nan, seeds, patients, *[math.nan] * 3)
        of_mean = (patients - 1) * without.mean(0).var()  # U
        of_each = (patients - 1) * without.var(1).mean()  # W
        shared = (seeds * of_mean - of_each) / (seeds - 1)  # C
        variances = full.var(ddof=1), of_each - shared, np.maximum(shared, 0)
        return cls(float(full.mean()), seeds, patients, *map(float, variances))

    def error(self, seeds: int | None = None, patients: int | None = None) -> tuple[float, float]:
        """The standard error and degrees of freedom: of this study, or of one of another size."""
        seeds, patients = seeds or self.seeds, patients or self.patients
        if math.isnan(self.between_seeds + self.shared):
            return math.nan, math.nan
        shrink = self.patients / patients
        a = (max(self.between_seeds - self.own_to_a_seed, 0) + self.own_to_a_seed * shrink) / seeds
        c = self.shared * shrink
        if a + c < 1e-24:  # Rounding noise.
            return 0.0, math.nan
        return math.sqrt(a + c), (a + c) ** 2 / (a**2 / (seeds - 1) + c**2 / (patients - 1))

    def interval(self, alpha: float) -> tuple[float, float]:
        """NaN where there is no spread to measure: never an interval of no width."""
        se, df = self.error()
        half = float(stdtrit(df, 1 - alpha / 2)) * se
        return self.value - half, self.value + half

    def _tail(self, distance: float) -> float:
        se, df = self.error()
        return float(stdtr(df, -distance / se)) if se > 0 else math.nan

    def p_value(self) -> float:
        return 1.0 if self.value == 0 else 2 * self._tail(abs(self.value))

    def p_equivalence(self, margin: float) -> float:
        """Two one-sided tests that the value lies within plus or minus `margin`."""
        return self._tail(margin - abs(self.value))

    def detectable_gap(self, alpha: float, seeds: int | None = None, patients: int | None = None) -> float:
        """The smallest difference that a test at `alpha` finds four times in five."""
        se, df = self.error(seeds, patients)
        return float(stdtrit(df, 1 - alpha / 2) + stdtrit(df, POWER)) * se

    def needed(self, gap: float, alpha: float) -> tuple[int | None, int | None]:
        """The seeds that would detect `gap` with these patients, and the patients with these seeds."""

        def least(name: str, counts: range) -> int | None:
            index = bisect_left(counts, True, key=lambda n: self.detectable_gap(alpha, **{name: n}) <= gap)
            return counts[index] if index < len(counts) else None

        return least("seeds", range(3, MOST_SEEDS + 1)), least("patients", range(10, MOST_PATIENTS + 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values. A test that could not be made still counts, and stays NaN."""
    p = np.asarray(p_values, float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted.tolist()


def paired_t_test(differences: np.ndarray) -> dict[str, float]:
    """The SE-Transformer paper's method, done right. It sees the seeds and ignores the patients."""
    seeds = len(differences)
    mean = float(differences.mean()) if seeds else math.nan
    sd = float(differences.std(ddof=1)) if seeds > 1 else math.nan
    effect = mean / sd if sd > 1e-12 else math.nan
    p_value = 2 * float(stdtr(seeds - 1, -abs(effect) * math.sqrt(seeds)))
    return {"mean": mean, "sd": sd, "effect_size": effect, "p_value": p_value}
