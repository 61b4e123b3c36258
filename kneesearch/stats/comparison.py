"""Comparing variants by their predictions, from any framework."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import get_args

import pandas as pd

from kneesearch.errors import InputError, some, suggest
from kneesearch.stats.analysis import Analysis, Contrast, Hypothesis
from kneesearch.stats.contrasts import contrast_table
from kneesearch.stats.importing.combining import Imported, import_predictions
from kneesearch.stats.importing.sources import Tables
from kneesearch.stats.names import ON_PROBABILITIES, ORDINAL, check_metric
from kneesearch.stats.predictions import Predictions
from kneesearch.stats.results import analyse
from kneesearch.storage.tables import header_key

USUAL_REFERENCES = ("base", "baseline", "full")
CHOSEN_AFTERWARDS = "the sweeps had already reported their test scores when this comparison was chosen"


def check_hypothesis(text: str) -> Hypothesis:
    """The hypothesis, with any case, hyphens or spaces."""
    for name in get_args(Hypothesis):
        if header_key(text) == header_key(name):
            return name
    raise InputError(f"unknown hypothesis '{text}'. {suggest(text, get_args(Hypothesis))}")


def primary_metric(asked: str | None, imported: Imported) -> str:
    of_sweeps = sorted({sweep.metric for sweep in imported.sweeps})
    if asked is None and len(of_sweeps) > 1:
        raise InputError(f"the sweeps have different primary metrics ({some(of_sweeps)}). Choose one with --metric.")
    try:
        metric = check_metric(next(iter(of_sweeps), "macro_f1") if asked is None else asked)
    except ValueError as error:
        raise InputError(str(error)) from None
    predictions = imported.predictions
    if metric in ON_PROBABILITIES and not predictions.has_probabilities:
        raise InputError(
            f"the metric {metric} needs a probability for each class in every table, in columns such as prob_0 and "
            "prob_1. Add them, or choose a metric such as macro_f1."
        )
    if metric in ORDINAL and not (predictions.ordered or predictions.has_probabilities):
        raise InputError(
            f"the metric {metric} needs ordered classes. List them from mildest to worst, as in "
            f'--classes "{",".join(predictions.classes)}"'
        )
    return metric


def declared_pairs(
    variants: Sequence[str], reference: str | None, contrasts: Sequence[Sequence[str]], ladder: Sequence[str]
) -> list[tuple[str, str]]:
    """Each contrast as (variant, reference), and each only once."""
    names = sorted(variants)
    if len(ladder) == 1 or any(isinstance(pair, str) or len(pair) != 2 for pair in contrasts):
        raise InputError("a contrast needs exactly two variants, and a ladder needs two or more")
    pairs = [(upper, lower) for lower, upper in pairwise(ladder)] + [(one, other) for one, other in contrasts]
    if reference is None and not pairs:
        reference = next((name for name in USUAL_REFERENCES if name in names), names[0])
    if reference is not None:
        pairs += [(name, reference) for name in names if name != reference]
    for pair in pairs:
        if unknown := [name for name in pair if name not in names]:
            raise InputError(f"there is no variant '{unknown[0]}'. {suggest(unknown[0], names)}")
        if pair[0] == pair[1]:
            raise InputError(f"'{pair[0]}' cannot be compared with itself")
    first = {frozenset(pair): pair for pair in reversed(pairs)}
    return list(dict.fromkeys(first[frozenset(pair)] for pair in pairs))


def declare(
    tables: Tables | Imported,
    metric: str | None,
    reference: str | None,
    margin: float,
    alpha: float,
    subgroups: Sequence[str] = (),
    *,
    contrasts: Sequence[Sequence[str]] = (),
    ladder: Sequence[str] = (),
    hypothesis: str = "difference",
    folds_are_sites: bool = False,
) -> tuple[Predictions, Analysis]:
    """The checked predictions, and their analysis."""
    if not (margin > 0 and 0 < alpha < 0.5):
        raise InputError(f"the margin must be above 0 and alpha between 0 and 0.5, not {margin} and {alpha}")
    asked = check_hypothesis(hypothesis)
    imported = tables if isinstance(tables, Imported) else import_predictions(tables, subgroups)
    predictions, metric = imported.predictions, primary_metric(metric, imported)
    if folds_are_sites and predictions.folds < 2:
        raise InputError("the folds can be sites only if the table has a `fold` column that names two sites or more")
    pairs = declared_pairs(list(predictions.variants), reference, contrasts, ladder)
    order = dict.fromkeys([*(name for pair in pairs for name in reversed(pair)), *sorted(predictions.variants)])
    predictions = replace(
        predictions,
        ordered=predictions.ordered or metric in ORDINAL,  # Asking for one says that the columns stand in order.
        variants={name: predictions.variants[name] for name in order},
    )
    return predictions, Analysis(
        [Contrast.between(*pair) for pair in pairs],
        metric,
        margin,
        alpha,
        subgroups=list(subgroups),
        exploratory=[CHOSEN_AFTERWARDS] if imported.sweeps else [],
        hypothesis=asked,
        folds_are_sites=folds_are_sites or any(sweep.folds_are_sites for sweep in imported.sweeps),
    )


def compare(
    predictions: Tables,
    metric: str | None = None,
    reference: str | None = None,
    *,
    contrasts: Sequence[Sequence[str]] = (),
    ladder: Sequence[str] = (),
    margin: float = 0.02,
    alpha: float = 0.05,
    hypothesis: str = "difference",
    folds_are_sites: bool = False,
    columns: Mapping[str, str] | None = None,
    names: str | None = None,
    classes: Sequence[str] = (),
) -> pd.DataFrame:
    """Test the differences between variants, allowing for both seeds and patients.

    Args:
        predictions: a DataFrame, a file, a folder of files or a sweep folder; a list of these; or a mapping from
            each variant's name to its tables. A table needs a column for the image, one for the true class, and
            the predicted class or a probability for each class, as in `filename, y_true, y_pred, prob_0, prob_1`.
            The variant, seed and fold come from columns or from file names, as in `resnet_seed1.csv`.
        metric: the primary metric. Left out, it is that of the sweeps, or else `macro_f1`.
        reference: compare every other variant with this one. If no contrast is declared in any way, it is `base`,
            `baseline` or `full` if there is one, and else the first name in the alphabet.
        contrasts: pairs of (variant, reference) to compare.
        ladder: variants in order. Each is compared with the one before it.
        margin: the largest difference that would not matter.
        alpha: the two-sided level of the tests.
        hypothesis: `non_inferiority` tests that each variant is worse than the reference by less than the margin.
        folds_are_sites: each fold left out one site, so the sites are the units of the intervals.
        columns: headers that are not recognised, by their role, as in `{"label": "reader_1"}`.
        names: how the files are named, as in `"{variant}_{seed}"`.
        classes: the classes from mildest to worst, if their names do not show it.

    Returns:
        A row for each contrast, with `difference` (variant minus reference), `ci_low`, `ci_high`, `p_value`,
        `p_adjusted` and `verdict`. The verdicts are confirmatory only if the metric, contrasts and margin were
        fixed before anyone saw the predictions. With one seed there is no test: `patients_only` is true, and the
        interval covers the choice of patients alone. `attrs["notes"]` says what else to know, for example that
        there was no patient column.

    Example:
        >>> compare("my_predictions/", metric="qwk", ladder=["cnn", "cnn+se", "full"])  # doctest: +SKIP
    """
    declared = declare(
        import_predictions(predictions, columns=columns, names=names, classes=classes),
        metric,
        reference,
        margin,
        alpha,
        contrasts=contrasts,
        ladder=ladder,
        hypothesis=hypothesis,
        folds_are_sites=folds_are_sites,
    )
    results = analyse(*declared, primary_only=True)
    table = contrast_table(results.contrasts)
    table.attrs["notes"] = results.notes
    return table
