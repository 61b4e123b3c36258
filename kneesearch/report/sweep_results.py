"""From a sweep in MLflow to the content of its report.json."""

from collections import Counter
from dataclasses import replace
from itertools import product, zip_longest
from typing import Any

import pandas as pd

from kneesearch.errors import some
from kneesearch.report.controls import controls_of
from kneesearch.report.kinds import RunRow, SweepRecord, SweepReport, SweepVariant, TuningReport
from kneesearch.spec.designs import without_hidden_knee
from kneesearch.stats.names import direction
from kneesearch.stats.predictions import Predictions, load_predictions
from kneesearch.stats.result_types import VariantResult
from kneesearch.stats.results import analyse
from kneesearch.tracking.description import Description, Failure, Trial, VariantDescription
from kneesearch.tracking.reading import Logged
from kneesearch.training.curves import Curve, mean_of
from kneesearch.words import counted, sentences

SCORED_BEFORE = "some of these test images were scored before, for another version of this study"


def whole_runs(logged: Logged) -> list[dict[str, Any]]:
    """With cross-validation, a seed counts only once all of its folds are there."""
    counts, folds = Counter((run["variant"], run["seed"]) for run in logged.runs), logged.description.folds
    return [run for run in logged.runs if counts[run["variant"], run["seed"]] == folds]


def predictions_of(logged: Logged) -> Predictions:
    described = logged.description
    runs, subgroups = whole_runs(logged), described.analysis.subgroups
    table = pd.concat([run[split].assign(split=split) for run in runs for split in ("test", "val")])
    predictions = load_predictions(table, described.audit["ordered"])
    groups = logged.subgroups.set_index("image").loc[predictions.images.image, subgroups]
    images = predictions.images.assign(**{name: groups[name].to_numpy() for name in subgroups})
    return replace(predictions, images=images)


def sweep_record(logged: Logged, described: Description) -> SweepRecord:
    have = {(run["variant"], run["seed"], run["fold"]) for run in logged.runs}
    errors = {(failure.variant, failure.seed, failure.fold): failure.error for failure in described.failures}
    planned = product([variant.name for variant in described.variants], described.used_seeds, range(described.folds))
    return SweepRecord(
        **dict(described),
        name=described.spec["name"],
        synthetic=described.audit["synthetic"],
        metric=described.analysis.metric,
        missing=[
            Failure(variant=variant, seed=seed, fold=fold, error=errors.get((variant, seed, fold), ""))
            for variant, seed, fold in planned
            if (variant, seed, fold) not in have
        ],
        trials=[Trial.model_validate(trial) for trial in logged.trials],
        runs=[
            RunRow(**{key: run.get(key) for key in RunRow.model_fields} | run["metrics"] | run["costs"])
            for run in logged.runs
        ],
    )


def failures(missing: list[Failure]) -> str:
    causes = sorted({run.error.rstrip(".") for run in missing if run.error})
    return f"Training failed with: {some(causes, 3)}." if causes else ""


def missing_notes(record: SweepRecord) -> list[str]:
    if not record.missing:
        return []
    runs = some(dict.fromkeys(f"{run.variant} seed {run.seed}" for run in record.missing))
    note = sentences(
        f"The results lack {counted(len(record.missing), 'planned run')} ({runs}).",
        "Each comparison uses only the seeds that all of its variants have.",
        failures(record.missing),
        "If the sweep has stopped, run its command again to finish it." if record.is_unfinished else "",
    )
    return [note]


def trial_notes(trials: list[Trial]) -> list[str]:
    causes = [trial.error for trial in trials if trial.error]
    failed = f"{counted(len(causes), 'tuning trial')} failed or diverged: {some(sorted(set(causes)), 3)}."
    return [failed] if causes else []


def tuning_results(logged: Logged) -> TuningReport:
    """For a sweep that has no finished run: its trials, and no test result."""
    described = logged.description
    record = sweep_record(logged, described)
    own = record.tuning and record.tuning.own
    how = f"To continue, {'call kneesearch.tune.final_runs' if own else 'run the same sweep command again'}."
    if not record.spec["seeds"]:
        note = "The spec lists no seeds, so there are only validation scores. Add seeds to get test scores."
    elif record.missing:
        note = f"There is no test score or verdict yet, because no final run has finished. {how}"
    else:
        note = f"There is no test score or verdict yet, because the number of seeds is not yet chosen. {how}"
    return TuningReport(
        **dict(record) | {"runs": []},
        classes=described.audit["classes"],
        variants=[variant for variant in described.variants if not variant.members],
        notes=[note, *filter(None, [failures(record.missing)]), *trial_notes(record.trials)],
    )


def mean_curve(curves: list[Curve]) -> Curve:
    """It is as long as the longest. Each epoch has the mean of the runs that reached it, and their number."""
    reached = [[epoch for epoch in epochs if epoch] for epochs in zip_longest(*curves)]
    return [mean_of(epochs) | {"runs": len(epochs)} for epochs in reached]


def sweep_variant(result: VariantResult, described: VariantDescription, runs: list[dict[str, Any]]) -> SweepVariant:
    own = [run for run in runs if run["variant"] == result.name]
    metrics = mean_of([run["metrics"] for run in own])
    return SweepVariant(
        **dict(result) | dict(described),
        validation={name.removeprefix("val_"): value for name, value in metrics.items() if name.startswith("val_")},
        costs=pd.DataFrame([run["costs"] for run in own]).mean().to_dict(),
        curve=mean_curve([run["curve"] for run in own]),
    )


def sweep_results(logged: Logged, predictions: Predictions) -> SweepReport:
    described, runs = logged.description, whole_runs(logged)
    record, reasons = sweep_record(logged, described), list(described.analysis.exploratory)
    if described.look > 1:
        reasons.append(SCORED_BEFORE)
    if record.is_unfinished:
        reasons.append("the sweep is unfinished")
    results = analyse(predictions, analysis := replace(described.analysis, exploratory=reasons))

    by_name = {variant.name: variant for variant in described.variants}
    variants = [sweep_variant(variant, by_name[variant.name], runs) for variant in results.variants]
    notes = [*missing_notes(record), *results.notes]
    if diverged := [f"{run['variant']} seed {run['seed']}" for run in runs if run.get("diverged")]:
        notes.append(f"Training diverged in these runs, so their best earlier epoch is used: {some(diverged)}.")
    merits = {variant.name: direction(record.metric) * variant.validation[record.metric] for variant in variants}
    design = list(by_name), described.spec["report"]["reference"], described.training_shares
    return SweepReport(
        **dict(results) | dict(record) | {"variants": variants, "notes": notes + trial_notes(record.trials)},
        best_on_validation=max(without_hidden_knee(list(merits)), key=merits.__getitem__),
        controls=controls_of(predictions, analysis, *design, logged.shortcuts),
        without_runs=[variant for variant in described.variants if variant.name not in predictions.variants],
    )
