"""Whether a file's size or format, or a crop's border, gives the class away. A model can learn that, and no anatomy."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kneesearch.data.regions import WHOLE
from kneesearch.storage.files import cache_folder, digest, read_json, write_json

FOLDS = 5
TREES = 50
"""Of the random forest with which a sweep scores a shortcut."""
WORTH_TELLING = 0.1
"""The gain in balanced accuracy over chance from which a shortcut is reported."""


def measure(features: dict[str, list], labels: np.ndarray, groups: np.ndarray) -> list[dict[str, Any]]:
    from sklearn.model_selection import GroupKFold, cross_val_predict  # A second that a repeat need not pay.
    from sklearn.tree import DecisionTreeClassifier

    counts = np.bincount(labels)
    chance = 1 / len(counts)
    luck = 3 * np.sqrt(chance * (1 - chance) * (1 / counts).sum()) / len(counts)
    tree = DecisionTreeClassifier(max_depth=5, min_samples_leaf=3, class_weight="balanced", random_state=0)
    results = []
    for name, values in features.items():
        guessed = cross_val_predict(tree, np.array(values), labels, groups=groups, cv=GroupKFold(FOLDS))
        accuracy = float((np.bincount(labels, guessed == labels) / counts).mean())
        if accuracy - chance > max(WORTH_TELLING, luck):
            results.append({"feature": name, "balanced_accuracy": accuracy, "chance": chance})
    return results


def features_of(table: pd.DataFrame) -> dict[str, list]:
    """For each possible shortcut, a list of numbers for each row. None of them shows any bone."""
    suffixes = pd.Series([Path(file).suffix for file in table.file])
    formats = [pd.factorize(values, sort=True)[0] for values in (table.format, suffixes)]
    features = {
        "image size": np.column_stack([table.width, table.height, table.width / table.height]).tolist(),
        "file size": table[["bytes"]].to_numpy().tolist(),
        "file format": np.column_stack(formats).tolist(),
    }
    if any(region.knee for regions in table.regions for region in regions):
        features["the crop's black border"] = [
            np.mean([each.filled_shares(row.width, row.height) for each in row.regions or [WHOLE]], 0).tolist()
            for row in table.itertuples()
        ]
    return features


def find_shortcuts(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The features from which a small decision tree predicts the class of patients it has not seen."""
    if table.group.nunique() < FOLDS:
        return []
    features = features_of(table)
    labels, groups = (pd.factorize(table[column], sort=True)[0] for column in ("label", "group"))
    cache = cache_folder("audits") / f"shortcuts-{digest(features, labels.tolist(), groups.tolist())}.json"
    if not cache.exists():
        write_json(cache, measure(features, labels, groups))
    return read_json(cache)
