"""Sweeps of any size without training, as `read_sweep` would give them. Every score in them is made up."""

from dataclasses import asdict
from itertools import product

import cv2
import numpy as np
import pandas as pd

from kneesearch import load_spec
from kneesearch.data import phantoms
from kneesearch.report.cases import pictured_cases
from kneesearch.report.sweep_results import predictions_of, sweep_results
from kneesearch.report.writing import write_report
from kneesearch.spec.designs import design_of
from kneesearch.spec.schema import SEEDS
from kneesearch.spec.space import space_for
from kneesearch.stats.analysis import Analysis
from kneesearch.tracking.description import Description
from kneesearch.tracking.reading import Logged

CLASSES = ["0", "1", "2", "3", "4"]
COMPONENTS = ["transformer", "se", "weight_averaging", "class_weights", "flip_averaging", "ordinal_loss"]
SPACE = {
    "train.lr": {"log_uniform": [1e-4, 1e-2]},
    "train.weight_decay": {"log_uniform": [1e-3, 0.1]},
    "model.dropout": {"uniform": [0, 0.5]},
    "train.optimizer": {"choice": ["adamw", "adam", "sgd"]},
}
BASE = {
    "name": "made up",
    "data": {"path": "knees"},
    "model": {"family": "se_transformer"},
    "ablation": {"components": COMPONENTS[:2]},
    "tune": {"space": SPACE},
    "report": {"metric": "qwk", "subgroups": ["side"]},
}


def factorial(components):
    return {"ablation": {"design": "factorial", "components": COMPONENTS[:components]}}


def long_names(count):
    """Explicit variants, with names of up to the 120 characters that a spec allows."""
    words = (
        "_with_a_wider_stem_and_stronger_augmentation_as_the_second_reviewer_asked_for_in_the_first_round_of_reviews"
    )
    variants = {f"variant_{n:02}{words}"[: 40 + 80 * (n % 2)]: {"model.width": 64 + 4 * n} for n in range(count)}
    return {"name": f"made_up{words}", "ablation": {"variants": variants, "components": COMPONENTS}}


def audit(images):
    counts = ("images_without_patient", "duplicate_groups", "label_conflicts", "disputed_test_labels", "leaks")
    return dict.fromkeys((*counts, "negatives", "blank", "unreadable", "errors"), 0) | {
        "images": images + 12,
        "patients": images // 2,
        "classes": CLASSES,
        "ordered": True,
        "synthetic": True,
        "searched_warped_copies": True,
        "shortcuts": [],
        "exclusions": {"exact copy": 9, "unreadable": 3},
        "kept": images,
        "notes": [],
    }


def trials_of(name, space, spec, seed, fold, rng):
    """The first two are complete, and the others were stopped."""
    return [
        {
            "variant": name,
            "fold": fold,
            "seed": seed,
            "number": number,
            "params": {key: dimension.value_at(rng.random()) for key, dimension in space.items()},
            "score": rng.normal(0.7 if number < 2 else 0.5, 0.04),
            "epochs": spec.train.epochs if number < 2 else 3,
            "state": "complete" if number < 2 else "pruned",
            "rungs": [],
            "error": "",
        }
        for number in range(spec.tune.trials_per_variant)
    ]


def run_of(skill, rows, difficulty, metric, rng):
    grades = rows.label.astype(int).to_numpy() + (difficulty + 0.6 * rng.normal(size=len(rows))) / skill
    odds = np.exp(-((grades[:, None] - np.arange(len(CLASSES))) ** 2))
    table = rows.join(pd.DataFrame(odds / odds.sum(1, keepdims=True), rows.index, [f"p_{name}" for name in CLASSES]))
    epochs = rng.integers(20, 31)
    losses = 0.7 / skill + np.exp(-np.arange(epochs) / 5) + rng.normal(0, 0.02, epochs)
    curve = [{"train_loss": 0.9 * loss, "val_loss": loss, f"val_{metric}": 1.1 - loss / 2} for loss in losses]
    costs = {"parameters": round(4e5 * skill**3), "flops": 1e8 * skill, "train_seconds": rng.normal(60 * skill, 2)}
    return {
        "table": table,
        "curve": curve,
        "costs": costs,
        "metrics": curve[-1],
        "device": "CPU",
        "precision": "float32",
    }


def made_up_sweep(changes=None, overrides=None, images=200, finished=1.0):
    """Of the spec `BASE` with these sections and dotted keys changed. Only the first share of its runs has finished."""
    spec, rng = load_spec(BASE | (changes or {}), overrides=overrides), np.random.default_rng(0)
    design, report, folds = design_of(spec), spec.report, spec.data.folds or 1
    by_site, seeds = isinstance(folds, str), list(SEEDS) if spec.seeds == "auto" else spec.seeds
    folds, per_seed = 3 if by_site else folds, bool(spec.tune) and spec.tune.per_seed is not False
    index = np.arange(images)
    rows = pd.DataFrame({"image": index, "patient": index // 2, "label": rng.integers(len(CLASSES), size=images)})
    rows, difficulty = rows.assign(fold=index // 2 % folds).astype(str), rng.normal(size=images)
    picture = cv2.imencode(".jpg", cv2.resize(np.tile(phantoms.draw(1, rng), 2), (448, 224)))[1].tobytes()
    variants, trials, runs = [], [], []
    for name in design.names:
        described, skill = {"name": name, "members": design.ensembles.get(name, [])}, 1.3
        if variant := design.variants.get(name):
            space = space_for(spec.tune.space, variant.settings, variant.fixed) if spec.tune else {}
            for fold, seed in product(range(folds), (seeds if per_seed else [None]) if space else []):
                trials += trials_of(name, space, spec, seed, fold, rng)
            chosen, on = trials[-1]["params"] if space else {}, design.switched(variant.settings)
            described |= {
                "settings": variant.settings.edit(chosen).flat(),
                "components": on,
                "chosen": [chosen] * folds,
            }
            if space:
                described |= {
                    "tuned_as": name,
                    "importance": dict(zip(space, rng.dirichlet([1] * len(space)), strict=True)),
                }
            skill = 1 + 0.3 * on.get("transformer", 0) + 0.05 * on.get("weight_averaging", 0) + rng.normal(0, 0.02)
        variants.append(described)
        for seed, fold in product(seeds, range(folds)):
            own = (rows.fold == str(fold)).to_numpy()
            run = run_of(skill, rows[own], difficulty[own], report.metric, rng)
            table = run.pop("table").assign(variant=name, seed=str(seed))
            pictures = dict.fromkeys(rows.image[:20], picture) if seed == seeds[0] and folds == 1 else {}
            runs.append(
                run | {"variant": name, "seed": seed, "fold": fold, "test": table, "val": table, "pictures": pictures}
            )
    sizes = {"train": 3 * images, "val": images, "test": images}
    if folds > 1:
        sizes = {f"fold{fold}": int(size) for fold, size in rows.fold.value_counts().items()}
    declared = report.metric, report.margin, report.alpha, report.endpoints, report.subgroups
    tuning = spec.tune and {
        "own": False,
        "shared": spec.tune.shared,
        "per_seed": per_seed,
        "keys": list(spec.tune.space),
    }
    description = {
        "format": 2,
        "spec": spec.model_dump(mode="json"),
        "analysis": asdict(
            Analysis(design.contrasts, *declared, hypothesis=report.hypothesis, folds_are_sites=by_site)
        ),
        "components": design.components,
        "tuning": tuning and tuning | {"trials": [spec.tune.trials_per_variant]},
        "variants": variants,
        "seeds": seeds,
        "decision_rule": report.decision_rule != "largest_probability",
        "training_shares": design.training_shares,
        "folds": folds,
        "fingerprint": "made up",
        "audit": audit(sum(sizes.values())) | {"searched_warped_copies": spec.data.warped_copies},
        "splits": {name: {"images": n, "patients": n // 2, "classes": [n // 5] * 5} for name, n in sizes.items()},
        "versions": dict.fromkeys(("kneesearch", "torch", "ray"), "0"),
        "look": 1,
    }
    sides = rows[["image"]].assign(side=np.where(index % 2, "left", "right"))
    return Logged("made up", Description(**description), sides, trials, runs[: round(finished * len(runs))])


def made_up_report(changes=None, overrides=None, **size):
    logged = made_up_sweep(changes, overrides, **size)
    return sweep_results(logged, predictions_of(logged))


def build_report(logged, out):
    """All that `kneesearch report` does after it has read MLflow."""
    report = sweep_results(logged, predictions := predictions_of(logged))
    write_report(report, predictions, pictured_cases(logged, report, predictions), out)
    return report
