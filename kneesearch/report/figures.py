"""The report's figures."""

import numpy as np

from kneesearch.report.flow import flow
from kneesearch.report.forest import forests
from kneesearch.report.kinds import ComparisonReport, Report, SweepReport, TuningReport
from kneesearch.report.lettering import wrapped
from kneesearch.report.plotting import Highlights, Plot, panels
from kneesearch.report.sweep_figures import cost_against_score, learning_curves, score_against_share
from kneesearch.report.tuning_figures import tuning_history, tuning_settings
from kneesearch.stats.metrics import CALIBRATION_BINS, Scores, calibration_bin, ratio
from kneesearch.stats.predictions import Predictions

LEAST_IN_A_BIN = 10
"""Of predictions, over all seeds. The share of correct ones among fewer would be mostly noise."""


def mean_roc(scores: np.ndarray, positive: np.ndarray, false_rates: np.ndarray) -> np.ndarray:
    """The true positive rate at these false positive rates, averaged over seeds."""
    thresholds = np.quantile(scores[:, ~positive], 1 - false_rates, axis=1, method="inverted_cdf")
    positives = np.sort(scores[:, positive], axis=1)
    below = [row.searchsorted(own, "right") for row, own in zip(positives, thresholds.T, strict=True)]
    return np.where(false_rates < 1, 1 - np.mean(below, 0) / positive.sum(), 1)


def roc_and_calibration(predictions: Predictions, highlights: Highlights) -> Plot:
    labels = predictions.labels
    present = [k for k in np.unique(labels) if (labels != k).any()]
    figure, (*by_class, calibration) = panels(highlights, len(present) + 1)
    rates = np.linspace(0, 1, 101)
    for name, runs in predictions.variants.items():
        p = runs.probabilities
        for axes, k in zip(by_class, present, strict=True):
            axes.plot([0, *rates], [0, *mean_roc(p[..., k], labels == k, rates)], linewidth=1, **highlights.style(name))
        confidence = Scores(p, labels, predicted=runs.predicted).confidence.ravel()
        right = (runs.predicted == labels).ravel()
        counts, *sums = (
            np.bincount(calibration_bin(confidence), w, CALIBRATION_BINS) for w in (None, confidence, right)
        )
        points = (ratio(total, counts)[counts >= LEAST_IN_A_BIN] for total in sums)
        calibration.plot(*points, ".-", linewidth=1, **highlights.style(name))
    for axes, k in zip(by_class, present, strict=True):
        title = wrapped(f"ROC: {predictions.classes[k]}")
        axes.set(title=title, xlabel="1 \N{MINUS SIGN} specificity", ylabel="sensitivity")
    calibration.set(title="Calibration", xlabel="predicted probability", ylabel="share of correct predictions")
    for axes in (*by_class, calibration):
        axes.plot([0, 1], [0, 1], ":", color="#999", linewidth=0.8)
        axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    return Plot(
        "ROC curves and calibration",
        "Each ROC curve is for one class against all others, averaged over seeds. In the calibration plot, a model on "
        f"the dotted line is correct as often as its probabilities say. A point needs {LEAST_IN_A_BIN} predictions.",
        figure,
    )


def make_plots(report: Report, predictions: Predictions | None, highlights: Highlights) -> dict[str, Plot]:
    """By file name. Call this, and save them, under `plotting.STYLE`."""
    plots: dict[str, Plot] = {}
    if not isinstance(report, TuningReport):
        plots |= forests(report)
        if predictions and report.has_probabilities:
            plots["roc_and_calibration"] = roc_and_calibration(predictions, highlights)
    if isinstance(report, SweepReport):
        if any(variant.curve for variant in report.variants):
            plots["learning_curves"] = learning_curves(report, highlights)
        plots["cost_against_score"] = cost_against_score(report, highlights)
        if report.scores_by_share():
            plots["score_against_share"] = score_against_share(report, highlights)
    if isinstance(report, SweepReport | TuningReport) and report.trials:
        if report.tuned_keys:
            plots["tuning_settings"] = tuning_settings(report, highlights)
        plots["tuning_history"] = tuning_history(report, highlights)
    if not isinstance(report, ComparisonReport):
        plots["flow"] = flow(report)
    if report.synthetic:
        for plot in plots.values():
            plot.figure.text(0.995, 0.995, "synthetic data", ha="right", va="top", color="#a15c00", fontsize=7)
    return plots
