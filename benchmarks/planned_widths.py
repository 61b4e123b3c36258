"""The planned half-width of an interval against the real one, on the test sets of small_trainings.py.

    python benchmarks/planned_widths.py CACHE_FOLDER

The real half-width is the median over the three pairs of variants, each with its fitted decision rule.
"""

import sys
from itertools import combinations

import numpy as np
from small_trainings import SEEDS, SETS, VARIANTS, load_folds, scored

from kneesearch.stats.inference import Estimate, Sampling, skill_of
from kneesearch.stats.planning import expected_precision

METRICS = ("macro_f1", "qwk", "accuracy", "balanced_accuracy", "auc")
TARGET = 1.5


def half_widths(folds, metric):
    scores = [scored(folds, variant, metric) for variant in VARIANTS]
    sizes, real = np.bincount(scores[0].patients), []
    for one, other in combinations(scores, 2):
        skill = skill_of(np.array([each.metric("mcc")[:, 0] for each in (one, other)]), len(sizes))
        estimate = Estimate.of(one.metric(metric) - other.metric(metric), Sampling(len(folds), skill=skill))
        real.append(estimate.half_width(0.05))
    training = folds[0].labels["train"]
    planned = expected_precision(
        metric,
        np.bincount(training),
        images_per_test_patient=sizes,
        training_images=len(training),
        seeds=len(SEEDS),
        folds=len(folds),
    )
    return planned.half_width, np.median(real)


def main(cache):
    sets, worst = [load_folds(cache, name) for name in SETS], 1
    print(f"| metric | {' | '.join(SETS)} |\n{'| --- ' * (1 + len(SETS))}|")
    for metric in METRICS:
        pairs = [half_widths(folds, metric) for folds in sets]
        print(f"| `{metric}` | {' | '.join(f'{plan:.3f}, {real:.3f} ({real / plan:.2f})' for plan, real in pairs)} |")
        worst = max(worst, *(max(pair) / min(pair) for pair in pairs))
    print(f"\nPlanned, real (their ratio). Largest factor: {worst:.2f}; target {TARGET}.")
    sys.exit(int(worst > TARGET))


if __name__ == "__main__":
    main(*sys.argv[1:])
