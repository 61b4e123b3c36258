"""A sweep's description: all that a report needs besides its trials and runs."""

import platform
from importlib.metadata import version
from typing import Any

from kneesearch.data.dataset import Dataset
from kneesearch.planning import recommending
from kneesearch.planning.plan import Plan
from kneesearch.planning.trials import read_trials
from kneesearch.storage.files import read_json
from kneesearch.tracking import layout
from kneesearch.tracking.description import (
    Description,
    Failure,
    SplitCounts,
    TrainingShare,
    Tuning,
    VariantDescription,
)

LIBRARIES = ("kneesearch", "torch", "timm", "ray", "optuna", "mlflow", "numpy", "scipy", "pandas")


def recommended(plan: Plan, name: str, fold: int) -> dict[str, Any] | None:
    """The tuned values to recommend for a variant, or None while one of its searches is unfinished."""
    studies = plan.studies_of(name, fold)
    winners = [plan.winner(name, study) for study in studies]
    if not studies or None in winners:
        return None if studies else {}
    params = [winner["params"] for winner in winners if winner]
    return recommending.recommend(studies[0].space, params, list(map(read_trials, studies)) if params[1:] else [])


def describe_variant(plan: Plan, name: str, with_importance: bool) -> VariantDescription:
    chosen, studies = [recommended(plan, name, fold) for fold in plan.folds], plan.studies_of(name, 0)
    settings, space = plan.design.variants[name].settings.edit(chosen[0] or {}), studies[0].space if studies else {}
    importance: dict[str, float] = {}
    if with_importance and chosen[0] and space:
        recorded = read_json(studies[0].conclusion_file).get("importance")  # Format 1 has it there.
        importance = recorded or recommending.importance(space, list(map(read_trials, studies)))
    return VariantDescription(
        name=name,
        components=plan.design.switched(settings),
        settings=settings.flat(),
        chosen=chosen,
        at_edge=recommending.at_edge(space, chosen[0] or {}),
        tuned_as=studies[0].owner if studies else None,
        importance=importance,
    )


def split_counts(dataset: Dataset) -> dict[str, SplitCounts]:
    return {
        str(name): SplitCounts(
            images=len(rows),
            patients=rows.patient.nunique(),
            classes=[int((rows.label == label).sum()) for label in dataset.classes],
        )
        for name, rows in dataset.table.groupby("split", sort=False)
    }


def describe(plan: Plan, ended: bool, look: int, looks: int, failures: list[Failure]) -> Description:
    """The importance of the tuned settings takes a while, so it is left out until the sweep has `ended`."""
    design, tuning = plan.design, plan.tuning()
    variants = [describe_variant(plan, name, ended) for name in design.variants]
    ensembles = [VariantDescription(name=name, members=members) for name, members in design.ensembles.items()]
    return Description(
        format=layout.FORMAT,
        spec=plan.spec.model_dump(mode="json"),
        analysis=plan.analysis,
        components=design.components,
        tuning=Tuning(**tuning) if tuning else None,
        variants=variants + ensembles,
        seeds=list(plan.seeds) if plan.seeds_are_final else None,
        decision_rule=plan.fits_rule,
        training_shares={name: TrainingShare(**share) for name, share in design.training_shares.items()},
        folds=len(plan.folds),
        fingerprint=plan.dataset.fingerprint,
        audit=plan.dataset.audit.summary(),
        splits=split_counts(plan.dataset),
        versions={"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        look=look,
        looks=looks,
        failures=failures,
    )
