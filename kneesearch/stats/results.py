"""Every number of a report, from the predictions and the declared analysis alone."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kneesearch.errors import InputError, some
from kneesearch.stats.analysis import Analysis
from kneesearch.stats.contrasts import Pairing, primary_contrasts
from kneesearch.stats.endpoints import endpoint_cuts, endpoint_values
from kneesearch.stats.inference import Estimate
from kneesearch.stats.metrics import Scores, available
from kneesearch.stats.names import ORDINAL, PER_CLASS
from kneesearch.stats.predictions import Predictions

FORMAT = 1
MOST_SUBGROUPS = 12
POOLED_FOLDS = "the predictions are pooled over cross-validation folds, which share training data"


def check_primary(metric: str, ordered: bool) -> None:
    if metric in ORDINAL and not ordered:
        raise InputError(f"{metric} needs the classes' order of severity. List them in data.classes.")


def summarise(values: np.ndarray, alpha: float) -> dict[str, Any]:
    estimate = Estimate.of(values)
    low, high = estimate.interval(alpha)
    sd = float(values[:, 0].std(ddof=1)) if len(values) > 1 else math.nan
    return {
        "mean": estimate.value,
        "sd": sd,
        "ci_low": low,
        "ci_high": high,
        "by_seed": values[:, 0].tolist(),
    }


def scores_of(predictions: Predictions, variant: str) -> Scores:
    return Scores(predictions.variants[variant].probabilities, predictions.labels, predictions.patients)


def exploratory(pairings: list[Pairing], metric: str, values: dict[str, np.ndarray], alpha: float) -> list[dict]:
    return [p.row(metric, Estimate.of(p.differences(values.__getitem__)), alpha) for p in pairings]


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


def by_subgroup(predictions: Predictions, analysis: Analysis) -> list[dict[str, Any]]:
    rows = []
    for column in analysis.subgroups:
        names = subgroup_names(predictions.images[column])
        for name in sorted(set(names)):
            part = predictions.subset((names == name).to_numpy())
            values = {variant: scores_of(part, variant).metric(analysis.metric) for variant in part.variants}
            pairings = [Pairing(contrast, part) for contrast in analysis.contrasts]
            rows.append(
                {
                    "column": column,
                    "value": name,
                    "images": len(part.images),
                    "patients": int(part.images.patient.nunique()),
                    "variants": {variant: summarise(v, analysis.alpha) for variant, v in values.items()},
                    "contrasts": exploratory(pairings, analysis.metric, values, analysis.alpha),
                }
            )
    return rows


def describe_variant(
    predictions: Predictions, name: str, scores: Scores, metrics: dict[str, np.ndarray], analysis: Analysis
) -> dict[str, Any]:
    classes, alpha, seeds = predictions.classes, analysis.alpha, predictions.variants[name].seeds
    cells = np.bincount((scores.labels * len(classes) + scores.predicted).ravel(), minlength=len(classes) ** 2)
    return {
        "name": name,
        "seeds": [int(seed) if seed.isdecimal() else seed for seed in seeds],
        "metrics": {metric: summarise(values, alpha) for metric, values in metrics.items()},
        "per_class": {
            label: {metric: summarise(scores.per_class(metric)[index], alpha) for metric in PER_CLASS}
            for index, label in enumerate(classes)
            if index in scores.labels
        },
        "confusion": (cells.reshape(len(classes), -1) / len(seeds)).tolist(),
        "endpoints": {
            f">= {classes[cut]}": {
                metric: summarise(values, alpha)
                for metric, values in endpoint_values(predictions, name, scores, cut).items()
            }
            for cut in endpoint_cuts(classes, predictions.ordered, analysis.endpoints)
        },
    }


def analyse(predictions: Predictions, analysis: Analysis, *, primary_only: bool = False) -> dict[str, Any]:
    """The content of report.json. What cannot be computed is NaN."""
    check_primary(analysis.metric, predictions.ordered)
    if predictions.images.fold.nunique() > 1:
        analysis = replace(analysis, exploratory=[*analysis.exploratory, POOLED_FOLDS])
    names = [analysis.metric] if primary_only else available(predictions.ordered)
    values: dict[str, dict[str, np.ndarray]] = {metric: {} for metric in names}
    variants = []
    for name in predictions.variants:
        scores = scores_of(predictions, name)
        own = {metric: scores.metric(metric) for metric in names}
        for metric in names:
            values[metric][name] = own[metric]
        if not primary_only:
            variants.append(describe_variant(predictions, name, scores, own, analysis))
    pairings = [Pairing(contrast, predictions) for contrast in analysis.contrasts]
    counts = np.bincount(predictions.labels, minlength=len(predictions.classes))
    notes = [
        f"{p.contrast.variant} against {p.contrast.reference} uses complete pairs only: "
        f"seed {some(p.unpaired)} lacks a run."
        for p in pairings
        if p.unpaired
    ]
    if absent := [name for name, count in zip(predictions.classes, counts, strict=True) if not count]:
        notes.append(f"The test set has no image of {some(absent)}. Averages are over the other classes.")
    primary = values.pop(analysis.metric)
    return {
        "format": FORMAT,
        "metric": analysis.metric,
        "alpha": analysis.alpha,
        "margin": analysis.margin,
        "classes": predictions.classes,
        "ordered": predictions.ordered,
        "test_images": len(predictions.images),
        "test_patients": int(predictions.images.patient.nunique()),
        "test_class_counts": counts.tolist(),
        "exploratory": analysis.exploratory,
        "notes": notes,
        "variants": variants,
        "contrasts": primary_contrasts(pairings, primary.__getitem__, analysis),
        "exploratory_contrasts": [
            row for metric in values for row in exploratory(pairings, metric, values[metric], analysis.alpha)
        ],
        "subgroups": [] if primary_only else by_subgroup(predictions, analysis),
    }
