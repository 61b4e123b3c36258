"""The tables that only a sweep has: costs, tuning, shares of the training patients, the split and missing runs."""

import math
from collections import defaultdict
from statistics import fmean
from typing import Any

from kneesearch.report.kinds import SweepRecord, SweepReport, TuningReport
from kneesearch.report.methods.data import SETS
from kneesearch.report.methods.tuning import search_range, tried_range
from kneesearch.report.numbers import NOT_AVAILABLE, Numeric, count, level, number, percent, with_interval
from kneesearch.report.table import Table
from kneesearch.report.terms import value_text
from kneesearch.stats.names import TITLES, direction
from kneesearch.tracking.description import Trial
from kneesearch.words import listed, sentences

STATES = {"complete": "completed", "pruned": "stopped early"}
MOST_SETTING_COLUMNS = 6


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


def best_score_text(trials: list[Trial], metric: str) -> Numeric:
    """The best score of each search, averaged over the searches."""
    sign, merits = direction(metric), defaultdict(list)
    for trial in trials:
        if trial.state == "complete" and trial.score is not None:
            merits[trial.seed].append(sign * trial.score)
    return number(sign * fmean(map(max, merits.values())) if merits else None)


def tuning(report: SweepReport | TuningReport) -> Table:
    trials = defaultdict(list)
    for trial in report.trials:
        trials[trial.variant, trial.fold].append(trial)
    states = sorted({trial.state for trial in report.trials})
    rows = [
        [
            name,
            *([count(fold)] if report.folds > 1 else []),
            count(len({trial.seed for trial in own})),
            *(count(sum(trial.state == state for trial in own)) for state in states),
            best_score_text(own, report.select),
        ]
        for (name, fold), own in trials.items()
    ]
    per_seed = report.tuning and report.tuning.per_seed
    caption = sentences(
        "Tuning used validation data only, before any decision rule.",
        "Each seed had its own search, and the score is the mean of their best trials." if per_seed else "",
        "The best of several scores is partly luck, so it is too optimistic.",
        *(
            f"The variant {variant.name} used the trials of {variant.tuned_as}."
            for variant in report.described
            if variant.tuned_as not in (None, variant.name)
        ),
    )
    counts = ["searches", *(f"trials {STATES.get(state, state)}" for state in states)]
    header = ["variant", *(["fold"] if report.folds > 1 else []), *counts, f"best validation {TITLES[report.select]}"]
    return Table(caption, header, rows, title="The trials of each variant")


def setting_cells(values: list[Any]) -> list[str]:
    """None stands for a setting that the variant did not tune."""
    if all(value is None or type(value) in (int, float) for value in values):
        return [number(value, ".3g" if isinstance(value, float) else "d") for value in values]
    return [NOT_AVAILABLE if value is None else value_text(value) for value in values]


def recommended_settings(report: SweepReport | TuningReport) -> Table:
    choices = [(v.name, fold, chosen) for v in report.described for fold, chosen in enumerate(v.chosen) if chosen]
    columns: dict[str, list[str]] = {"variant": [name for name, _, _ in choices]}
    if report.folds > 1:
        columns["fold"] = [count(fold) for _, fold, _ in choices]
    if len(report.tuned_keys) > MOST_SETTING_COLUMNS:
        columns["settings"] = [settings_text(chosen) for _, _, chosen in choices]
    else:
        columns |= {key: setting_cells([chosen.get(key) for _, _, chosen in choices]) for key in report.tuned_keys}
    title, caption = "Chosen settings", "These are the settings of the best trial. All seeds used them."
    if report.tuning and report.tuning.per_seed:
        title, caption = (
            "Recommended settings",
            "Use these if you train a variant again. Each seed's search had its own best trial. From those, we "
            "recommend the one for which similar settings also did well in the other searches.",
        )
    return Table(caption, list(columns), [list(row) for row in zip(*columns.values(), strict=True)], title=title)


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
