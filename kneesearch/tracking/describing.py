"""A sweep's description: all that a report needs besides its trials and runs."""

import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from kneesearch.planning import recommending
from kneesearch.planning.plan import Plan
from kneesearch.planning.trials import read_trials
from kneesearch.storage.files import read_json
from kneesearch.tracking import layout

LIBRARIES = ("kneesearch", "torch", "timm", "ray", "optuna", "mlflow", "numpy", "scipy", "pandas")


def recommended(plan: Plan, name: str, fold: int) -> dict[str, Any] | None:
    """The tuned values to recommend for a variant, or None while one of its searches is unfinished."""
    studies = plan.studies_of(name, fold)
    winners = [plan.winner(name, study) for study in studies]
    if not studies or None in winners:
        return None if studies else {}
    params = [winner["params"] for winner in winners if winner]
    return recommending.recommend(studies[0].space, params, list(map(read_trials, studies)) if params[1:] else [])


def describe_variant(plan: Plan, name: str, with_importance: bool) -> dict[str, Any]:
    chosen, studies = [recommended(plan, name, fold) for fold in plan.folds], plan.studies_of(name, 0)
    settings, space = plan.design.variants[name].settings.edit(chosen[0] or {}), studies[0].space if studies else {}
    importance: dict[str, float] = {}
    if with_importance and chosen[0] and space:
        recorded = read_json(studies[0].conclusion_file).get("importance")  # Format 1 has it there.
        importance = recorded or recommending.importance(space, list(map(read_trials, studies)))
    return {
        "name": name,
        "components": plan.design.switched(settings),
        "settings": settings.flat(),
        "chosen": chosen,
        "at_edge": recommending.at_edge(space, chosen[0] or {}),
        "tuned_as": studies[0].owner if studies else None,
        "importance": importance,
    }


def describe(plan: Plan, ended: bool) -> dict[str, Any]:
    """The importance of the tuned settings takes a while, so it is left out until the sweep has `ended`."""
    dataset = plan.dataset
    variants = [describe_variant(plan, name, ended) for name in plan.design.variants]
    return {
        "format": layout.FORMAT,
        "spec": plan.spec.model_dump(mode="json"),
        "analysis": asdict(plan.analysis),
        "components": plan.design.components,
        "tuning": plan.tuning(),
        "variants": variants + [{"name": name, "members": members} for name, members in plan.design.ensembles.items()],
        "seeds": list(plan.seeds) if plan.seeds_are_final else None,
        "decision_rule": plan.fits_rule,
        "training_shares": plan.design.training_shares,
        "folds": len(plan.folds),
        "fingerprint": dataset.fingerprint,
        "audit": dataset.audit.summary(),
        "splits": {
            name: {
                "images": len(rows),
                "patients": int(rows.patient.nunique()),
                "classes": [int((rows.label == label).sum()) for label in dataset.classes],
            }
            for name, rows in dataset.table.groupby("split", sort=False)
        },
        "versions": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
    }
