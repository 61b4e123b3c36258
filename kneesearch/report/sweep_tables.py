"""The tables that only a sweep has: costs, tuning, shares of the training patients and the split."""

import math
from collections import Counter, defaultdict
from statistics import fmean
from typing import Any

from kneesearch.report.kinds import SweepReport, TuningReport
from kneesearch.report.numbers import level, number, with_interval
from kneesearch.report.table import Table
from kneesearch.stats.names import TITLES, direction
from kneesearch.tracking.description import Trial


def costs(report: SweepReport) -> Table:
    columns = {
        "parameters": ("parameters", 1, ",.0f"),
        "GFLOP an image": ("flops", 1e-9, ".3f"),
        "peak memory (MB)": ("peak_mb", 1, ",.0f"),
        "training (s)": ("train_seconds", 1, ",.1f"),
        "latency (ms)": ("latency_ms", 1, ".1f"),
    }
    return Table(
        "Cost of one run. Memory counts the tensors of one training step; latency is for one image. Times were "
        "taken on the workers, while other slots were busy.",
        ["variant", *columns],
        [
            [v.name, *(number(v.costs.get(key, math.nan) * unit, form) for key, unit, form in columns.values())]
            for v in report.variants
        ],
    )


def settings_text(params: dict[str, Any]) -> str:
    return ", ".join(
        f"{key} = {value:.3g}" if isinstance(value, float) else f"{key} = {value}" for key, value in params.items()
    )


def trials_text(trials: list[Trial]) -> str:
    states, searches = Counter(trial.state for trial in trials), len({trial.seed for trial in trials})
    text = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    return f"{text}, in {searches} searches" if searches > 1 else text


def best_score_text(trials: list[Trial], metric: str) -> str:
    """The best score of each search, averaged over the searches."""
    sign, merits = direction(metric), defaultdict(list)
    for trial in trials:
        if trial.state == "complete" and trial.score is not None:
            merits[trial.seed].append(sign * trial.score)
    return number(sign * fmean(map(max, merits.values()))) if merits else ""


def tuning(report: SweepReport | TuningReport) -> Table:
    rows = []
    for variant in report.variants:
        for fold, chosen in enumerate(variant.chosen if variant.tuned_as else []):
            own = [trial for trial in report.trials if (trial.variant, trial.fold) == (variant.tuned_as, fold)]
            rows.append(
                [
                    f"{variant.name}, fold {fold}" if report.folds > 1 else variant.name,
                    trials_text(own) if variant.tuned_as == variant.name else f"those of {variant.tuned_as}",
                    best_score_text(own, report.select),
                    settings_text(chosen or {}),
                ]
            )
    caption, settings = (
        "Tuning, on validation data only. The best of several trials is too high as an estimate.",
        "chosen",
    )
    if report.tuning and report.tuning.per_seed:
        caption += " Each seed had its own search. The score is the mean of their best, and all give the settings."
        settings = "recommended"
    return Table(caption, ["variant", "trials", f"best {TITLES[report.select]}", f"{settings} settings"], rows)


def training_shares(report: SweepReport) -> Table:
    return Table(
        f"Test {TITLES[report.metric]} against the share of the training patients, with {level(report)}. Exploratory.",
        ["variant", "share of training patients", TITLES[report.metric]],
        [
            [name, f"{100 * share:.3g}%", with_interval(summary, report.metric)]
            for name, scores in report.scores_by_share().items()
            for share, summary in scores.items()
        ],
    )


def splits(report: SweepReport | TuningReport) -> Table:
    order = sorted(report.splits, key=lambda name: ({"train": 0, "val": 1}.get(name, 2), len(name), name))
    return Table(
        "The split, with the images of each class.",
        ["split", "images", "patients", *report.classes],
        [
            [name, *(f"{n:,}" for n in (split.images, split.patients, *split.classes))]
            for name in order
            for split in [report.splits[name]]
        ],
    )
