"""False positives and power of the default test under cross-validation, with three real and fast learners.

    python benchmarks/pooled_folds.py [REPLICATES]

Each variant sees its own half of a set of features. Under the null both halves are equally telling, so neither
variant is the better method. Every replicate draws new patients, and tests them once by five pooled folds and
once by a single held-out fifth. A second table leaves out whole sites, where each variant has luck of its own.
"""

import sys
from itertools import product

import numpy as np

from kneesearch.stats.inference import Estimate, Sampling, skill_of
from kneesearch.stats.metrics import Scores

FOLDS, SEEDS, CLASSES, FEATURES, HIDDEN = 5, 5, 3, 8, 32
SIGNALS = {"strong": 0.6, "middling": 0.35, "weak": 0.2, "none": 0.0}
WEAKER = 0.7
"""For power, the second variant's strong signal is multiplied by this."""
ALPHA, TARGET = 0.05, 0.06


def outside_each_fold(left, right, folds):
    """(folds, seeds, a, b): the product of (seeds, images, a) and (seeds, images, b) over each training part."""
    parts = np.stack([left[:, folds == fold].mT @ right[:, folds == fold] for fold in range(folds.max() + 1)])
    return parts.sum(0) - parts


def extreme_learning_machine(features, targets, folds, rng):
    """Ridge regression on a hidden layer that is drawn from the seed."""
    weights, biases = rng.normal(size=(SEEDS, FEATURES, HIDDEN)) / FEATURES**0.5, rng.normal(size=HIDDEN)
    hidden = np.tanh((features @ weights + biases).astype(np.float32))
    gram, moments = (outside_each_fold(hidden, right, folds) for right in (hidden, targets[None]))
    return (hidden @ np.linalg.solve(gram + np.eye(HIDDEN), moments).astype(np.float32)).argmax(-1)


def nearest_centroid(features, targets, folds, rng):
    """A stable learner: the seed only weights the training images a little."""
    weighted = targets * rng.uniform(0.5, 1.5, size=(SEEDS, len(targets), 1))
    sums = outside_each_fold(weighted, np.column_stack([features, np.ones(len(features))])[None], folds)
    centroids = sums[..., :-1] / (sums[..., -1:] + 1e-9)
    return (features @ centroids.mT - (centroids**2).sum(-1)[..., None, :] / 2).argmax(-1)


def random_tree(features, targets, folds, rng):
    """An unstable learner: the seed draws five splits, and each of the 32 leaves votes."""
    columns = np.stack([rng.permutation(FEATURES)[:5] for _ in range(SEEDS)])
    leaf = ((features[:, columns] > 0.5 * rng.normal(size=columns.shape)) @ 2 ** np.arange(5)).T
    votes = outside_each_fold(np.eye(32, dtype=np.float32)[leaf], targets[None], folds)
    winners = (votes + rng.random(votes.shape[1:])).argmax(-1)
    return winners[:, np.arange(SEEDS)[:, None], leaf]


LEARNERS = {
    "extreme learning machine": extreme_learning_machine,
    "nearest centroid": nearest_centroid,
    "random tree": random_tree,
}


def out_of_fold(learner, folds, signals, rng):
    """New patients' labels, and each variant's (seeds, images) classes. A signal is a number, or one an image."""
    images = np.arange(len(folds))
    labels = rng.integers(CLASSES, size=len(folds) // 2)[images // 2]
    targets, called = np.eye(CLASSES, dtype=np.float32)[labels], []
    for signal in signals:
        noise = rng.normal(size=(len(folds) // 2, FEATURES))[images // 2] + rng.normal(size=(len(folds), FEATURES))
        by_fold = learner((signal * (labels - 1))[:, None] + noise, targets, folds, rng)
        called.append(by_fold[folds, :, images].T)
    return labels, called


def differences(labels, called, units):
    one, other = (Scores(np.empty((0, 0, CLASSES)), labels, units, each).metric("macro_f1") for each in called)
    return one - other


def sampling_of(labels, called, folds):
    mcc = Scores(np.empty((0, 0, CLASSES)), labels, None, np.concatenate(called)).metric("mcc")
    return Sampling(folds, skill=skill_of(mcc, len(labels) // 2))


def fold_rejections(learner, images, signals, replicates):
    """How often the test rejects: on pooled folds, on them without the correction, and on one held-out fifth."""
    rng, patients = np.random.default_rng([images, *(round(100 * s) for s in signals)]), np.arange(images) // 2
    folds, rejected = patients % FOLDS, np.zeros(3)
    for _ in range(replicates):
        labels, called = out_of_fold(LEARNERS[learner], folds, signals, rng)
        pooled, rows = differences(labels, called, patients), folds == 0
        fifth = differences(labels[rows], [each[:, rows] for each in called], patients[: rows.sum()])
        estimates = Estimate.of(pooled, sampling_of(labels, called, FOLDS)), Estimate.of(pooled), Estimate.of(fifth)
        rejected += [estimate.p_value() < ALPHA for estimate in estimates]
    return rejected / replicates


def site_rejections(sites, spread, replicates, images=300):
    """How often the test rejects with sites of unequal size as its units, and with patients as its units."""
    rng, patients = np.random.default_rng([sites, round(100 * spread)]), np.arange(images) // 2
    folds, rejected = (sites * (patients / (images // 2)) ** 1.5).astype(int), np.zeros(2)
    for _ in range(replicates):
        signals = SIGNALS["strong"] * np.exp(spread * rng.normal(size=(2, sites)))[:, folds]
        labels, called = out_of_fold(nearest_centroid, folds, signals, rng)
        by_site = Estimate.of(differences(labels, called, folds), Sampling(sites, sites=True))
        by_patient = Estimate.of(differences(labels, called, patients), sampling_of(labels, called, sites))
        rejected += [by_site.p_value() < ALPHA, by_patient.p_value() < ALPHA]
    return rejected / replicates


def main(replicates=2000):
    print(f"| learner | images | {' | '.join(SIGNALS)} | power, folds | power, one fifth |\n{'| --- ' * 8}|")
    worst, least_gain, strong = 0, np.inf, SIGNALS["strong"]
    for images, learner in product((200, 1000), LEARNERS):
        null = [fold_rejections(learner, images, (signal, signal), replicates) for signal in SIGNALS.values()]
        power, _, of_fifth = fold_rejections(learner, images, (strong, WEAKER * strong), replicates)
        cells = " | ".join(f"{100 * corrected:.1f} ({100 * plain:.1f})" for corrected, plain, _ in null)
        print(f"| {learner} | {images} | {cells} | {100 * power:.0f} | {100 * of_fifth:.0f} |", flush=True)
        worst, least_gain = max(worst, *(rates[0] for rates in null)), min(least_gain, power / of_fifth)
    print(f"\n| sites | sites alike | sites differ |\n{'| --- ' * 3}|")
    for sites in (3, 5, 10):
        null = [site_rejections(sites, spread, replicates) for spread in (0, 0.5)]
        print(f"| {sites} | {' | '.join(f'{100 * a:.1f} ({100 * b:.1f})' for a, b in null)} |", flush=True)
        worst = max(worst, *(rates[0] for rates in null))
    print(
        f"\nHighest false positives: {worst:.1%}; target {TARGET:.0%}. Least gain in power: {least_gain:.2f}; target 2."
    )
    sys.exit(int(worst > TARGET or least_gain < 2))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
