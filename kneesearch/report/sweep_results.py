"""From a sweep in MLflow to the content of its report.json."""

from collections import Counter
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from kneesearch.errors import some
from kneesearch.stats.analysis import Analysis
from kneesearch.stats.names import direction
from kneesearch.stats.predictions import Predictions, load_predictions
from kneesearch.stats.results import FORMAT, analyse
from kneesearch.tracking.reading import Logged
from kneesearch.training.curves import mean_curve, mean_of


def whole_runs(logged: Logged) -> list[dict[str, Any]]:
    """With cross-validation, a seed counts only once all of its folds are there."""
    counts = Counter((run["variant"], run["seed"]) for run in logged.runs)
    return [run for run in logged.runs if counts[run["variant"], run["seed"]] == logged.description["folds"]]


def predictions_of(logged: Logged) -> Predictions:
    runs, subgroups = whole_runs(logged), logged.description["analysis"]["subgroups"]
    table = pd.concat([run[split].assign(split=split) for run in runs for split in ("test", "val")])
    predictions = load_predictions(table, logged.description["audit"]["ordered"])
    groups = logged.subgroups.set_index("image").loc[predictions.images.image, subgroups]
    images = predictions.images.assign(**{name: groups[name].to_numpy() for name in subgroups})
    return replace(predictions, images=images)


def missing_runs(logged: Logged) -> list[dict[str, Any]]:
    described = logged.description
    have = {(run["variant"], run["seed"], run["fold"]) for run in logged.runs}
    errors = {(f["variant"], f["seed"], f["fold"]): f["error"] for f in described["failures"]}
    expected = product(
        [v["name"] for v in described["variants"]], described["spec"]["seeds"], range(described["folds"])
    )
    return [
        dict(zip(("variant", "seed", "fold"), run, strict=True), error=errors.get(run, ""))
        for run in expected
        if run not in have
    ]


def broken_trials(logged: Logged) -> list[str]:
    causes = [trial["error"] for trial in logged.trials if trial["error"]]
    return [f"{len(causes)} tuning trial(s) failed or diverged: {some(sorted(set(causes)), 3)}."] * bool(causes)


def sweep_facts(logged: Logged) -> dict[str, Any]:
    described = logged.description
    kept = ("spec", "components", "tuning", "folds", "fingerprint", "audit", "splits", "versions", "look", "looks")
    named = {"name": described["spec"]["name"], "synthetic": described["audit"]["synthetic"]}
    return {key: described[key] for key in kept} | named | {"missing": missing_runs(logged), "trials": logged.trials}


def tuning_results(logged: Logged) -> dict[str, Any]:
    """For a sweep that has no finished run: its trials, and no test result."""
    described, facts = logged.description, sweep_facts(logged)
    how = (
        "kneesearch.tune.final_runs does them" if (facts["tuning"] or {}).get("own") else "Its sweep command does them"
    )
    note = f"There is no test score or verdict yet: all {len(facts['missing'])} final runs are missing. {how}."
    if not described["spec"]["seeds"]:
        note = "The spec has no seeds, so these are validation scores only. With seeds, the final runs follow."
    return facts | {
        "format": FORMAT,
        "metric": described["analysis"]["metric"],
        "classes": described["audit"]["classes"],
        "variants": [variant for variant in described["variants"] if "members" not in variant],
        "notes": [note, *broken_trials(logged)],
        **{key: [] for key in ("contrasts", "runs", "exploratory")},
    }


def sweep_results(logged: Logged, predictions: Predictions) -> dict[str, Any]:
    described, runs, missing = logged.description, whole_runs(logged), missing_runs(logged)
    reasons = []
    if described["look"] > 1:
        reasons.append(f"this is look {described['look']} at this test set, after the spec was changed")
    if any(not run["error"] for run in missing):
        reasons.append("the sweep is unfinished")
    results = analyse(predictions, replace(Analysis.from_json(described["analysis"]), exploratory=reasons))

    by_name = {variant["name"]: variant for variant in described["variants"]}
    for variant in results["variants"]:
        own = [run for run in runs if run["variant"] == variant["name"]]
        metrics = mean_of([run["metrics"] for run in own])
        variant |= by_name[variant["name"]] | {
            "validation": {name[4:]: value for name, value in metrics.items() if name.startswith("val_")},
            "costs": pd.DataFrame([run["costs"] for run in own]).mean().to_dict(),
            "curve": mean_curve([run["curve"] for run in own]),
        }
    if missing:
        listed = (f"{run['variant']} seed {run['seed']}" + f" ({run['error']})" * bool(run["error"]) for run in missing)
        results["notes"].insert(0, f"{len(missing)} run(s) are missing: {some(listed, 8)}.")
    if diverged := [f"{run['variant']} seed {run['seed']}" for run in runs if run.get("diverged")]:
        results["notes"].append(f"These runs diverged, and stay in with their best epoch: {some(diverged, 8)}.")
    results["notes"] += broken_trials(logged)

    metric = results["metric"]
    best = max(results["variants"], key=lambda variant: direction(metric) * variant["validation"][metric])
    return (
        results
        | sweep_facts(logged)
        | {
            "best_on_validation": best["name"],
            "runs": [
                {key: run.get(key) for key in ("variant", "seed", "fold", "best_epoch", "device", "precision")}
                | run["metrics"]
                | run["costs"]
                for run in logged.runs
            ],
        }
    )


def pictured_cases(logged: Logged, results: dict[str, Any]) -> list[dict[str, Any]]:
    """The pictures of the variant that is best on validation data, or of the first that has any."""
    runs = [run for run in logged.runs if run["pictures"] and results["spec"]["report"]["pictures"]]
    if not runs:
        return []
    run = next((run for run in runs if run["variant"] == results["best_on_validation"]), runs[0])
    table, classes = run["test"].set_index("image"), results["classes"]
    cases = []
    for image, picture in sorted(run["pictures"].items()):
        chances = table.loc[image, [f"p_{name}" for name in classes]].to_numpy(float)
        label = table.label[image]
        cases.append(
            {
                "run": f"{run['variant']}, seed {run['seed']}",
                "image": image,
                "picture": picture,
                "label": label,
                "called": classes[chances.argmax()],
                "wrong": classes[chances.argmax()] != label,
                "confidence": chances.max(),
                "of_truth": chances[classes.index(label)],
            }
        )
    return sorted(cases, key=lambda case: classes.index(case["label"]))
