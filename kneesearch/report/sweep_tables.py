"""The tables that only a sweep has: costs, tuning, shares of the training patients, the split and missing runs."""

import math
from collections import Counter, defaultdict
from statistics import fmean
from typing import Any

from kneesearch.report.kinds import SweepRecord, SweepReport, TuningReport
from kneesearch.report.methods.data import SETS
from kneesearch.report.methods.tuning import search_range, tried_range
from kneesearch.report.numbers import Numeric, count, level, number, percent, with_interval
from kneesearch.report.table import Table
from kneesearch.report.words import listed
from kneesearch.stats.names import TITLES, direction
from kneesearch.tracking.description import Trial

STATES = {"complete": "completed", "pruned": "stopped early"}


def costs(report: SweepReport) -> Table:
    columns = {
        "parameters": ("parameters", 1, ",.0f"),
        "GFLOP for one image": ("flops", 1e-9, ".4f"),
        "peak memory (MB)": ("peak_mb", 1, ",.0f"),
        "training (s)": ("train_seconds", 1, ",.1f"),
        "latency (ms)": ("latency_ms", 1, ".1f"),
    }
    return Table(
        "Peak memory is that of the tensors in one training step. Latency is the time to classify one image. Other "
        "trainings may have been running while the times were measured, so the times are only a rough guide.",
        ["variant", *columns],
        [
            [v.name, *(number(v.costs.get(key, math.nan) * unit, form) for key, unit, form in columns.values())]
            for v in report.variants
        ],
        title="The cost of one run",
    )


def settings_text(params: dict[str, Any]) -> str:
    return ", ".join(
        f"{key} = {value:.3g}" if isinstance(value, float) else f"{key} = {value}" for key, value in params.items()
    )


def trials_text(trials: list[Trial]) -> str:
    states, searches = Counter(trial.state for trial in trials), len({trial.seed for trial in trials})
    text = ", ".join(f"{amount} {STATES.get(state, state)}" for state, amount in sorted(states.items()))
    return f"{text}, in {searches} searches" if searches > 1 else text


def best_score_text(trials: list[Trial], metric: str) -> Numeric:
    """The best score of each search, averaged over the searches."""
    sign, merits = direction(metric), defaultdict(list)
    for trial in trials:
        if trial.state == "complete" and trial.score is not None:
            merits[trial.seed].append(sign * trial.score)
    return number(sign * fmean(map(max, merits.values())) if merits else None)


def tuning(report: SweepReport | TuningReport) -> Table:
    rows, trials = [], defaultdict(list)
    for trial in report.trials:
        trials[trial.variant, trial.fold].append(trial)
    for variant in report.described:
        for fold, chosen in enumerate(variant.chosen if variant.tuned_as else []):
            own = trials[variant.tuned_as or "", fold]
            rows.append(
                [
                    variant.name,
                    *([count(fold)] if report.folds > 1 else []),
                    (trials_text(own) or "none yet")
                    if variant.tuned_as == variant.name
                    else f"those of {variant.tuned_as}",
                    best_score_text(own, report.select),
                    "not yet chosen" if chosen is None else settings_text(chosen),
                ]
            )
    caption = "Tuning used validation data only. The best of several scores is partly luck, so it is too optimistic."
    settings = "chosen settings"
    if report.tuning and report.tuning.per_seed:
        caption += (
            " Each seed had its own search, and the score is the mean of their best trials. The recommended settings "
            "are those of the best trial whose similar trials also did well in the other searches."
        )
        settings = "recommended settings"
    fold_column = ["fold"] if report.folds > 1 else []
    header = ["variant", *fold_column, "trials", f"best validation {TITLES[report.select]}", settings]
    return Table(caption, header, rows, title="Tuning of each variant")


def tuned_settings(report: SweepReport | TuningReport) -> Table:
    rows = []
    for key in report.tuned_keys:
        chosen = [each[key] for variant in report.described for each in variant.chosen if each and key in each]
        shares = [variant.importance[key] for variant in report.described if key in variant.importance]
        importance = number(fmean(shares) if shares else None, ".2f")
        at_edge = count(sum(key in variant.at_edge for variant in report.described))
        rows.append([key, search_range(key, report), tried_range(chosen) or "not yet chosen", importance, at_edge])
    return Table(
        "For each setting, the values that the variants ended with. Importance, from 0 to 1, shows how much the "
        "setting mattered compared with the others. It is a mean over the variants, and is rough with few trials.",
        ["setting", "search range", "best values", "importance", "variants near an end of the range"],
        rows,
        title="What tuning found",
    )


def training_shares(report: SweepReport) -> Table:
    return Table(
        f"Scores on the test set, with their {level(report)}. These results are exploratory.",
        ["variant", "share of training patients", TITLES[report.metric]],
        [
            [name, Numeric(percent(share), share), with_interval(summary, report.metric)]
            for name, scores in report.scores_by_share().items()
            for share, summary in scores.items()
        ],
        title="Scores with fewer training patients",
    )


def splits(report: SweepReport | TuningReport) -> Table:
    order = sorted(report.splits, key=lambda name: ({"train": 0, "val": 1}.get(name, 2), len(name), name))
    return Table(
        "The last columns give the number of images in each class.",
        ["set", "images", "patients", *report.classes],
        [
            [SETS.get(name, name), *map(count, (split.images, split.patients, *split.classes))]
            for name in order
            for split in [report.splits[name]]
        ],
        title="The split of the data",
    )


def missing_runs(report: SweepRecord) -> Table:
    seeds = defaultdict(list)
    for run in report.missing:
        seeds[run.variant, run.error].append(run.seed)
    return Table(
        "These runs were planned, but have no test score.",
        ["variant", "seeds", "reason"],
        [[name, listed(dict.fromkeys(own)), error or "not finished"] for (name, error), own in seeds.items()],
        title="Missing runs",
    )
