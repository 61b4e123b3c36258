"""What a sweep tells MLflow. File names and patient ids leave the sweep folder as pseudonyms only."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from kneesearch.planning.plan import Plan
from kneesearch.planning.runs import Run
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import TrialRecord
from kneesearch.records.folder import SweepFolder
from kneesearch.records.outputs import Output, write_predictions
from kneesearch.records.shortcuts import shortcut_predictions
from kneesearch.spec.settings import Settings, switch
from kneesearch.stats.names import direction
from kneesearch.stats.results import subgroup_names
from kneesearch.storage.files import atomic, copy_file, digest, write_json
from kneesearch.storage.tables import write_csv
from kneesearch.tracking import layout
from kneesearch.tracking.description import Description
from kneesearch.tracking.entries import PUBLISHED, Entry, Role
from kneesearch.training.curves import Curve, mean_of
from kneesearch.training.jobs import PICTURES, RECORD, WEIGHTS, head_file

STATUS = {"running": "RUNNING", "paused": "SCHEDULED", "complete": "FINISHED", "pruned": "KILLED"}
COSTS = {"train_seconds": "train_total_seconds", "peak_mb": "train_peak_mb", "latency_ms": "test_latency_ms"}


def pseudonymous(plan: Plan, folder: SweepFolder) -> pd.DataFrame:
    """`image`, `patient`, `label` and subgroups for each row. Exact ages and the like become their thirds."""
    table = plan.dataset.table
    names = {kind: [folder.pseudonym(kind, name) for name in table[kind]] for kind in ("image", "patient")}
    tested = table.iloc[plan.dataset.test_rows]
    groups = {name: subgroup_names(tested[f"subgroup:{name}"].rename(name)) for name in plan.analysis.subgroups}
    return table[["label"]].assign(**names, **groups)


def as_logged(metrics: dict[str, float]) -> dict[str, float]:
    """`val_*` is a curve in MLflow, whose table shows the last epoch; the scored model's are `val_selected_*`."""
    return {name.replace("val_", "val_selected_", 1): value for name, value in metrics.items()}


def training_seconds(curve: Curve) -> float:
    return sum(epoch["train_seconds"] for epoch in curve)


def trial_progress(study: StudyPlan, record: TrialRecord) -> dict[str, float]:
    """How far an ended trial came, and the loss by which its search decided at the first pause, if it did."""
    metrics = {"epochs_trained": float(len(record.curve))}
    if study.space and study.screens_by_loss and len(study.rungs) > 1:
        metrics["val_first_pause_loss"] = min(epoch["val_loss"] for epoch in record.curve[: study.rungs[0]])
    return metrics


class Publisher:
    """Makes the entries of a plan. Their files are written into the folder's `published`."""

    def __init__(self, plan: Plan, folder: SweepFolder):
        self.plan, self.folder = plan, folder
        self.names = pseudonymous(plan, folder)
        self._names_key = digest(list(self.names.image), list(self.names.patient))
        self._variant_keys = {name: plan.variant_key(name) for name in plan.design.names}
        self._synthetic = {"data": "synthetic"} if plan.dataset.audit.listing.synthetic else {}
        self.sweep_key = digest(folder.state.id, folder.state.plan)
        """Another plan gets another run, so that no earlier report stands beside its runs."""

    def _entry(self, role: Role, variant: str, name: str, key: str, params: dict[str, Any], **more: Any) -> Entry:
        parent = self._variant_keys[variant]
        tags = {layout.VARIANT: variant} | more.pop("tags", {}) | self._synthetic
        as_text = {name: str(value) for name, value in params.items()}
        if role == "variant":
            return Entry(role, name, parent, self.sweep_key, tags, as_text, **more)
        return Entry(role, name, digest(parent, key), parent, tags, as_text, **more)

    def _params(self, settings: Settings, tuned: dict[str, Any] | None = None) -> dict[str, Any]:
        """A component stands in place of the setting that it switches, unless that setting has a third value.

        The `tuned` values are not validated, because a trial is logged even if it failed for them.
        """
        components, values = {}, settings.flat() | (tuned or {})
        for name in self.plan.design.switched(settings):
            key, off, on = switch(name, self.plan.spec.model["family"])
            components[name] = "on" if values.get(key) == on else "off"
            if values.get(key) in (off, on):
                del values[key]
        return components | values

    def _files(self, folder: Path) -> dict[str, str]:
        paths = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
        return {path.relative_to(folder).as_posix(): self.folder.name_of(path) for path in paths}

    def sweep(self, described: Description, status: str, outputs: list[Output]) -> Entry:
        spec, folder = self.plan.spec, self.folder.path / PUBLISHED / self.sweep_key
        as_json = described.model_dump(mode="json")
        write_json(folder / layout.DESCRIPTION, as_json)
        with atomic(folder / "spec.yaml") as scratch:
            scratch.write_text(yaml.safe_dump(described.spec, sort_keys=False, allow_unicode=True), encoding="utf-8")
        tested = self.names.iloc[self.plan.dataset.test_rows].drop(columns=["patient", "label"])
        write_csv(tested.sort_values("image"), folder / layout.SUBGROUPS)
        if outputs:
            write_predictions(outputs, self.names, folder / "predictions.csv")
            if (shortcuts := shortcut_predictions(self.plan, self.names)) is not None:
                write_csv(shortcuts, folder / layout.SHORTCUTS)
        tags = {f"version.{name}": number for name, number in described.versions.items()} | {
            layout.FINGERPRINT: described.fingerprint,
            layout.METRIC: spec.report.metric,
            layout.COMPONENTS: json.dumps(described.components),
            layout.CONTENT: digest(as_json, [output.key for output in outputs]),
        }
        name = f"{spec.name} (synthetic data)" if self._synthetic else spec.name
        return Entry("sweep", name, self.sweep_key, None, tags, files=self._files(folder), status=status)

    def variant(self, name: str, outputs: list[Output], tuned: dict[str, Any] | None, status: str) -> Entry:
        """With the means of its runs so far. Its `tuned` values are parameters once they are known."""
        params, metrics = {}, {}
        if outputs:
            records = [output.record for output in outputs]
            metrics = as_logged(mean_of([record["metrics"] for record in records]))
            primary = f"test_{self.plan.analysis.metric}"
            metrics = {primary: metrics[primary]} | metrics  # MLflow's comparison page plots the first.
            tested = {key: [record["metrics"][key] for record in records] for key in metrics if key.startswith("test_")}
            if len(records) > 1 and len(self.plan.folds) == 1:
                metrics |= {f"{key}_sd": float(np.std(values, ddof=1)) for key, values in tested.items()}
        if name in self.plan.design.variants and tuned is not None:
            params = self._params(self.plan.design.variants[name].settings.edit(tuned))
        return self._entry("variant", name, name, "", params, metrics=metrics, status=status)

    def trial(self, study: StudyPlan, record: TrialRecord) -> Entry:
        select, path = study.settings.train.select or "", study.trial_file(record.number)
        score = direction(select) * record.rungs[-1][1] if record.rungs and record.has_ended else None
        facts = {"fold": study.fold, "seed": study.seed, "score": score, "epochs": len(record.curve)}
        facts |= asdict(replace(record, curve=[]))
        del facts["curve"]
        seeds = ", ".join(map(str, study.seeds(record.number)))
        return self._entry(
            "trial",
            study.owner,
            self.plan.trial_name(study, record.number),
            digest(study.folder.name, record.number, record.params),
            self._params(study.settings, record.params) | {"seed": seeds},
            tags={layout.STATE: record.state, layout.TRIAL: json.dumps(facts)},
            metrics={} if score is None else {f"val_selected_{select}": score} | trial_progress(study, record),
            curve=list(record.curve),
            status=STATUS.get(record.state, "FAILED"),
            has_record=record.has_ended,
            ended=path.stat().st_mtime if record.has_ended else None,
            seconds=training_seconds(record.curve),
        )

    def unfinished_run(self, variant: str, runs: list[Run], curve: Curve, status: str) -> Entry:
        first, output = runs[0], Output(variant, runs, self.plan)
        return self._entry(
            "run",
            variant,
            self.plan.run_name(variant, first.seed, first.fold),
            digest(output.key, self.plan.spec.report.pictures, self._names_key),
            {"seed": first.seed, "fold": first.fold} | (self._params(first.settings) if len(runs) == 1 else {}),
            curve=list(curve),
            status=status,
            has_record=False,
            seconds=training_seconds(curve),
        )

    def run(self, output: Output) -> Entry:
        record, run = output.record, output.runs[0]
        entry = self.unfinished_run(output.variant, output.runs, record["curve"], "FINISHED")
        folder = self.folder.path / PUBLISHED / entry.key
        params = {f"cost.{name}": record["costs"][name] for name in ("parameters", "flops") if name in record["costs"]}
        weights = []
        if len(output.runs) == 1:
            params["best_epoch"] = record["best_epoch"]
            weights = [run.training / WEIGHTS, *run.folder.glob(head_file("*"))]
        if not (folder / layout.RECORD).exists():
            write_predictions([output], self.names, folder / layout.PREDICTIONS)
            write_predictions([output], self.names, folder / layout.VALIDATION, "val")
            for path in (
                (run.folder / PICTURES).glob("[0-9]*.jpg") if weights and self.plan.spec.report.pictures else []
            ):
                case = self.plan.dataset.case_of[int(path.stem)]
                copy_file(path, folder / layout.PICTURES / f"{self.names.image[case]}.jpg")
            write_json(folder / layout.RECORD, record | {"seed": output.seed, "fold": output.fold})
        return replace(
            entry,
            params=entry.params | {name: str(value) for name, value in params.items()},
            metrics=as_logged(record["metrics"])
            | {COSTS[key]: value for key, value in record["costs"].items() if key in COSTS},
            files=self._files(folder) | {f"model/{path.name}": self.folder.name_of(path) for path in weights},
            has_record=True,
            ended=(run.folder / RECORD).stat().st_mtime,
            seconds=record["costs"]["train_seconds"],
        )
