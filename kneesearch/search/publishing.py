"""What a sweep tells MLflow. File names and patient ids leave the sweep folder as pseudonyms only."""

import json
import platform
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from kneesearch.search.folder import SweepFolder
from kneesearch.search.outputs import Output, finished_outputs, write_predictions
from kneesearch.search.plan import Plan, StudyPlan
from kneesearch.search.trials import TrialRecord
from kneesearch.spec.settings import Settings
from kneesearch.stats.names import direction
from kneesearch.stats.results import subgroup_names
from kneesearch.storage.files import digest
from kneesearch.storage.tables import write_csv
from kneesearch.tracking import layout
from kneesearch.tracking.writing import Entry, Tracker
from kneesearch.training.curves import mean_of
from kneesearch.training.jobs import HEAD, PICTURES, WEIGHTS

LIBRARIES = ("kneesearch", "torch", "timm", "ray", "optuna", "mlflow", "numpy", "scipy", "pandas")
STATUS = {"complete": "FINISHED", "pruned": "KILLED", "diverged": "FAILED", "failed": "FAILED"}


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


def text_file(text: str, path: Path) -> None:
    path.write_text(text, encoding="utf-8")


class Publisher:
    def __init__(self, plan: Plan, folder: SweepFolder, tracker: Tracker):
        self.plan, self.tracker = plan, tracker
        self.names = pseudonymous(plan, folder)
        self._names_key = digest(list(self.names.image), list(self.names.patient))
        self.synthetic = plan.dataset.audit.listing.synthetic
        self.sweep_key = folder.state["id"]

    def _entry(self, role: str, variant: str, name: str, key: str, **more: Any) -> Entry:
        parent = self.sweep_key if role == "variant" else self.plan.variant_key(variant)
        tags = {layout.VARIANT: variant} | more.pop("tags", {}) | ({"data": "synthetic"} if self.synthetic else {})
        return Entry(role, name, key if role == "variant" else digest(parent, key), parent, tags=tags, **more)

    def _params(self, settings: Settings) -> dict[str, Any]:
        switched = self.plan.design.switched(settings)
        return {name: "on" if on else "off" for name, on in switched.items()} | settings.flat()

    def description(self) -> dict[str, Any]:
        """All that a report needs besides the trials and runs."""
        plan, dataset = self.plan, self.plan.dataset
        variants = [{"name": name, "members": members} for name, members in plan.design.ensembles.items()]
        for name, variant in reversed(plan.design.variants.items()):
            chosen = [plan.chosen(name, fold) for fold in plan.folds]
            settings, study = variant.settings.edit(chosen[0] or {}), plan.study_of.get((name, 0))
            described = {
                "name": name,
                "components": plan.design.switched(settings),
                "settings": settings.flat(),
                "chosen": chosen,
                "tuned_as": study.owner if study else None,
                "importance": ((study and study.conclusion()) or {}).get("importance", {}),
            }
            variants.insert(0, described)
        splits = dataset.table.groupby("split", sort=False)
        return {
            "format": layout.FORMAT,
            "spec": plan.spec.model_dump(mode="json"),
            "analysis": asdict(plan.analysis),
            "components": plan.design.components,
            "tuning": plan.tuning(),
            "variants": variants,
            "folds": len(plan.folds),
            "fingerprint": dataset.fingerprint,
            "audit": dataset.audit.summary(),
            "splits": {
                name: {
                    "images": len(rows),
                    "patients": int(rows.patient.nunique()),
                    "classes": [int((rows.label == label).sum()) for label in dataset.classes],
                }
                for name, rows in splits
            },
            "versions": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        }

    def sweep(self, status: str, **more: Any) -> None:
        described = self.description() | more
        spec = self.plan.spec
        tags = {f"version.{name}": number for name, number in described["versions"].items()}
        tested = self.names.iloc[self.plan.dataset.test_rows].drop(columns=["patient", "label"])
        files = {
            layout.DESCRIPTION: partial(text_file, json.dumps(described, indent=1)),
            "spec.yaml": partial(text_file, yaml.safe_dump(described["spec"], sort_keys=False, allow_unicode=True)),
            layout.SUBGROUPS: partial(write_csv, tested.sort_values("image")),
        }
        if status != "RUNNING" and (outputs := finished_outputs(self.plan)):
            files["predictions.csv"] = partial(write_predictions, outputs, self.names)
        name = f"{spec.name} (synthetic data)" if self.synthetic else spec.name
        tags |= {
            layout.FINGERPRINT: described["fingerprint"],
            layout.METRIC: spec.report.metric,
            layout.COMPONENTS: json.dumps(described["components"]),
        }
        self.tracker.log(Entry("sweep", name, self.sweep_key, None, tags=tags, files=files, status=status))

    def variant(self, name: str, outputs: list[Output]) -> None:
        """The variant, with the means of its runs if it has any."""
        params, metrics = {}, {}
        if outputs:
            records = [output.record for output in outputs]
            metrics = as_logged(mean_of([record["metrics"] for record in records]))
            primary = f"test_{self.plan.analysis.metric}"
            metrics = {primary: metrics[primary]} | metrics  # MLflow's comparison page plots the first.
            tested = {key: [record["metrics"][key] for record in records] for key in metrics if key.startswith("test_")}
            if len(records) > 1 and len(self.plan.folds) == 1:
                metrics |= {f"{key}_sd": float(np.std(values, ddof=1)) for key, values in tested.items()}
            if name in self.plan.design.variants and outputs[0].fold == 0:
                params = self._params(outputs[0].runs[0].settings)
        key = self.plan.variant_key(name)
        self.tracker.log(self._entry("variant", name, name, key, params=params, metrics=metrics))

    def trial(self, study: StudyPlan, record: TrialRecord) -> None:
        select = study.settings.train.select or ""
        score = direction(select) * record.rungs[-1][1] if record.rungs else None
        facts = {"fold": study.fold, "score": score, "epochs": len(record.curve)} | asdict(record)
        del facts["curve"]
        self.tracker.log(
            self._entry(
                "trial",
                study.owner,
                self.plan.trial_name(study, record.number),
                digest(study.folder.name, record.number, record.state, record.params),
                tags={layout.STATE: record.state, layout.TRIAL: json.dumps(facts)},
                params=self._params(study.settings) | record.params | {"seed": study.seeds(record.number)},
                metrics={} if score is None else {f"val_selected_{select}": score},
                curve=record.curve,
                status=STATUS[record.state],
            )
        )

    def run(self, output: Output) -> None:
        record, pictures = output.record, self.plan.spec.report.pictures
        files: dict[str, Any] = {
            layout.RECORD: partial(text_file, json.dumps(record | {"seed": output.seed, "fold": output.fold})),
            layout.PREDICTIONS: partial(write_predictions, [output], self.names),
            layout.VALIDATION: partial(write_predictions, [output], self.names, split="val"),
        }
        params: dict[str, Any] = {"seed": output.seed, "fold": output.fold}
        params |= {f"cost.{name}": record["costs"][name] for name in ("parameters", "flops") if name in record["costs"]}
        if len(output.runs) == 1:
            run = output.runs[0]
            params |= self._params(run.settings) | {"best_epoch": record["best_epoch"]}
            files |= {
                f"model/{path.name}": path for path in (run.training / WEIGHTS, run.folder / HEAD) if path.exists()
            }
            for path in (run.folder / PICTURES).glob("[0-9]*.jpg") if pictures else []:
                files[f"{layout.PICTURES}/{self.names.image[int(path.stem)]}.jpg"] = path
        costs = {
            "train_seconds": "train_total_seconds",
            "peak_mb": "train_peak_mb",
            "latency_ms": "test_latency_ms",
        }
        metrics = {name: record["costs"][cost] for cost, name in costs.items() if cost in record["costs"]}
        self.tracker.log(
            self._entry(
                "run",
                output.variant,
                self.plan.run_name(output.variant, output.seed, output.fold),
                digest(output.key, pictures, self._names_key),
                params=params,
                metrics=as_logged(record["metrics"]) | metrics,
                curve=record["curve"],
                files=files,
            )
        )
