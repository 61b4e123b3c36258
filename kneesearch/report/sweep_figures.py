"""The figures that only a sweep has: learning, cost and tuning."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kneesearch.report.kinds import SweepReport, TuningReport
from kneesearch.report.plotting import WIDTH, coloured, log_if_wide, panels
from kneesearch.stats.names import TITLES
from kneesearch.tracking.description import Trial, VariantDescription


def learning_curves(report: SweepReport) -> Figure:
    metric = report.metric
    shown = {
        "train_loss": "training loss",
        "val_loss": "validation loss",
        f"val_{metric}": f"validation {TITLES[metric]}",
    }
    figure, all_axes = panels(report.variants, len(shown))
    for axes, (key, title) in zip(all_axes, shown.items(), strict=True):
        for variant, colour in coloured(report.variants):
            values = [epoch[key] for epoch in variant.curve]
            axes.plot(range(1, len(values) + 1), values, color=colour, marker="." if len(values) < 20 else "")
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return figure


def cost_against_score(report: SweepReport) -> Figure:
    shown = {
        "parameters": ("million parameters", 1e-6),
        "flops": ("GFLOP an image", 1e-9),
        "train_seconds": ("seconds of training", 1),
    }
    figure, all_axes = panels(report.variants, len(shown))
    for axes, (key, (title, unit)) in zip(all_axes, shown.items(), strict=True):
        costs = [variant.costs.get(key, math.nan) * unit for variant, _ in coloured(report.variants)]
        for cost, (variant, colour) in zip(costs, coloured(report.variants), strict=True):
            score = variant.metrics[report.metric]
            axes.plot([cost, cost], [score.ci_low, score.ci_high], color=colour, linewidth=1)
            axes.plot(cost, score.mean, "o", color=colour)
        axes.set_xlabel(title)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        log_if_wide(axes, [cost for cost in costs if cost > 0])
    all_axes[0].set_ylabel(f"test {TITLES[report.metric]}")
    return figure


def score_against_share(report: SweepReport) -> Figure:
    figure, curves = Figure((WIDTH, 3.6)), report.scores_by_share()
    figure.subplots_adjust(0.08, 0.14, 0.7, 0.93)
    axes, colours = figure.add_subplot(), {variant.name: colour for variant, colour in coloured(report.variants)}
    for name, curve in curves.items():
        colour, shares, scores = colours.get(name, "#555"), list(curve), curve.values()
        # A legend would drop a name that begins with an underscore.
        axes.plot(shares, [score.mean for score in scores], "o-", color=colour, label=f" {name}")
        lows, highs = [score.ci_low for score in scores], [score.ci_high for score in scores]
        axes.fill_between(shares, lows, highs, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="share of the training patients", ylabel=f"test {TITLES[report.metric]}", xlim=(0, 1.03))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def plot_trials(axes: Axes, trials: list[Trial], colour: Any, positions: list[float]) -> None:
    for state, marker in (("complete", "o"), ("pruned", "x")):
        scores = [trial.score if trial.state == state and trial.score is not None else math.nan for trial in trials]
        axes.plot(positions, scores, marker, color=colour, markersize=5)


def plot_importance(axes: Axes, tuned: list[tuple[VariantDescription, Any]], own_search: bool) -> None:
    keys = sorted({key for variant, _ in tuned for key in variant.importance})
    for place, (variant, colour) in enumerate(tuned):
        shares = [variant.importance.get(key, 0) for key in keys]
        offset = 0.8 * (place + 0.5) / len(tuned) - 0.4
        axes.barh(np.arange(len(keys)) + offset, shares, 0.8 / len(tuned), color=colour)
    axes.set_yticks(range(len(keys)), [key.partition(".")[2] for key in keys])
    axes.set(title="Importance (fANOVA of the trials' ranks, seed 0)", xlim=(0, 1))
    if not keys:
        axes.text(0.5, 0.5, "not computed" if own_search else "too few trials", ha="center", transform=axes.transAxes)


def only_number_tuned(trials: list[Trial]) -> str | None:
    """The key of a search over one number. Its importance is always 1, so its scores are shown instead."""
    keys = {key for trial in trials for key in trial.params}
    values = (trial.params.get(key) for trial in trials for key in keys)
    return keys.pop() if len(keys) == 1 and all(type(value) in (int, float) for value in values) else None


def tuning_history(report: SweepReport | TuningReport) -> Figure:
    variants: Sequence[VariantDescription] = report.variants
    tuned = [(v, colour) for v, colour in coloured(variants) if v.tuned_as == v.name]
    figure, (history, beside) = panels(report.variants, 2, 3.2)
    key = only_number_tuned(report.trials)
    for place, (variant, colour) in enumerate(tuned):
        own = [trial for trial in report.trials if trial.variant == variant.name]
        offset = 0.4 * (place + 0.5) / len(tuned) - 0.2
        plot_trials(history, own, colour, [trial.number + offset for trial in own])
        if key:
            plot_trials(beside, own, colour, [trial.params[key] for trial in own])
    select = f"validation {TITLES[report.select]}"
    numbered = "trial within its seed's search" if report.tuning and report.tuning.per_seed else "trial"
    history.set(title="Trials (crosses: pruned, with their score by then)", xlabel=numbered, ylabel=select)
    history.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if key:
        beside.set(title="The same trials by their setting", xlabel=key, ylabel=select)
        beside.xaxis.set_major_locator(MaxNLocator(4))
        log_if_wide(beside, [trial.params[key] for trial in report.trials])
    else:
        plot_importance(beside, tuned, report.tuning is not None and report.tuning.own)
    figure.subplots_adjust(wspace=0.4)
    return figure
