"""The variants against what needs no knee: the audit's shortcuts, and the control with the knee hidden.

These contrasts are not among the declared ones, so they take no power from them. Each control is a family of its own
for Holm's correction.
"""

from dataclasses import replace
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from kneesearch.spec.designs import HIDDEN_KNEE, main_variant
from kneesearch.stats.analysis import Analysis, Contrast
from kneesearch.stats.metrics import Scores
from kneesearch.stats.predictions import Predictions, load_predictions
from kneesearch.stats.result_types import ContrastResult, Number, VariantResult
from kneesearch.stats.results import analyse
from kneesearch.tracking.description import Description
from kneesearch.tracking.reading import Logged

SHUFFLES = 100


class Controls(BaseModel):
    hidden_knee: str | None = None
    """The name of the control variant, if it has a finished run."""
    main: str | None = None
    """The variant that it repeats without the knee."""
    by_chance: dict[str, Number] = {}
    """For these two, the primary metric that their answers get when they are given to the images at random."""
    shortcuts: list[VariantResult] = []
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


def controls_of(logged: Logged, predictions: Predictions) -> Controls:
    described, controls = Description.model_validate(logged.description), Controls()
    analysis = replace(described.analysis, contrasts=[], subgroups=[], hypothesis="difference")
    variants = [name for name in predictions.variants if name not in (HIDDEN_KNEE, *described.training_shares)]
    if logged.shortcuts is not None:
        shortcuts = load_predictions(logged.shortcuts, predictions.ordered)
        controls.shortcuts = analyse(shortcuts, analysis).variants
        together = replace(predictions, variants=predictions.variants | shortcuts.variants)
        for name in shortcuts.variants if variants else []:
            controls.contrasts += against(name, variants, together, analysis)
    main = main_variant(described.spec["report"]["reference"], [each.name for each in described.variants])
    if any(each.name == HIDDEN_KNEE and each.settings.get("preprocess.hide_knee") for each in described.variants):
        controls.hidden_knee = HIDDEN_KNEE if HIDDEN_KNEE in predictions.variants else None
    if controls.hidden_knee and main in variants:
        controls.main = main
        controls.by_chance = {name: by_chance(predictions, name, analysis.metric) for name in (HIDDEN_KNEE, main)}
        controls.contrasts += against(HIDDEN_KNEE, variants, predictions, analysis)
    return controls
