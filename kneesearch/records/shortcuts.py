"""What the audit's shortcuts predict for the test patients, when they are trained and scored as a variant is."""

from itertools import product

import numpy as np
import pandas as pd

from kneesearch.data.shortcuts import TREES, features_of
from kneesearch.planning.plan import Plan
from kneesearch.records.outputs import fitted_rule, prediction_table

SURE = 0.99
"""A forest gives many classes no vote at all, which no temperature could calibrate."""


def row_name(feature: str, taken: list[str]) -> str:
    return f"{feature} alone" if f"{feature} alone" not in taken else f"{feature} alone (the audit's shortcut)"


def forest_answers(plan: Plan, values: np.ndarray, seed: int, fold: int) -> tuple[np.ndarray, np.ndarray]:
    """The calibrated probabilities and the predicted classes of the fold's test rows."""
    from sklearn.ensemble import RandomForestClassifier  # A second that most sweeps need not pay.

    dataset, rows = plan.dataset, plan.dataset.folds[fold]
    forest = RandomForestClassifier(TREES, min_samples_leaf=3, random_state=seed)
    forest.fit(values[rows["train"]], dataset.labels[rows["train"]])
    val, test = (
        SURE * forest.predict_proba(values[rows[split]]) + (1 - SURE) / len(dataset.classes)
        for split in ("val", "test")
    )
    rule = fitted_rule(plan, val, rows["val"], rows["train"])
    return rule.calibrate(test), rule.decide(rule.calibrate(test))


def shortcut_predictions(plan: Plan, names: pd.DataFrame) -> pd.DataFrame | None:
    """A table of predictions in which each shortcut is a variant, or None if the audit has found none."""
    flagged = [shortcut["feature"] for shortcut in plan.dataset.audit.findings["shortcuts"]]
    features = {name: values for name, values in features_of(plan.dataset.table).items() if name in flagged}
    tables = []
    for feature, seed, fold in product(features, plan.seeds, plan.folds):
        name, tested = row_name(feature, plan.design.names), names.iloc[plan.dataset.folds[fold]["test"]]
        answers = forest_answers(plan, np.array(features[feature]), seed, fold)
        tables.append(prediction_table(plan, tested, name, seed, fold, *answers))
    return pd.concat(tables) if tables else None
