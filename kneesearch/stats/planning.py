"""How wide a contrast's interval is likely to be, before any training.

The noise of one run's score comes from a made-up model of middling skill, scored on the planned classes. The
shares of it that remain in a contrast were measured on the validation data of small CNNs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from kneesearch.stats.advice import advice
from kneesearch.stats.inference import Estimate, Sampling, skill_of
from kneesearch.stats.metrics import Scores
from kneesearch.stats.names import ON_PROBABILITIES

MADE_UP_IMAGES = 4000
READING_ERROR = 1.4
"""The made-up model's error, in standard deviations of the true class index."""
EXPECTED_MCC = 0.3
LIKENESS_OF_TWO_KNEES = 0.4
"""The correlation of the errors on a patient's two images. Any further image counts as a repeat, with 1."""
OWN_TO_A_SEED = 0.2
"""E, as a share of the variance of one run's score."""
OWN_TO_A_SEED_WITH_GRADES = 0.42
"""The same where one of three or more classes is predicted, which changes more often from run to run."""
OWN_TO_A_SEED_IN_AUC = 0.4
"""The same for an AUC, in which every change of rank counts."""
SHARED = 0.18
"""c, as a share of E."""
TRAINING_NOISE = 0.8
"""The variance between seeds beyond E, as a multiple of one run's variance on a test set of the training size."""
TUNING_LUCK = 2.0
"""The factor on that variance when each seed has a search of its own."""


@dataclass(frozen=True)
class Precision:
    half_width: float
    """The expected interval is the difference plus or minus this. It is NaN with fewer than two seeds."""
    margin: float
    advice: str
    """A sentence on the seeds and patients that would reach the margin. It is empty if the plan does."""

    @property
    def out_of_reach(self) -> bool:
        """The interval is expected to be wider than the margin, so a difference of that size would go unseen."""
        return self.half_width > self.margin


def variance_of_one_image(metric: str, class_counts: Sequence[int]) -> float:
    """The variance of the made-up model's score, times the number of images."""
    shares = np.array([count for count in class_counts if count]) / sum(class_counts)
    grades = np.arange(len(shares))
    labels = np.repeat(grades, np.ceil(MADE_UP_IMAGES * shares).astype(int))
    if len(grades) < 2:
        return np.nan
    error = READING_ERROR * labels.std()
    readings = labels + error * np.random.default_rng(0).normal(size=len(labels))
    chances = softmax(np.log(shares) - ((readings[:, None] - grades) / error) ** 2 / 2, 1)
    predicted = np.quantile(readings, shares.cumsum()[:-1]).searchsorted(readings)
    values = Scores(chances[None], labels, np.arange(len(labels)), predicted[None]).metric(metric)
    return float(len(labels) ** 2 * np.nanvar(values[0, 1:]))


def own_share(metric: str, classes: int) -> float:
    if metric.endswith("auc"):
        return OWN_TO_A_SEED_IN_AUC
    return OWN_TO_A_SEED_WITH_GRADES if classes > 2 and metric not in ON_PROBABILITIES else OWN_TO_A_SEED


def expected_precision(
    metric: str,
    class_counts: Sequence[int],
    *,
    images_per_test_patient: Sequence[int],
    training_images: int,
    seeds: int,
    folds: int = 1,
    folds_are_sites: bool = False,
    tuned_per_seed: bool = False,
    margin: float = 0.02,
    alpha: float = 0.05,
) -> Precision:
    """The expected interval of a contrast between two variants that are alike.

    Args:
        class_counts: the images of each class, in order of severity. Only their proportions matter.
        images_per_test_patient: a count for each test patient; with folds, for all patients. A few patients with
            many images widen the interval, so the totals would not do.
        training_images: with folds, those of one fold.

    Example:
        >>> expected_precision(
        ...     "macro_f1", [165, 165], images_per_test_patient=[1] * 66, training_images=230, seeds=5
        ... ).out_of_reach
        True

    This is a rough guide. Variants that differ much, such as two model families, give wider intervals, and so do
    sites that differ.
    """
    of_one_image = variance_of_one_image(metric, class_counts)
    sizes, test_patients = np.array(images_per_test_patient), len(images_per_test_patient)
    design_effect = np.average(np.where(sizes > 1, sizes - 1 + LIKENESS_OF_TWO_KNEES, 1), weights=sizes)
    own = float(of_one_image / sizes.sum() * design_effect) * own_share(metric, len(class_counts))
    # A seed's score is the mean of its folds' trainings.
    of_training = TRAINING_NOISE * of_one_image / training_images / folds
    if tuned_per_seed:
        of_training *= TUNING_LUCK
    sampling = Sampling(folds, folds_are_sites and folds > 1, skill=skill_of(np.array(EXPECTED_MCC), test_patients))
    units = folds if sampling.sites else test_patients
    estimate = Estimate(0, seeds, units, own + of_training, own, SHARED * own, sampling)
    if seeds < 2 or units < 2:
        return Precision(np.nan, margin, "")
    return Precision(estimate.half_width(alpha), margin, advice(estimate, margin, alpha))
