"""The figures of learning, cost and the size of the training set."""

import math

from matplotlib.ticker import MaxNLocator, PercentFormatter

from kneesearch.report.kinds import SweepReport
from kneesearch.report.numbers import level, score_interval
from kneesearch.report.plotting import Highlights, Plot, log_if_wide, panels
from kneesearch.stats.names import TITLES


def learning_curves(report: SweepReport, highlights: Highlights) -> Plot:
    metric, thins_out = report.metric, False
    shown = {
        "train_loss": "training loss",
        "val_loss": "validation loss",
        f"val_{metric}": f"validation {TITLES[metric]}",
    }
    figure, all_axes = panels(highlights, len(shown))
    for axes, (key, title) in zip(all_axes, shown.items(), strict=True):
        for variant in report.variants:
            epochs, values = range(1, len(variant.curve) + 1), [epoch[key] for epoch in variant.curve]
            whole = sum(epoch.get("runs") == variant.curve[0].get("runs") for epoch in variant.curve)
            axes.plot(epochs[:whole], values[:whole], ".-" if whole < 12 else "-", **highlights.style(variant.name))
            if whole < len(values):
                thins_out = True
                axes.plot(epochs[whole - 1 :], values[whole - 1 :], ":", **highlights.style(variant.name))
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    caption = (
        "Each line is the mean over a variant's runs, before any step that follows training (such as a decision rule)."
    )
    if thins_out:
        caption += " Where it is dotted, some runs had already stopped, and it is the mean of the others."
    return Plot("Learning curves", caption, figure)


def cost_against_score(report: SweepReport, highlights: Highlights) -> Plot:
    shown = {
        "parameters": ("million parameters", 1e-6),
        "flops": ("GFLOP for one image", 1e-9),
        "train_seconds": ("seconds of training", 1),
    }
    figure, all_axes = panels(highlights, len(shown))
    for axes, (key, (title, unit)) in zip(all_axes, shown.items(), strict=True):
        costs = [variant.costs.get(key, math.nan) * unit for variant in report.variants]
        for cost, variant in zip(costs, report.variants, strict=True):
            score = variant.metrics[report.metric]
            values = [score.mean, *score_interval(score, report.metric).values]
            axes.plot([cost] * 3, values, "o-", markevery=[0], linewidth=1, **highlights.style(variant.name))
        axes.set_xlabel(title)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        log_if_wide(axes, [cost for cost in costs if cost > 0])
    all_axes[0].set_ylabel(f"test {TITLES[report.metric]}")
    caption = f"Each variant's test score, with its {level(report)}, against three measures of its cost."
    return Plot("Score and cost", caption, figure)


def score_against_share(report: SweepReport, highlights: Highlights) -> Plot:
    figure, (axes,) = panels(highlights, 1, 3.4)
    for name, curve in report.scores_by_share().items():
        axes.plot(list(curve), [score.mean for score in curve.values()], "o-", **highlights.style(name))
        for share, score in curve.items():
            ends = score_interval(score, report.metric).values
            axes.plot([share, share], ends, linewidth=1, alpha=0.5, **highlights.style(name))
    axes.set(xlabel="share of the training patients", ylabel=f"test {TITLES[report.metric]}", xlim=(0, 1.03))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    caption = (
        f"Test scores with their {level(report)}. If a line still rises at 100%, more patients would probably help."
    )
    return Plot("Score and the number of training patients", caption, figure)
