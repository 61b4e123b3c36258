"""Scores and intervals on one set of test predictions, with the units that its analysis calls for."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np
import pandas as pd

from kneesearch.stats.analysis import Analysis
from kneesearch.stats.contrasts import Pairing
from kneesearch.stats.endpoints import endpoint_cuts, endpoint_values
from kneesearch.stats.inference import Estimate, Sampling, skill_of
from kneesearch.stats.metrics import Scores
from kneesearch.stats.names import ON_PROBABILITIES, PER_CLASS
from kneesearch.stats.predictions import Predictions
from kneesearch.stats.result_types import Difference, Summary, VariantResult


@dataclass(frozen=True)
class Scoring:
    predictions: Predictions
    analysis: Analysis
    sampling: Sampling
    skills: dict[str, float]

    @classmethod
    def of(cls, predictions: Predictions, analysis: Analysis) -> "Scoring":
        folds, patients = predictions.folds, predictions.images.patient.nunique()
        skills = {
            name: skill_of(Scores(runs.probabilities, predictions.labels, None, runs.predicted).metric("mcc"), patients)
            for name, runs in predictions.variants.items()
        }
        sites = analysis.folds_are_sites and folds > 1
        sampling = Sampling(folds, sites, analysis.method, one_seed_intervals=predictions.imported)
        return cls(predictions, analysis, sampling, skills)

    def sampling_of(self, variants: Iterable[str]) -> Sampling:
        """For a score or a contrast of these variants."""
        return replace(self.sampling, skill=fmean(self.skills.get(name, 0.0) for name in variants))

    def subset(self, rows: np.ndarray) -> "Scoring":
        """Some of the images. Their models still share the training data of all folds."""
        return replace(self, predictions=self.predictions.subset(rows))

    @cached_property
    def units(self) -> np.ndarray:
        """What the jackknife leaves out with each image: its patient or its site."""
        return pd.factorize(self.predictions.images.fold)[0] if self.sampling.sites else self.predictions.patients

    @cached_property
    def pairings(self) -> list[Pairing]:
        return [Pairing(c, self.predictions, self.sampling_of(c.weights)) for c in self.analysis.contrasts]

    def scores(self, variant: str) -> Scores:
        runs = self.predictions.variants[variant]
        return Scores(runs.probabilities, self.predictions.labels, self.units, runs.predicted)

    def primary_values(self) -> dict[str, np.ndarray]:
        return {name: self.scores(name).metric(self.analysis.metric) for name in self.predictions.variants}

    def estimates(self, values: dict[str, np.ndarray]) -> list[Estimate]:
        """One for each contrast, from each variant's values of a metric."""
        return [Estimate.of(pairing.differences(values.__getitem__), pairing.sampling) for pairing in self.pairings]

    def differences(self, metric: str, values: dict[str, np.ndarray]) -> list[Difference]:
        pairs = zip(self.pairings, self.estimates(values), strict=True)
        return [pairing.row(metric, estimate, self.analysis.alpha) for pairing, estimate in pairs]

    def summary(self, variant: str, values: np.ndarray) -> Summary:
        estimate = Estimate.of(values, self.sampling_of([variant]))
        low, high = estimate.interval(self.analysis.alpha)
        sd = float(values[:, 0].std(ddof=1)) if len(values) > 1 else math.nan
        return Summary(mean=estimate.value, sd=sd, ci_low=low, ci_high=high, by_seed=values[:, 0].tolist())

    def summaries(self, variant: str, values: dict[str, np.ndarray]) -> dict[str, Summary]:
        return {metric: self.summary(variant, each) for metric, each in values.items()}

    def variant(self, name: str, scores: Scores, metrics: dict[str, np.ndarray]) -> VariantResult:
        classes, seeds = self.predictions.classes, self.predictions.variants[name].seeds
        cells = np.bincount((scores.labels * len(classes) + scores.predicted).ravel(), minlength=len(classes) ** 2)
        per_class = [m for m in PER_CLASS if self.predictions.has_probabilities or m not in ON_PROBABILITIES]
        return VariantResult(
            name=name,
            seeds=[int(seed) if seed.isdecimal() else seed for seed in seeds],
            patients_only=len(seeds) == 1 and self.sampling.one_seed_intervals,
            metrics=self.summaries(name, metrics),
            per_class={
                label: {metric: self.summary(name, scores.per_class(metric)[index]) for metric in per_class}
                for index, label in enumerate(classes)
                if index in scores.labels
            },
            confusion=(cells.reshape(len(classes), -1) / len(seeds)).tolist(),
            endpoints={
                f">= {classes[cut]}": self.summaries(name, endpoint_values(self.predictions, name, scores, cut))
                for cut in endpoint_cuts(classes, self.predictions.ordered, self.analysis.endpoints)
            },
        )
