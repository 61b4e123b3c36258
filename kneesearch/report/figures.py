"""The report's figures."""

import math
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from kneesearch.stats.metrics import CALIBRATION_BINS, calibration_bin, ratio
from kneesearch.stats.names import TITLES, direction
from kneesearch.stats.predictions import Predictions

Results = dict[str, Any]
STYLE: Any = {
    "text.parse_math": False,  # A variant's name is text, even with dollar signs.
    "svg.fonttype": "none",
    "svg.hashsalt": "kneesearch",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
WIDTH = 9.0
VERDICT_COLOURS = {"helps": "#0b7a53", "hurts": "#c0392b", "equivalent": "#2465a8", "negligible": "#2465a8"}
COLOURS = [mpl.colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]
"""Figures show as many variants as there are colours. The tables hold them all."""


def coloured(results: Results) -> Iterator[tuple[dict[str, Any], Any]]:
    return zip(results["variants"], COLOURS, strict=False)


def panels(results: Results, count: int, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    """Up to three panels a row, above a legend of the variants. Margins are in inches: a layout engine is slow."""
    columns = min(count, 3)
    rows, shown = math.ceil(count / columns), list(coloured(results))
    legend_columns = max(1, min(5, 110 // (8 + max(len(variant["name"]) for variant, _ in shown))))
    legend = 0.2 * math.ceil(len(shown) / legend_columns) + 0.1
    figure = Figure((WIDTH, rows * height + legend))
    total = figure.get_figheight()
    grid = figure.add_gridspec(
        rows,
        columns,
        left=0.07,
        right=0.98,
        top=1 - 0.3 / total,
        bottom=(legend + 0.5) / total,
        wspace=0.3,
        hspace=0.42,
    )
    lines = [Line2D([], [], color=colour, linewidth=3) for _, colour in shown]
    # A legend would drop a name that begins with an underscore.
    figure.legend(lines, [f" {variant['name']}" for variant, _ in shown], loc="lower center", ncols=legend_columns)
    return figure, [figure.add_subplot(grid[index]) for index in range(count)]


def log_if_wide(axes: Axes, values: list[float]) -> None:
    """Where the largest value would crowd the others into a corner."""
    if values and 0 < 8 * min(values) < max(values):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(values) < 100 * min(values) else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")


def forest(results: Results) -> Figure:
    contrasts, margin = results["contrasts"], results["margin"]
    figure = Figure((WIDTH, 0.9 + 0.42 * len(contrasts)))
    labels = [f"{contrast['variant']}\nagainst {contrast['reference']}" for contrast in contrasts]
    longest = max(len(line) for label in labels for line in label.splitlines())
    height = figure.get_figheight()
    figure.subplots_adjust(min(0.55, 0.04 + 0.008 * longest), 0.6 / height, 0.87, 1 - 0.2 / height)
    axes = figure.add_subplot()
    axes.axvspan(-margin, margin, color="#eceff3")
    axes.axvline(0, color="#555", linewidth=0.8)
    for row, contrast in enumerate(contrasts):
        colour = VERDICT_COLOURS.get(contrast["verdict"], "#555")
        axes.plot([contrast["ci_low"], contrast["ci_high"]], [row, row], color=colour, linewidth=1.8)
        axes.plot(
            contrast["difference"],
            row,
            "s",
            color=colour,
            markerfacecolor="white" if contrast["exploratory"] else colour,
        )
        axes.text(1.02, row, contrast["verdict"], color=colour, va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(range(len(contrasts)), labels)
    axes.set_ylim(len(contrasts) - 0.5, -0.5)
    side = "right" if direction(results["metric"]) > 0 else "left"
    axes.set_xlabel(
        f"difference in {TITLES[results['metric']]} ({side} is better; shaded: within the margin of {margin:g})"
    )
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
    figure, (*by_class, calibration) = panels(results, len(present) + 1)
    rates = np.linspace(0, 1, 101)
    for variant, colour in coloured(results):
        p = predictions.variants[variant["name"]].probabilities
        for axes, k in zip(by_class, present, strict=True):
            axes.plot([0, *rates], [0, *mean_roc(p[..., k], labels == k, rates)], color=colour, linewidth=1)
        confidence, right = p.max(-1).ravel(), (p.argmax(-1) == labels).ravel()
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


def learning_curves(results: Results) -> Figure:
    metric = results["metric"]
    shown = {
        "train_loss": "training loss",
        "val_loss": "validation loss",
        f"val_{metric}": f"validation {TITLES[metric]}",
    }
    figure, all_axes = panels(results, len(shown))
    for axes, (key, title) in zip(all_axes, shown.items(), strict=True):
        for variant, colour in coloured(results):
            values = [epoch[key] for epoch in variant["curve"]]
            axes.plot(range(1, len(values) + 1), values, color=colour, marker="." if len(values) < 20 else "")
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return figure


def cost_against_score(results: Results) -> Figure:
    shown = {
        "parameters": ("million parameters", 1e-6),
        "flops": ("GFLOP an image", 1e-9),
        "train_seconds": ("seconds of training", 1),
    }
    figure, all_axes = panels(results, len(shown))
    for axes, (key, (title, unit)) in zip(all_axes, shown.items(), strict=True):
        costs = [variant["costs"].get(key, math.nan) * unit for variant, _ in coloured(results)]
        for cost, (variant, colour) in zip(costs, coloured(results), strict=True):
            score = variant["metrics"][results["metric"]]
            axes.plot([cost, cost], [score["ci_low"], score["ci_high"]], color=colour, linewidth=1)
            axes.plot(cost, score["mean"], "o", color=colour)
        axes.set_xlabel(title)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        log_if_wide(axes, [cost for cost in costs if cost > 0])
    all_axes[0].set_ylabel(f"test {TITLES[results['metric']]}")
    return figure


def plot_trials(axes: Axes, trials: list[dict[str, Any]], colour: Any, places: list[float]) -> None:
    for state, marker in (("complete", "o"), ("pruned", "x")):
        scores = [trial["score"] if trial["state"] == state else math.nan for trial in trials]
        axes.plot(places, scores, marker, color=colour, markersize=5)


def plot_importance(axes: Axes, tuned: list[tuple[dict[str, Any], Any]], own_search: bool) -> None:
    keys = sorted({key for variant, _ in tuned for key in variant["importance"]})
    for place, (variant, colour) in enumerate(tuned):
        shares = [variant["importance"].get(key, 0) for key in keys]
        offset = 0.8 * (place + 0.5) / len(tuned) - 0.4
        axes.barh(np.arange(len(keys)) + offset, shares, 0.8 / len(tuned), color=colour)
    axes.set_yticks(range(len(keys)), [key.partition(".")[2] for key in keys])
    axes.set(title="Importance (fANOVA of the trials' ranks, seed 0)", xlim=(0, 1))
    if not keys:
        axes.text(0.5, 0.5, "not computed" if own_search else "too few trials", ha="center", transform=axes.transAxes)


def only_number_tuned(trials: list[dict[str, Any]]) -> str | None:
    """The key of a search over one number. Its importance is always 1, so its scores are shown instead."""
    keys = {key for trial in trials for key in trial["params"]}
    values = (trial["params"].get(key) for trial in trials for key in keys)
    return keys.pop() if len(keys) == 1 and all(type(value) in (int, float) for value in values) else None


def tuning_history(results: Results) -> Figure:
    tuned = [(v, colour) for v, colour in coloured(results) if v.get("tuned_as") == v["name"]]
    figure, (history, beside) = panels(results, 2, 3.2)
    key = only_number_tuned(results["trials"])
    for place, (variant, colour) in enumerate(tuned):
        own = [trial for trial in results["trials"] if trial["variant"] == variant["name"]]
        offset = 0.4 * (place + 0.5) / len(tuned) - 0.2
        plot_trials(history, own, colour, [trial["number"] + offset for trial in own])
        if key:
            plot_trials(beside, own, colour, [trial["params"][key] for trial in own])
    select = f"validation {TITLES[results['spec']['train']['select'] or results['metric']]}"
    history.set(title="Trials (crosses: pruned, with their score by then)", xlabel="trial", ylabel=select)
    history.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if key:
        beside.set(title="The same trials by their setting", xlabel=key, ylabel=select)
        beside.xaxis.set_major_locator(MaxNLocator(4))
        log_if_wide(beside, [trial["params"][key] for trial in results["trials"]])
    else:
        plot_importance(beside, tuned, results["tuning"]["own"])
    figure.subplots_adjust(wspace=0.4)
    return figure


def make_figures(results: Results, predictions: Predictions | None) -> dict[str, Figure]:
    """By file name. Call this, and save them, under `STYLE`."""
    figures = {"forest": forest(results)} if results["contrasts"] else {}
    if predictions:
        figures["roc_and_calibration"] = roc_and_calibration(results, predictions)
    if predictions and "spec" in results:
        figures |= {
            "learning_curves": learning_curves(results),
            "cost_against_score": cost_against_score(results),
        }
    if results.get("trials"):
        figures["tuning_history"] = tuning_history(results)
    if results.get("synthetic"):
        for figure in figures.values():
            figure.text(0.995, 0.995, "synthetic data", ha="right", va="top", color="#a15c00", fontsize=7)
    return figures
