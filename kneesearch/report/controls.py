"""The variants against what needs no knee: the audit's shortcuts, and the control with the knee hidden.

These contrasts are not among the declared ones, so they take no power from them. Each control is a family of its own
for Holm's correction.
"""

from collections.abc import Collection
from dataclasses import replace
from statistics import fmean

import numpy as np
import pandas as pd
from pydantic import BaseModel

from kneesearch.spec.designs import HIDDEN_KNEE, main_variant
from kneesearch.stats.analysis import Analysis, Contrast
from kneesearch.stats.metrics import Scores
from kneesearch.stats.predictions import Predictions, load_predictions
from kneesearch.stats.result_types import ContrastResult, Number, VariantResult
from kneesearch.stats.results import analyse

SHUFFLES = 100


class Controls(BaseModel):
    shortcuts: list[VariantResult] = []
    main: str | None = None
    """The variant that the control repeats with the knee hidden, if both have a finished run."""
    by_chance: dict[str, Number] = {}
    """For these two, the primary metric that their answers get when they are given to the images at random."""
    contrasts: list[ContrastResult] = []
    """Each variant against each shortcut and against the control."""


def by_chance(predictions: Predictions, variant: str, metric: str) -> float:
    runs, rng = predictions.variants[variant], np.random.default_rng(0)
    shuffled = (rng.permutation(predictions.labels) for _ in range(SHUFFLES))
    scores = (Scores(runs.probabilities, labels, predicted=runs.predicted) for labels in shuffled)
    return fmean(each.metric(metric)[:, 0].mean() for each in scores)


def against(control: str, variants: list[str], predictions: Predictions, analysis: Analysis) -> list[ContrastResult]:
    contrasts = [Contrast.between(variant, control) for variant in variants]
    return analyse(predictions, replace(analysis, contrasts=contrasts), primary_only=True).contrasts


def controls_of(
    predictions: Predictions,
    analysis: Analysis,
    planned: list[str],
    reference: str | None,
    training_shares: Collection[str],
    shortcuts: pd.DataFrame | None = None,
) -> Controls:
    """`planned` are the names of all variants, and `shortcuts` is a table of the shortcuts' predictions."""
    controls, main = Controls(), main_variant(reference, planned)
    analysis = replace(analysis, contrasts=[], subgroups=[], hypothesis="difference")
    variants = [name for name in predictions.variants if name not in (HIDDEN_KNEE, *training_shares)]
    if shortcuts is not None and variants:
        guesses = load_predictions(shortcuts, predictions.ordered)
        controls.shortcuts = analyse(guesses, analysis).variants
        together = replace(predictions, variants=predictions.variants | guesses.variants)
        for name in guesses.variants:
            controls.contrasts += against(name, variants, together, analysis)
    if HIDDEN_KNEE in predictions.variants and main in variants:
        controls.main = main
        controls.by_chance = {name: by_chance(predictions, name, analysis.metric) for name in (HIDDEN_KNEE, main)}
        controls.contrasts += against(HIDDEN_KNEE, variants, predictions, analysis)
    return controls
