"""The default test: Obuchowski-Rockette-Hillis with seeds as readers and a jackknife over patients.

Two parts are ours, chosen by simulation: the floor under the variance between seeds, and the second term of
the degrees of freedom. Cross-validation adds a factor after Nadeau and Bengio (2003). docs/statistics.md has the
formulas, whose letters the comments here use.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from kneesearch.stats.analysis import METHOD

POWER = 0.8
ROUNDING_NOISE = 1e-24
MOST_SEEDS = 1000
MOST_PATIENTS = 1_000_000
FEW_SEEDS_WEIGHT = {2: 3.0, 3: 3.0, 4: 2.0}
"""k. Few seeds often agree by luck, so their term counts this many times in the degrees of freedom."""
OVERLAP_BY_SKILL = {1.0: 2.75, 3.0: 1.75}
"""f. Near chance, a model is made mostly of its training set's noise, and its folds' errors go together most."""


@dataclass(frozen=True)
class Sampling:
    """How the test predictions came about."""

    folds: int = 1
    sites: bool = False
    """The folds are sites, and the jackknife leaves out a site wherever it would leave out a patient."""
    method: int = METHOD
    skill: float = 0.0
    """z: how far the models are above chance, as their MCC times the root of the number of patients."""
    one_seed_intervals: bool = False
    """A single seed gets an interval over patients alone. Otherwise it gets none."""

    @property
    def overlap(self) -> float:
        """The factor on the patients' variance that allows for the training data which the folds share."""
        if self.folds == 1 or self.method == 1:
            return 1.0
        if self.sites:
            return 1 + self.folds / (self.folds - 1)
        return float(np.interp(self.skill, list(OVERLAP_BY_SKILL), list(OVERLAP_BY_SKILL.values())))


ONE_TEST_SET = Sampling()


def skill_of(mcc: np.ndarray, patients: int) -> float:
    """From the MCC of each run."""
    return float(mcc.mean()) * math.sqrt(patients)


@dataclass(frozen=True)
class Estimate:
    """A metric, or a difference in one, with both sources of its uncertainty."""

    value: float  # D
    seeds: int
    patients: int
    between_seeds: float  # s2
    own_to_a_seed: float  # E: the patient noise that differs from seed to seed
    shared: float  # c: the patient noise that all seeds have in common
    sampling: Sampling = ONE_TEST_SET

    @classmethod
    def of(cls, values: np.ndarray, sampling: Sampling = ONE_TEST_SET) -> "Estimate":
        """From (seeds, 1 + patients) values, as `metrics.Scores` gives them."""
        full, without = values[:, 0], values[:, 1:]
        seeds, patients = without.shape
        if seeds < 2 or patients < 2:
            mean = float(full.mean()) if seeds else math.nan
            own = (patients - 1) * float(without.var()) if seeds == 1 and patients > 1 else math.nan
            return cls(mean, seeds, patients, math.nan, own, math.nan, sampling)
        of_mean = (patients - 1) * without.mean(0).var()  # U
        of_each = (patients - 1) * without.var(1).mean()  # W
        shared = (seeds * of_mean - of_each) / (seeds - 1)  # C
        between, own, common = map(float, (full.var(ddof=1), of_each - shared, np.maximum(shared, 0)))
        return cls(float(full.mean()), seeds, patients, between, own, common, sampling)

    def error(self, seeds: int | None = None, patients: int | None = None) -> tuple[float, float]:
        """The standard error and degrees of freedom: of this study, or of one of another size."""
        seeds, patients = seeds or self.seeds, patients or self.patients
        if math.isnan(self.between_seeds + self.shared):
            return math.nan, math.nan
        shrink = self.patients / patients
        a = (max(self.between_seeds - self.own_to_a_seed, 0) + self.own_to_a_seed * shrink) / seeds
        c = self.shared * shrink * self.sampling.overlap
        if a + c < ROUNDING_NOISE:
            return 0.0, math.nan
        weighted = a * FEW_SEEDS_WEIGHT.get(seeds, 1) if self.sampling.method > 1 else a
        df = (weighted + c) ** 2 / (weighted**2 / (seeds - 1) + c**2 / (patients - 1))
        return math.sqrt(a + c), min(df, patients - 1) if self.sampling.sites else df

    def half_width(self, alpha: float, seeds: int | None = None, patients: int | None = None) -> float:
        se, df = self.error(seeds, patients)
        return float(stdtrit(df, 1 - alpha / 2)) * se

    @property
    def patients_only(self) -> bool:
        return self.seeds == 1 and self.sampling.one_seed_intervals

    def interval(self, alpha: float) -> tuple[float, float]:
        """NaN where there is no spread to measure: never an interval of no width."""
        half = self.half_width(alpha)
        if self.patients_only and self.own_to_a_seed > ROUNDING_NOISE:
            se = math.sqrt(self.own_to_a_seed * self.sampling.overlap)
            half = float(stdtrit(self.patients - 1, 1 - alpha / 2)) * se
        return self.value - half, self.value + half

    def _tail(self, distance: float) -> float:
        se, df = self.error()
        return float(stdtr(df, -distance / se)) if se > 0 else math.nan

    def p_value(self) -> float:
        return 1.0 if self.value == 0 else 2 * self._tail(abs(self.value))

    def p_equivalence(self, margin: float) -> float:
        """Two one-sided tests that the value lies within plus or minus `margin`."""
        return self._tail(margin - abs(self.value))

    def p_above(self, bound: float, sign: int) -> float:
        """The one-sided test that `sign` times the value lies above `bound`."""
        return self._tail(sign * self.value - bound)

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
