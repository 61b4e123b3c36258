"""False positives and power of the default test and of the paired t-test, by seeded simulation.

    python benchmarks/false_positives.py [REPLICATES]

A model reads each knee's true grade with an error. Part of the error is the same for all models. Another
belongs to the variant and the patient, whatever the seed: that is patient noise. Each run also has a skill and
a bias of its own: that is seed noise. Under the null both variants are drawn alike.
"""

import sys
from itertools import product

import numpy as np

from kneesearch.stats.inference import Estimate, paired_t_test
from kneesearch.stats.metrics import Scores

METRICS = ("accuracy", "macro_f1", "qwk")
SHARES = np.array([639, 296, 447, 223, 51]) / 1656  # The KL test set's.
# Standard deviations of the variant's error on a patient, and of a run's log skill and bias.
NOISE = {"seed-dominated": (0.0, 0.12), "mixed": (0.15, 0.05), "patient-dominated": (0.35, 0.0)}
ALPHA = 0.05
TARGET = 0.06
GAIN = 0.15
"""For power, the second variant's errors are this much smaller."""


def draw_runs(rng, noise, seeds, images, gain=0.0):
    """The labels of new patients with two knees each, and each of two variants' (seeds, images) classes."""
    of_patients, of_seeds = NOISE[noise]
    patients = np.arange(images) // 2

    def per_knee():
        return (rng.normal(size=images // 2)[patients] + rng.normal(size=images)) / 2**0.5

    first, other = rng.choice(5, (2, images), p=SHARES)
    labels = np.where(rng.random(images) < 0.5, first[2 * patients], other)
    common, called = 0.55 * per_knee(), []
    for size in (1, 1 - gain):
        skill, bias = of_seeds * rng.normal(size=(2, seeds, 1))
        error = common + of_patients * per_knee() + 0.2 * rng.normal(size=(seeds, images))
        called.append((labels + size * np.exp(skill) * error + bias).round().clip(0, 4).astype(int))
    return labels, called


def scores_of(labels, called):
    return Scores(np.empty((0, 0, len(SHARES))), labels, np.arange(len(labels)) // 2, called)


def rejections(noise, seeds, images, replicates, gain=0.0):
    """For each metric, how often the default test and the t-test reject."""
    rng = np.random.default_rng([seeds, images, list(NOISE).index(noise)])
    rejected = np.zeros((len(METRICS), 2))
    for _ in range(replicates):
        labels, called = draw_runs(rng, noise, seeds, images, gain)
        scores = [scores_of(labels, each) for each in called]
        for index, metric in enumerate(METRICS):
            difference = scores[1].metric(metric) - scores[0].metric(metric)
            p_values = Estimate.of(difference).p_value(), paired_t_test(difference[:, 0])["p_value"]
            rejected[index] += np.array(p_values) < ALPHA
    return rejected / replicates


def main(replicates=3000):
    print("| noise | seeds | images | false positives, default | t-test | power, default | t-test |")
    print("| --- " * 7 + "|")
    worst = 0
    for noise, seeds, images in product(NOISE, (3, 4, 5, 10), (200, 1656)):
        null = rejections(noise, seeds, images, replicates)
        power = rejections(noise, seeds, images, replicates // 3, GAIN)
        cells = [
            " / ".join(f"{100 * rate:.{digits}f}" for rate in rates[:, test])
            for rates, digits in ((null, 1), (power, 0))
            for test in (0, 1)
        ]
        print(f"| {noise} | {seeds} | {images} | {' | '.join(cells)} |", flush=True)
        worst = max(worst, null[:, 0].max())
    print(f"\nPercentages, for {' / '.join(METRICS)}. Highest false positives: {worst:.1%}; target {TARGET:.0%}.")
    sys.exit(int(worst > TARGET))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
