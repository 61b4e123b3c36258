"""Classification metrics, each with its leave-one-patient-out values.

Every metric comes as an array of shape (seeds, 1 + patients): column 0 is the metric on all images and
column 1 + p the metric without patient p. No loop over patients is needed, because each metric is a
function of sums from which one patient's share can be subtracted.
"""

from functools import cached_property

import numpy as np

from kneesearch.stats.names import ON_PROBABILITIES, ORDINAL, TITLES

CALIBRATION_BINS = 10


def ratio(top: np.ndarray, bottom: np.ndarray, empty: float = 0.0) -> np.ndarray:
    out = np.full(np.broadcast_shapes(top.shape, bottom.shape), empty)
    return np.divide(top, bottom, out=out, where=bottom != 0)


def calibration_bin(confidence: np.ndarray) -> np.ndarray:
    return np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


class Scores:
    """The metrics of one variant.

    Args:
        probabilities: (seeds, images, classes).
        labels: each image's class index.
        patients: each image's patient as an index from 0 without gaps. Left out, only column 0 is computed.
        predicted: (seeds, images) class indices. Left out, each image's largest probability decides.
    """

    def __init__(
        self,
        probabilities: np.ndarray,
        labels: np.ndarray,
        patients: np.ndarray | None = None,
        predicted: np.ndarray | None = None,
    ):
        self.probabilities = probabilities
        self.labels = labels
        self.patients = patients
        self.predicted = probabilities.argmax(-1) if predicted is None else predicted
        self.classes = probabilities.shape[-1]
        self._per_class: dict[str, np.ndarray] = {}

    @cached_property
    def confidence(self) -> np.ndarray:
        """(seeds, images): the probability of the predicted class."""
        return np.take_along_axis(self.probabilities, self.predicted[..., None], -1)[..., 0]

    def metric(self, name: str) -> np.ndarray:
        """One of `names.TITLES`. Averages run over the classes that have images."""
        name = {"auc": "macro_auc", "balanced_accuracy": "macro_recall"}.get(name, name)
        average, _, base = name.partition("_")
        if not base:
            return getattr(self, f"_{name}")()
        weights = self._actual if average == "weighted" else self._actual > 0
        total = (np.where(self._actual > 0, self.per_class(base), 0.0) * weights).sum(0)
        return ratio(total, weights.sum(0), np.nan)

    def per_class(self, name: str) -> np.ndarray:
        """One of `names.PER_CLASS`, one class against the rest: (classes, seeds, 1 + patients)."""
        if name not in self._per_class:
            self._per_class[name] = self._one_against_rest(name)
        return self._per_class[name]

    def rate(self, hits: np.ndarray, among: np.ndarray) -> np.ndarray:
        """The share of the images marked in `among` for which `hits` (seeds, images) is true."""
        return ratio(self._sum(hits & among), self._sum(among[None]), np.nan)

    def auc(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """The area under the ROC curve of `scores` (seeds, images), from placement values."""
        pairs = self._sum(positive[None]) * self._sum(~positive[None])
        return ratio(np.stack([self._pairs_won(row, positive) for row in scores]), pairs, np.nan)

    def _pairs_won(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        ranks = np.unique(scores, return_inverse=True)[1]
        negatives, positives = (np.bincount(ranks, side) for side in (~positive, positive))
        beaten = negatives.cumsum() - negatives / 2
        total = positives @ beaten
        if self.patients is None:
            return np.array([total])
        beaten_by = positives.sum() - positives.cumsum() + positives / 2
        involved = np.where(positive, beaten[ranks], beaten_by[ranks])
        # A pair of one patient's own images was counted from both of its sides.
        first = self.patients * len(scores)
        keys = first + ranks
        own = np.sort(keys[~positive])
        below = (own.searchsorted(keys, "left") + own.searchsorted(keys, "right")) / 2
        twice = positive * (below - own.searchsorted(first))
        return total - np.concatenate([[0], np.bincount(self.patients, involved - twice)])

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return self._sum_by(np.zeros(values.shape, int), 1, values)[0]

    def _sum_by(self, bins: np.ndarray, count: int, values: np.ndarray | None = None) -> np.ndarray:
        """Sums of `values` (or counts) in each bin: (count, seeds, 1 + patients)."""
        seeds = len(bins)
        columns = 1 if self.patients is None else int(self.patients.max()) + 2
        cells = (bins * seeds + np.arange(seeds)[:, None]) * columns
        if self.patients is not None:
            cells += 1 + self.patients
        weights = None if values is None else values.ravel()
        sums = np.bincount(cells.ravel(), weights, count * seeds * columns).reshape(count, seeds, columns)
        sums = sums.astype(float, copy=False)
        return sums if self.patients is None else sums.sum(-1, keepdims=True) - sums

    @cached_property
    def _actual(self) -> np.ndarray:
        return self._sum_by(self.labels[None], self.classes)

    @cached_property
    def _called(self) -> np.ndarray:
        return self._sum_by(self.predicted, self.classes)

    @cached_property
    def _hits(self) -> np.ndarray:
        return self._sum_by(self.predicted, self.classes, self.predicted == self.labels)

    @cached_property
    def _images(self) -> np.ndarray:
        return self._actual.sum(0)

    def _one_against_rest(self, name: str) -> np.ndarray:
        hits, actual, called, images = self._hits, self._actual, self._called, self._images
        match name:
            case "precision":
                return ratio(hits, called)
            case "recall":
                return ratio(hits, actual, np.nan)
            case "specificity":
                return ratio(images - actual - called + hits, images - actual, np.nan)
            case "f1":
                return ratio(2 * hits, actual + called)
            case "mcc":
                spread = actual * called * (images - actual) * (images - called)
                return ratio(hits * images - actual * called, np.sqrt(spread))
            case "auc":
                classes = range(self.classes)
                return np.stack([self.auc(self.probabilities[..., k], self.labels == k) for k in classes])
        raise KeyError(name)

    def _accuracy(self) -> np.ndarray:
        return ratio(self._hits.sum(0), self._images, np.nan)

    def _mae(self) -> np.ndarray:
        return ratio(self._sum(np.abs(self.predicted - self.labels)), self._images, np.nan)

    def _qwk(self) -> np.ndarray:
        grades = np.arange(self.classes)
        distance = (grades[:, None] - grades) ** 2
        by_chance = (np.tensordot(distance, self._actual, 1) * self._called).sum(0)
        return 1 - ratio(self._sum((self.predicted - self.labels) ** 2) * self._images, by_chance, np.nan)

    def _mcc(self) -> np.ndarray:
        actual, called, images = self._actual, self._called, self._images
        spread = (images**2 - (called**2).sum(0)) * (images**2 - (actual**2).sum(0))
        return ratio(self._hits.sum(0) * images - (actual * called).sum(0), np.sqrt(spread))

    def _brier(self) -> np.ndarray:
        errors = ((self.probabilities - np.eye(self.classes)[self.labels]) ** 2).sum(-1)
        return ratio(self._sum(errors), self._images, np.nan)

    def _ece(self) -> np.ndarray:
        gaps = self.confidence - (self.predicted == self.labels)
        per_bin = self._sum_by(calibration_bin(self.confidence), CALIBRATION_BINS, gaps)
        return ratio(np.abs(per_bin).sum(0), self._images, np.nan)


class ConfusionScores(Scores):
    """The metrics that need no probabilities, of (tables, true class, predicted class) counts or shares."""

    def __init__(self, confusions: np.ndarray):
        tables, classes, _ = confusions.shape
        labels, predicted = np.divmod(np.arange(classes**2), classes)
        super().__init__(np.empty((0, 0, classes)), labels, predicted=np.tile(predicted, (tables, 1)))
        self._cells = confusions.reshape(tables, -1)

    def _sum_by(self, bins: np.ndarray, count: int, values: np.ndarray | None = None) -> np.ndarray:
        weighted = self._cells if values is None else self._cells * values
        return super()._sum_by(np.broadcast_to(bins, weighted.shape), count, weighted)


def available(ordered: bool, has_probabilities: bool = True) -> list[str]:
    """The metrics that can be computed, for classes with or without a known order."""
    names = [name for name in TITLES if ordered or name not in ORDINAL]
    return [name for name in names if has_probabilities or name not in ON_PROBABILITIES]


def score(
    probabilities: np.ndarray, labels: np.ndarray, *, ordered: bool, predicted: np.ndarray | None = None
) -> dict[str, float]:
    """Every metric of one run's (images, classes) probabilities, and its cross-entropy as `loss`.

    `predicted` gives each image's class index. Left out, the largest probability decides.
    """
    probabilities = probabilities.astype(float)
    scores = Scores(probabilities[None], labels, predicted=None if predicted is None else predicted[None])
    of_truth = probabilities[np.arange(len(labels)), labels]
    loss = float(-np.log(np.maximum(of_truth, 1e-12)).mean())
    return {"loss": loss} | {name: float(scores.metric(name)[0, 0]) for name in available(ordered)}
