"""The finished runs as tables of predictions, ensembles included."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kneesearch.data.dataset import Dataset
from kneesearch.planning.plan import Plan, Run
from kneesearch.stats.metrics import score
from kneesearch.storage.files import digest, read_json
from kneesearch.storage.tables import write_csv
from kneesearch.training.jobs import PREDICTIONS, RECORD


@dataclass(frozen=True)
class Output:
    """What one variant gave for one seed and fold: a run, or the mean of an ensemble's runs."""

    variant: str
    runs: list[Run]
    dataset: Dataset

    @property
    def seed(self) -> int:
        return self.runs[0].seed

    @property
    def fold(self) -> int:
        return self.runs[0].fold

    @property
    def key(self) -> str:
        return digest([run.folder.name for run in self.runs])

    def probabilities(self, split: str) -> np.ndarray:
        def load(folder: Path) -> np.ndarray:
            with np.load(folder / PREDICTIONS) as file:
                return file[split]

        return np.mean([load(run.folder) for run in self.runs], 0)

    @cached_property
    def record(self) -> dict[str, Any]:
        first, *others = records = [read_json(run.folder / RECORD) for run in self.runs]
        if not others:
            return first
        metrics: dict[str, float] = {}
        for split in ("val", "test"):
            labels = self.dataset.labels[self.dataset.folds[self.fold][split]]
            scores = score(self.probabilities(split), labels, ordered=self.dataset.audit.listing.ordered)
            metrics |= {f"{split}_{name}": value for name, value in scores.items()}
        shared = [name for name in first["costs"] if all(name in record["costs"] for record in records)]
        costs = {name: sum(record["costs"][name] for record in records) for name in shared}
        return {"format": first["format"], "curve": [], "metrics": metrics, "costs": costs}

    def table(self, split: str, names: pd.DataFrame) -> pd.DataFrame:
        """Its predictions, with each image and patient called as in `names`."""
        rows = self.dataset.folds[self.fold][split]
        table = names.iloc[rows][["image", "patient", "label"]].reset_index(drop=True)
        table.insert(0, "variant", self.variant)
        table.insert(1, "seed", self.seed)
        table[[f"p_{name}" for name in self.dataset.classes]] = self.probabilities(split)
        return (table.assign(fold=self.fold) if len(self.dataset.folds) > 1 else table).sort_values("image")


def outputs_of(
    plan: Plan, done: dict[tuple[str, int, int], Run], seeds: Sequence[int], folds: Sequence[int]
) -> list[Output]:
    """Those that the finished runs, by variant, seed and fold, give for these seeds and folds."""
    members = {name: [name] for name in plan.design.variants} | plan.design.ensembles
    return [
        Output(name, [done[variant, seed, fold] for variant in variants], plan.dataset)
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
