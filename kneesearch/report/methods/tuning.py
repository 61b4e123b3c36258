"""The methods: the hyperparameter search, as it really ran."""

from typing import Any

from kneesearch.planning.study_plan import BRACKET, CHANGES_THE_LOSS
from kneesearch.report.kinds import SweepRecord, SweepReport
from kneesearch.report.numbers import trial_counts
from kneesearch.report.terms import stated, term, value_text
from kneesearch.report.variant_settings import FAMILY, shared_settings
from kneesearch.spec.schema import Tune
from kneesearch.spec.settings import Settings
from kneesearch.spec.space import Dimension
from kneesearch.stats.names import TITLES
from kneesearch.tracking.description import Tuning
from kneesearch.words import capitalised, counted, listed, sentences

RANDOM_TRIALS_OF_METHOD_1 = 5


def declared_range(dimension: Dimension) -> str:
    if dimension.choice:
        text = listed(map(value_text, dimension.choice), "or")
    else:
        text = " to ".join(map(value_text, dimension.extremes))
        text += " in whole numbers" if dimension.values else ""
        text += " on a log scale" if dimension.is_logarithmic else ""
    conditions = [f"{key} was {value_text(value)}" for key, value in dimension.when.items()]
    return f"{text} where {listed(conditions)}" if conditions else text


def tried_range(values: list[Any]) -> str:
    if len(set(map(str, values))) > 1 and all(type(value) in (int, float) for value in values):
        return f"{min(values):.3g} to {max(values):.3g}"
    return listed(dict.fromkeys(map(value_text, values)), "or")


def search_range(key: str, report: SweepRecord) -> str:
    """A user's own Tuner declares its ranges outside the spec, so those are the ranges of its trials."""
    if report.tuning and not report.tuning.own and key in report.spec["tune"]["space"]:
        return declared_range(Dimension.model_validate(report.spec["tune"]["space"][key]))
    return tried_range([trial.params[key] for trial in report.trials if key in trial.params])


def first_trial(report: SweepReport, tune: Tune) -> str:
    """It has the spec's own values, where they lie within the ranges."""
    settings = shared_settings(report)
    keys = [key for key, dimension in tune.space.items() if key in settings and dimension.contains(settings[key])]
    values = [stated(key, settings[key], settings[FAMILY]) for key in keys if key in report.tuned_keys]
    return f"The first trial used {listed(values)}." if values else ""


def proposals(report: SweepReport, tuning: Tuning, tune: Tune) -> str:
    most, first = tuning.trials[-1], first_trial(report, tune)
    if report.method == 1:
        until, drawn = RANDOM_TRIALS_OF_METHOD_1, "were drawn at random"
    else:
        until, drawn = BRACKET, "came from a scrambled Sobol sequence (Sobol, 1967)"
    drawn += f" with random seed {tune.seed}"
    others = f"{'any other' if first else 'the'} values {drawn}"
    if most <= until:
        return sentences(first, f"{capitalised(others)}.")
    return sentences(
        first,
        f"Up to trial {until}, {others}. Later trials were proposed by the tree-structured Parzen estimator "
        "(Bergstra et al., 2011) of Optuna (Akiba et al., 2019).",
    )


def pruning(report: SweepReport, tuning: Tuning, tune: Tune) -> str:
    stopped = [trial.epochs for trial in report.trials if trial.state == "pruned"]
    if not stopped:
        return "No trial was stopped early by comparison with the others."
    how_many = f"This stopped {len(stopped):,} of {counted(len(report.trials), 'trial')}"
    epochs = sorted(set(stopped))
    how_many += f", after {listed(epochs, 'or')} {'epoch' if epochs == [1] else 'epochs'}."
    kept = f"about the best 1 in {tune.reduction_factor} trials continued at each comparison"
    if report.method == 1:
        return f"We used asynchronous successive halving (Li et al., 2020), in which {kept}. {how_many}"
    unlike = {*CHANGES_THE_LOSS, *Settings(model=report.spec["model"]).after_training()}
    first = "The first comparison used the validation loss"
    if not unlike.isdisjoint(report.tuned_keys):
        first += ", except in searches that changed the loss or a step after training"
    return sentences(
        f"We used successive halving (Jamieson and Talwalkar, 2016), in which {kept}.",
        "At the last comparison, only the best trial continued." if tuning.per_seed else "",
        f"{first}.",
        how_many,
    )


def search(report: SweepReport) -> str:
    if (tuning := report.tuning) is None or not report.trials:
        return "No hyperparameter was tuned."
    family = report.spec["model"]["family"]
    ranges = [f"{term(key, family).noun} ({search_range(key, report)})" for key in report.tuned_keys]
    units = ["variant"] + ["seed"] * tuning.per_seed + ["fold"] * (report.folds > 1)
    trials = f"{trial_counts(tuning)} {'trial' if tuning.trials == [1] else 'trials'}"
    whose = f"There was a separate search of {trials} for each {listed(units)}."
    if "search" in report.spec["ablation"]["design"]:
        whose = f"There was one search of {trials}{' for each fold' if report.folds > 1 else ''}."
    if tuning.shared:
        whose += " However, all variants of the main architecture used the settings found for the full model."
    how = "The search was a custom one in Ray Tune, and the ranges are those of the values that it tried."
    if not tuning.own:
        tune = Tune.model_validate(report.spec["tune"])
        repeats = f"Each trial was scored by the mean of {tune.seeds_per_trial} trainings."
        how = sentences(
            proposals(report, tuning, tune),
            repeats if tune.seeds_per_trial > 1 else "",
            pruning(report, tuning, tune),
        )
    best = f"The trial with the best validation {TITLES[report.select]}"
    if tuning.per_seed:
        outcome = f"{best} gave that seed's final model, so the confidence intervals include chance in tuning."
    else:
        outcome = f"{best} gave the settings for all seeds, so the results are conditional on these settings."
    return sentences(f"Using training and validation data only, we tuned {listed(ranges)}.", whose, how, outcome)
