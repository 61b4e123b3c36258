"""The finished runs as tables of predictions, ensembles included."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kneesearch.planning.plan import Plan
from kneesearch.planning.runs import Run
from kneesearch.stats.decision import DecisionRule, fit_decision_rule
from kneesearch.stats.metrics import score
from kneesearch.storage.files import digest, read_json
from kneesearch.storage.tables import write_csv
from kneesearch.training.jobs import PREDICTIONS, RECORD, VALIDATION


@dataclass(frozen=True)
class Output:
    """What one variant gave for one seed and fold: a run, or the mean of an ensemble's runs."""

    variant: str
    runs: list[Run]
    plan: Plan

    @property
    def seed(self) -> int:
        return self.runs[0].seed

    @property
    def fold(self) -> int:
        return self.runs[0].fold

    @property
    def key(self) -> str:
        return digest(
            [run.folder.name for run in self.runs], *([self.plan.analysis.metric] if self.plan.fits_rule else [])
        )

    def rows(self, split: str) -> np.ndarray:
        return self.plan.dataset.folds[self.fold][split]

    def raw_probabilities(self, split: str) -> np.ndarray:
        def load(run: Run) -> np.ndarray:
            with np.load(run.folder / (PREDICTIONS if run.done else VALIDATION)) as file:
                return file[split]

        return self.plan.dataset.by_case(np.mean(list(map(load, self.runs)), 0), self.rows(split))

    @cached_property
    def rule(self) -> DecisionRule:
        return rule_of([self])

    def answers(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated probabilities, and the predicted classes."""
        calibrated = self.rule.calibrate(self.raw_probabilities(split))
        return calibrated, self.rule.decide(calibrated)

    @cached_property
    def record(self) -> dict[str, Any]:
        """With the metrics that its decision rule gives."""
        record, *others = records = [read_json(run.folder / RECORD) for run in self.runs]
        if others:
            shared = [name for name in record["costs"] if all(name in each["costs"] for each in records)]
            costs = {name: sum(each["costs"][name] for each in records) for name in shared}
            record = {"format": record["format"], "curve": [], "costs": costs}
        if others or self.plan.fits_rule or self.plan.dataset.has_pairs:
            dataset, record["metrics"] = self.plan.dataset, {}
            for split in ("val", "test"):
                (chances, predicted), labels = self.answers(split), dataset.labels[self.rows(split)]
                scores = score(chances, labels, ordered=dataset.audit.listing.ordered, predicted=predicted)
                record["metrics"] |= {f"{split}_{name}": value for name, value in scores.items()}
        return record

    def table(self, split: str, names: pd.DataFrame) -> pd.DataFrame:
        """Its predictions, with each image and patient called as in `names`."""
        cases = names.iloc[self.rows(split)]
        return prediction_table(self.plan, cases, self.variant, self.seed, self.fold, *self.answers(split))


def prediction_table(
    plan: Plan, cases: pd.DataFrame, variant: str, seed: int, fold: int, chances: np.ndarray, predicted: np.ndarray
) -> pd.DataFrame:
    classes, table = plan.dataset.classes, cases[["image", "patient", "label"]].reset_index(drop=True)
    table.insert(0, "variant", variant)
    table.insert(1, "seed", seed)
    if plan.fits_rule:
        table["prediction"] = np.array(classes, dtype=object)[predicted]
    table[[f"p_{name}" for name in classes]] = chances.astype(np.float32)
    return (table.assign(fold=fold) if len(plan.folds) > 1 else table).sort_values("image")


def fitted_rule(plan: Plan, chances: np.ndarray, val: np.ndarray, train: np.ndarray) -> DecisionRule:
    """From the probabilities of the rows `val`, by a model that was trained on the rows `train`."""
    dataset = plan.dataset
    if not plan.fits_rule:
        return DecisionRule.identity(len(dataset.classes))
    counts = np.bincount(dataset.labels[train], minlength=len(dataset.classes)).tolist()
    return fit_decision_rule(chances, dataset.labels[val], plan.analysis.metric, dataset.audit.listing.ordered, counts)


def rule_of(outputs: list[Output]) -> DecisionRule:
    """For the mean of these outputs. Each fold has its own validation images, and they are pooled."""
    folds = [[each for each in outputs if each.fold == fold] for fold in sorted({each.fold for each in outputs})]
    chances = np.concatenate([np.mean([each.raw_probabilities("val") for each in own], 0) for own in folds])
    val = np.concatenate([own[0].rows("val") for own in folds])
    return fitted_rule(outputs[0].plan, chances, val, outputs[0].rows("train"))


def outputs_of(
    plan: Plan, done: dict[tuple[str, int, int], Run], seeds: Sequence[int], folds: Sequence[int]
) -> list[Output]:
    """Those that the finished runs, by variant, seed and fold, give for these seeds and folds."""
    members = {name: [name] for name in plan.design.variants} | plan.design.ensembles
    return [
        Output(name, [done[variant, seed, fold] for variant in variants], plan)
        for name, variants in members.items()
        for seed in seeds
        for fold in folds
        if all((variant, seed, fold) in done for variant in variants)
    ]


def finished_outputs(plan: Plan) -> list[Output]:
    done = {(run.variant, run.seed, run.fold): run for run in plan.runs() if run.done}
    return outputs_of(plan, done, plan.seeds, plan.folds)


def write_predictions(outputs: list[Output], names: pd.DataFrame, path: Path, split: str = "test") -> None:
    write_csv(pd.concat(output.table(split, names) for output in outputs), path)
