"""Comparing the variants in a predictions table from any framework."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias, get_args

import pandas as pd

from kneesearch.errors import InputError, suggest
from kneesearch.stats.analysis import Analysis, Contrast, Hypothesis
from kneesearch.stats.contrasts import contrast_table
from kneesearch.stats.names import ORDINAL, check_metric
from kneesearch.stats.predictions import Predictions, load_predictions
from kneesearch.stats.results import analyse
from kneesearch.storage.tables import header_key

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]


def check_hypothesis(text: str) -> Hypothesis:
    """The hypothesis, with any case, hyphens or spaces."""
    for name in get_args(Hypothesis):
        if header_key(text) == header_key(name):
            return name
    raise InputError(f"unknown hypothesis '{text}'. {suggest(text, get_args(Hypothesis))}")


def declare(
    table: Table,
    metric: str,
    reference: str | None,
    margin: float,
    alpha: float,
    subgroups: Sequence[str] = (),
    *,
    hypothesis: str = "difference",
    folds_are_sites: bool = False,
) -> tuple[Predictions, Analysis]:
    """The checked predictions, and an analysis of each variant against the reference."""
    try:
        metric = check_metric(metric)
    except ValueError as error:
        raise InputError(str(error)) from None
    if not (margin > 0 and 0 < alpha < 0.5):
        raise InputError(f"the margin must be above 0 and alpha between 0 and 0.5, not {margin} and {alpha}")
    asked = check_hypothesis(hypothesis)
    predictions = load_predictions(table, subgroups=list(subgroups))
    if folds_are_sites and predictions.folds < 2:
        raise InputError("the folds can be sites only if the table has a `fold` column that names two sites or more")
    if metric in ORDINAL:  # Asking for one says that the columns stand in order.
        predictions = replace(predictions, ordered=True)
    names = sorted(predictions.variants)
    if reference is None:
        reference = next((name for name in ("base", "baseline", "full") if name in names), names[0])
    if reference not in names:
        raise InputError(f"the reference '{reference}' is no variant. {suggest(reference, names)}")
    others = [name for name in names if name != reference]
    predictions = replace(predictions, variants={n: predictions.variants[n] for n in (reference, *others)})
    contrasts = [Contrast.between(name, reference) for name in others]
    return predictions, Analysis(
        contrasts, metric, margin, alpha, subgroups=list(subgroups), hypothesis=asked, folds_are_sites=folds_are_sites
    )


def compare(
    predictions: Table,
    metric: str = "macro_f1",
    reference: str | None = None,
    *,
    margin: float = 0.02,
    alpha: float = 0.05,
    hypothesis: str = "difference",
    folds_are_sites: bool = False,
) -> pd.DataFrame:
    """Test each variant against the reference, allowing for both seeds and patients.

    Args:
        predictions: a DataFrame or file with `variant, seed, image, patient, label, p_<class>...`. A
            `prediction` column gives each row's predicted class, and a `fold` column marks cross-validation.
        metric: the primary metric.
        reference: left out, `base`, `baseline` or `full` if there is one, else the first name in the alphabet.
        margin: the largest difference that would not matter.
        alpha: the two-sided level of the tests.
        hypothesis: `non_inferiority` tests that each variant is worse than the reference by less than the margin.
        folds_are_sites: each fold left out one site, so the sites are the units of the intervals.

    Returns:
        A row for each contrast, with `difference` (variant minus reference), `ci_low`, `ci_high`, `p_value`,
        `p_adjusted` and `verdict`. The verdicts are confirmatory only if the metric, reference and margin
        were fixed before anyone saw the predictions.

    Example:
        >>> compare("sweeps/demo/predictions.csv", metric="qwk", reference="base")  # doctest: +SKIP
    """
    declared = declare(
        predictions, metric, reference, margin, alpha, hypothesis=hypothesis, folds_are_sites=folds_are_sites
    )
    return contrast_table(analyse(*declared, primary_only=True).contrasts)
