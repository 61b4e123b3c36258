"""False positives when `seeds: auto` chooses the number of seeds, on the simulation of false_positives.py.

    python benchmarks/auto_seeds.py [REPLICATES]

A run is as lucky on the validation images as on the test images, which is what could bias the rule. The margins
run from one that no number of seeds reaches to one that five usually do.
"""

import sys
from itertools import product

import numpy as np
from false_positives import ALPHA, NOISE, TARGET, draw_runs, scores_of

from kneesearch.stats.analysis import Analysis
from kneesearch.stats.inference import Estimate
from kneesearch.stats.stopping import FIRST_SEEDS, would_narrow

METRIC, LIMIT = "macro_f1", 20
MARGINS = (0.02, 0.05, 0.08, 0.12, 0.2)
SIZES = ((40, 200), (824, 1656))
"""Validation and test images."""


def stopped_rejections(noise, validation_images, test_images, replicates):
    """For each margin, the share of false positives and the mean number of seeds."""
    rng, totals = np.random.default_rng([test_images, list(NOISE).index(noise)]), np.zeros((len(MARGINS), 2))
    analyses = [Analysis([], METRIC, margin, ALPHA) for margin in MARGINS]
    for _ in range(replicates):
        labels, called = draw_runs(rng, noise, LIMIT, validation_images + test_images)
        validation, test = (
            np.subtract(*(scores_of(labels[rows], each[:, rows]).metric(METRIC) for each in called))
            for rows in (slice(validation_images), slice(validation_images, None))
        )
        so_far = {seeds: Estimate.of(validation[:seeds]) for seeds in range(FIRST_SEEDS, LIMIT)}
        for index, analysis in enumerate(analyses):
            stops = (
                n for n, estimate in so_far.items() if not would_narrow(estimate, analysis, test_images // 2, LIMIT)
            )
            seeds = next(stops, LIMIT)
            totals[index] += Estimate.of(test[:seeds]).p_value() < ALPHA, seeds
    return totals / replicates


def main(replicates=3000):
    print(
        f"| noise | images | {' | '.join(f'margin {margin}' for margin in MARGINS)} |\n{'| --- ' * (2 + len(MARGINS))}|"
    )
    worst = 0
    for noise, sizes in product(NOISE, SIZES):
        rows = stopped_rejections(noise, *sizes, replicates)
        cells = " | ".join(f"{100 * rate:.1f} ({seeds:.0f})" for rate, seeds in rows)
        print(f"| {noise} | {sizes[0]}, {sizes[1]} | {cells} |", flush=True)
        worst = max(worst, rows[:, 0].max())
    print(f"\nPercentages, with the mean number of seeds. Highest false positives: {worst:.1%}; target {TARGET:.0%}.")
    sys.exit(int(worst > TARGET))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
