"""The figures of what tuning tried and found."""

import math
from collections import defaultdict
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kneesearch.report.kinds import SweepReport, TuningReport
from kneesearch.report.lettering import wrapped
from kneesearch.report.plotting import Highlights, Plot, log_if_wide, panels
from kneesearch.report.terms import value_text
from kneesearch.stats.names import TITLES
from kneesearch.tracking.description import Trial

DOTS = "Large dots are completed trials. Small dots are trials that were stopped early, with their score at that time."


def offset(highlights: Highlights, name: str) -> float:
    """So that the variants do not hide each other at whole numbers."""
    return 0.5 * (highlights.names.index(name) + 0.5) / len(highlights.names) - 0.25


def plot_trials(axes: Axes, trials: list[Trial], highlights: Highlights, position: Callable[[Trial], float]) -> None:
    points = defaultdict(list)
    for trial in trials:
        if trial.state in ("complete", "pruned") and trial.score is not None:
            points[trial.variant, trial.state].append((position(trial), trial.score))
    for (name, state), own in points.items():
        size = 5 if state == "complete" else 2.5
        axes.plot(*zip(*own, strict=True), "o", markersize=size, **highlights.style(name))


def plot_setting(axes: Axes, key: str, trials: list[Trial], highlights: Highlights) -> None:
    trials = [trial for trial in trials if key in trial.params]
    values = [trial.params[key] for trial in trials]
    if all(type(value) in (int, float) for value in values):
        plot_trials(axes, trials, highlights, lambda trial: trial.params[key])
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=all(type(value) is int for value in values)))
        log_if_wide(axes, values)
    else:
        choices = sorted(set(map(value_text, values)))
        plot_trials(
            axes,
            trials,
            highlights,
            lambda trial: choices.index(value_text(trial.params[key])) + offset(highlights, trial.variant),
        )
        axes.set_xticks(
            range(len(choices)), [wrapped(choice, max(6, 30 // len(choices))) for choice in choices], size=8
        )
        axes.set_xlim(-0.5, len(choices) - 0.5)
    axes.set_title(wrapped(key))


def tuning_settings(report: SweepReport | TuningReport, highlights: Highlights) -> Plot:
    figure, all_axes = panels(highlights, len(report.tuned_keys))
    for axes, key in zip(all_axes, report.tuned_keys, strict=True):
        plot_setting(axes, key, report.trials, highlights)
        axes.set_ylabel(f"validation {TITLES[report.select]}")
    return Plot("Validation score against each tuned setting", f"Every panel shows the same trials. {DOTS}", figure)


def tuning_history(report: SweepReport | TuningReport, highlights: Highlights) -> Plot:
    keys = [key for key in report.tuned_keys if any(key in variant.importance for variant in report.variants)]
    figure, (history, *beside) = panels(highlights, 2 if len(keys) > 1 else 1, max(3, 0.3 * len(keys)))
    plot_trials(history, report.trials, highlights, lambda trial: trial.number + offset(highlights, trial.variant))
    numbered = "trial number within a seed's search" if report.tuning and report.tuning.per_seed else "trial number"
    history.set(title="Trials", xlabel=numbered, ylabel=f"validation {TITLES[report.select]}")
    history.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    caption = DOTS
    for axes in beside:
        for variant in report.variants:
            shares = [variant.importance.get(key, math.nan) for key in keys]
            rows = [row + offset(highlights, variant.name) for row in range(len(keys))]
            axes.plot(shares, rows, "o", markersize=5, **highlights.style(variant.name))
        axes.yaxis.tick_right()
        axes.set_yticks(range(len(keys)), [wrapped(key, 20) for key in keys], size=8)
        axes.set(title="Importance of each setting", xlim=(-0.03, 1.03), ylim=(len(keys) - 0.5, -0.5))
        axes.set_position(axes.get_position().shrunk(0.8, 1).translated(-0.07, 0))
        axes.spines[["left", "right"]].set_visible(False)
        caption += " Importance is the share of the variation in the trials' ranks that a setting explains (fANOVA)."
    return Plot("The course of the search", caption, figure)
