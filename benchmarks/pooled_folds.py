"""False positives of the default test on pooled cross-validation, with a real and fast learner.

    python benchmarks/pooled_folds.py [REPLICATES]

The learner is an extreme learning machine, whose hidden layer is drawn from the seed. Each variant sees its
own half of a set of equally telling features, so neither is the better method. Every replicate draws new
patients, and tests them once by five pooled folds and once by a single held-out fifth.
"""

import sys

import numpy as np

from kneesearch.stats.inference import Estimate
from kneesearch.stats.metrics import Scores

FOLDS, SEEDS, CLASSES, FEATURES, HIDDEN = 5, 5, 3, 8, 32


def out_of_fold(features, labels, folds, rng):
    hidden = np.tanh(features @ rng.normal(size=(SEEDS, FEATURES, HIDDEN)) / FEATURES**0.5 + rng.normal(size=HIDDEN))
    outputs = np.empty((SEEDS, len(labels), CLASSES))
    for fold in range(FOLDS):
        train, targets = hidden[:, folds != fold], np.eye(CLASSES)[labels[folds != fold]]
        weights = np.linalg.solve(train.mT @ train + np.eye(HIDDEN), train.mT @ targets)
        outputs[:, folds == fold] = hidden[:, folds == fold] @ weights
    return outputs


def main(replicates=2000):
    print("| images | pooled folds | one held-out fifth |\n| --- | --- | --- |")
    for images in (200, 1000):
        rng, patients = np.random.default_rng(images), np.arange(images) // 2
        folds, rejected = patients % FOLDS, np.zeros(2)
        for _ in range(replicates):
            labels = rng.integers(CLASSES, size=images // 2)[patients]
            noise = rng.normal(size=(2, images // 2, FEATURES))[:, patients] + rng.normal(size=(2, images, FEATURES))
            outputs = [out_of_fold(0.6 * (labels[:, None] - 1) + half, labels, folds, rng) for half in noise]
            for index, rows in enumerate((folds >= 0, folds == 0)):
                tested = np.arange(rows.sum()) // 2
                one, other = (Scores(output[:, rows], labels[rows], tested).metric("macro_f1") for output in outputs)
                rejected[index] += Estimate.of(one - other).p_value() < 0.05
        print(f"| {images} | {rejected[0] / replicates:.1%} | {rejected[1] / replicates:.1%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
