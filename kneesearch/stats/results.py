"""Every number of a report, from the predictions and the declared analysis alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kneesearch.errors import InputError, some
from kneesearch.stats.advice import advice_after_testing
from kneesearch.stats.analysis import Analysis
from kneesearch.stats.contrasts import primary_contrasts
from kneesearch.stats.metrics import available
from kneesearch.stats.names import check_primary
from kneesearch.stats.predictions import Predictions
from kneesearch.stats.result_types import Results, SubgroupResult
from kneesearch.stats.scoring import Scoring

MOST_SUBGROUPS = 12
ONE_SEED = (
    "Where a variant has only one seed, the interval covers the choice of patients only. It describes these trained "
    "models, and training again could give a result outside it. For a verdict, train each variant with three seeds "
    "or more."
)


def subgroup_names(column: pd.Series) -> pd.Series:
    """A column's own values or, if they are many numbers such as ages, their thirds."""
    given = column[column != ""]
    if given.nunique() > MOST_SUBGROUPS:
        numbers = pd.to_numeric(given.str.replace(",", "."), errors="coerce").dropna()
        if len(numbers) < len(given) / 2:
            raise InputError(
                f"the subgroup '{column.name}' has more than {MOST_SUBGROUPS} values, and they are not numbers"
            )
        thirds = numbers.groupby(pd.qcut(numbers, 3, duplicates="drop"), observed=True)
        names = thirds.transform("min").map("{:g} to ".format) + thirds.transform("max").map("{:g}".format)
    else:
        names = given.groupby(given.str.casefold()).transform("min")
    return names.astype(object).reindex(column.index, fill_value="not given")


def by_subgroup(whole: Scoring) -> list[SubgroupResult]:
    rows = []
    for column in whole.analysis.subgroups:
        images = whole.predictions.images
        labels = images.label.map(whole.predictions.classes.__getitem__)
        names = subgroup_names(labels if column == "label" else images[column])
        for name in sorted(set(names)):
            part = whole.subset((names == name).to_numpy())
            values, own = part.primary_values(), part.predictions.images
            rows.append(
                SubgroupResult(
                    column=column,
                    value=name,
                    images=len(own),
                    patients=own.patient.nunique(),
                    variants={variant: part.summary(variant, each) for variant, each in values.items()},
                    contrasts=part.differences(whole.analysis.metric, values),
                )
            )
    return rows


def doubts_about_folds(predictions: Predictions, analysis: Analysis) -> list[str]:
    """Reasons why cross-validation cannot be confirmatory."""
    if predictions.folds == 1:
        return []
    if analysis.method == 1:
        return ["the predictions are pooled over cross-validation folds, which share training data"]
    if crossing := int((predictions.images.groupby("patient").fold.nunique() > 1).sum()):
        return [
            f"some patients ({crossing:,}) have images in several folds, so a model was tested on patients that it "
            "was trained on"
        ]
    return []


def notes_on_seeds(scoring: Scoring) -> list[str]:
    predictions, notes = scoring.predictions, []
    in_order = [pairing.contrast for pairing in scoring.pairings if pairing.in_order and pairing.pairs > 1]
    if in_order:
        named = some(f"{contrast.variant} against {contrast.reference}" for contrast in in_order)
        notes.append(f"These variants have no seed in common, so their runs are paired in order of seed: {named}.")
    if predictions.imported and any(len(runs.seeds) == 1 for runs in predictions.variants.values()):
        notes.append(ONE_SEED)
    return notes


def analyse(predictions: Predictions, analysis: Analysis, *, primary_only: bool = False) -> Results:
    """The results of the analysis. With `primary_only`, these are just the contrasts on the primary metric."""
    check_primary(analysis.metric, predictions.ordered)
    analysis = replace(analysis, exploratory=[*analysis.exploratory, *doubts_about_folds(predictions, analysis)])
    scoring = Scoring.of(predictions, analysis)
    names = [analysis.metric] if primary_only else available(predictions.ordered, predictions.has_probabilities)
    values: dict[str, dict[str, np.ndarray]] = {metric: {} for metric in names}
    variants = []
    for name in predictions.variants:
        scores = scoring.scores(name)
        own = {metric: scores.metric(metric) for metric in names}
        for metric in names:
            values[metric][name] = own[metric]
        if not primary_only:
            variants.append(scoring.variant(name, scores, own))
    counts = np.bincount(predictions.labels, minlength=len(predictions.classes))
    notes = [*predictions.notes, *notes_on_seeds(scoring)]
    if absent := [name for name, count in zip(predictions.classes, counts, strict=True) if not count]:
        notes.append(f"The test set has no image of class {some(absent)}. Averages use only the other classes.")
    primary = values.pop(analysis.metric)
    return Results(
        metric=analysis.metric,
        alpha=analysis.alpha,
        margin=analysis.margin,
        hypothesis=analysis.hypothesis,
        method=analysis.method,
        folds=scoring.sampling.folds,
        folds_are_sites=scoring.sampling.sites,
        has_probabilities=predictions.has_probabilities,
        patient_source=predictions.patient_source,
        classes=predictions.classes,
        ordered=predictions.ordered,
        test_images=len(predictions.images),
        test_patients=predictions.images.patient.nunique(),
        test_class_counts=counts.tolist(),
        exploratory=analysis.exploratory,
        notes=notes,
        advice=advice_after_testing(scoring.estimates(primary), analysis.margin, analysis.alpha),
        variants=variants,
        contrasts=primary_contrasts(scoring.pairings, primary.__getitem__, analysis),
        exploratory_contrasts=[row for metric in values for row in scoring.differences(metric, values[metric])],
        subgroups=[] if primary_only else by_subgroup(scoring),
    )
