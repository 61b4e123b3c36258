"""The report's figures."""

import numpy as np
from matplotlib.figure import Figure

from kneesearch.report.kinds import Report, SweepReport, TuningReport
from kneesearch.report.plotting import WIDTH, coloured, panels
from kneesearch.report.sweep_figures import cost_against_score, learning_curves, score_against_share, tuning_history
from kneesearch.stats.metrics import CALIBRATION_BINS, Scores, calibration_bin, ratio
from kneesearch.stats.names import TITLES, direction
from kneesearch.stats.predictions import Predictions
from kneesearch.stats.result_types import Results

VERDICT_COLOURS = {
    **dict.fromkeys(("helps", "non-inferior"), "#0b7a53"),
    **dict.fromkeys(("hurts", "inferior"), "#c0392b"),
    **dict.fromkeys(("equivalent", "negligible"), "#2465a8"),
}


def forest(results: Results) -> Figure:
    contrasts, margin = results.contrasts, results.margin
    figure = Figure((WIDTH, 0.9 + 0.42 * len(contrasts)))
    labels = [f"{contrast.variant}\nagainst {contrast.reference}" for contrast in contrasts]
    longest = max(len(line) for label in labels for line in label.splitlines())
    height = figure.get_figheight()
    figure.subplots_adjust(min(0.55, 0.04 + 0.008 * longest), 0.6 / height, 0.87, 1 - 0.2 / height)
    axes = figure.add_subplot()
    sign = direction(results.metric)
    if results.hypothesis == "non_inferiority":
        axes.axvline(-sign * margin, color="#c0392b", linestyle="--", linewidth=1)
        marked = f"dashed: worse by the margin of {margin:g}"
    else:
        axes.axvspan(-margin, margin, color="#eceff3")
        marked = f"shaded: within the margin of {margin:g}"
    axes.axvline(0, color="#555", linewidth=0.8)
    for row, contrast in enumerate(contrasts):
        colour = VERDICT_COLOURS.get(contrast.verdict, "#555")
        axes.plot([contrast.ci_low, contrast.ci_high], [row, row], color=colour, linewidth=1.8)
        axes.plot(
            contrast.difference,
            row,
            "s",
            color=colour,
            markerfacecolor="white" if contrast.exploratory else colour,
        )
        axes.text(1.02, row, contrast.verdict, color=colour, va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(range(len(contrasts)), labels)
    axes.set_ylim(len(contrasts) - 0.5, -0.5)
    side = "right" if sign > 0 else "left"
    axes.set_xlabel(f"difference in {TITLES[results.metric]} ({side} is better; {marked})")
    return figure


def mean_roc(scores: np.ndarray, positive: np.ndarray, false_rates: np.ndarray) -> np.ndarray:
    """The true positive rate at these false positive rates, averaged over seeds."""
    thresholds = np.quantile(scores[:, ~positive], 1 - false_rates, axis=1, method="inverted_cdf")
    positives = np.sort(scores[:, positive], axis=1)
    below = [row.searchsorted(own, "right") for row, own in zip(positives, thresholds.T, strict=True)]
    return np.where(false_rates < 1, 1 - np.mean(below, 0) / positive.sum(), 1)


def roc_and_calibration(results: Results, predictions: Predictions) -> Figure:
    labels = predictions.labels
    present = [k for k in np.unique(labels)[:11] if (labels != k).any()]
    figure, (*by_class, calibration) = panels(results.variants, len(present) + 1)
    rates = np.linspace(0, 1, 101)
    for variant, colour in coloured(results.variants):
        runs = predictions.variants[variant.name]
        p = runs.probabilities
        for axes, k in zip(by_class, present, strict=True):
            axes.plot([0, *rates], [0, *mean_roc(p[..., k], labels == k, rates)], color=colour, linewidth=1)
        confidence = Scores(p, labels, predicted=runs.predicted).confidence.ravel()
        right = (runs.predicted == labels).ravel()
        counts, *sums = (
            np.bincount(calibration_bin(confidence), w, CALIBRATION_BINS) for w in (None, confidence, right)
        )
        calibration.plot(*(ratio(total, counts)[counts > 0] for total in sums), ".-", color=colour, linewidth=1)
    for axes, k in zip(by_class, present, strict=True):
        axes.set(
            title=f"ROC: {predictions.classes[k]} against the rest",
            xlabel="1 - specificity",
            ylabel="sensitivity",
        )
    calibration.set(title="Calibration", xlabel="confidence", ylabel="share that is right")
    for axes in (*by_class, calibration):
        axes.plot([0, 1], [0, 1], ":", color="#999", linewidth=0.8)
        axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    return figure


def make_figures(report: Report, predictions: Predictions | None) -> dict[str, Figure]:
    """By file name. Call this, and save them, under `plotting.STYLE`."""
    figures = {}
    if not isinstance(report, TuningReport):
        if report.contrasts:
            figures["forest"] = forest(report)
        if predictions:
            figures["roc_and_calibration"] = roc_and_calibration(report, predictions)
    if isinstance(report, SweepReport):
        figures |= {"learning_curves": learning_curves(report), "cost_against_score": cost_against_score(report)}
        if report.scores_by_share():
            figures["score_against_share"] = score_against_share(report)
    if isinstance(report, SweepReport | TuningReport) and report.trials:
        figures["tuning_history"] = tuning_history(report)
    if report.synthetic:
        for figure in figures.values():
            figure.text(0.995, 0.995, "synthetic data", ha="right", va="top", color="#a15c00", fontsize=7)
    return figures
