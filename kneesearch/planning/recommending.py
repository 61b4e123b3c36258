"""What all the searches of a variant say together: the settings to recommend, and which of them mattered."""

from typing import Any

import numpy as np
import optuna

from kneesearch.planning.proposals import Params, best_first, optuna_study
from kneesearch.planning.trials import TrialRecord
from kneesearch.spec.space import Dimension

BANDWIDTH = 0.2
"""Trials within about this share of each range count as similar."""
EDGE = 0.1
TRIALS_FOR_IMPORTANCE = 4
Space = dict[str, Dimension]


def standings(searches: list[list[TrialRecord]]) -> list[tuple[Params, float]]:
    """Each trial's settings, with its rank in its own search: near 0 for the best, and near 1 for the worst."""
    orders = [best_first(records) for records in searches]
    return [(record.params, (rank + 0.5) / len(order)) for order in orders for rank, record in enumerate(order)]


def distance(dimension: Dimension, one: Any, other: Any) -> float:
    if dimension.choice or one is None or other is None:
        return 0.0 if one == other else 2 * BANDWIDTH
    return dimension.share_of(one) - dimension.share_of(other)


def recommend(space: Space, winners: list[Params], searches: list[list[TrialRecord]]) -> Params:
    """Of the searches' winners, the one whose similar trials did best in all searches. It may not be the luckiest."""
    if len(winners) == 1:
        return winners[0]
    trials = standings(searches)

    def local_rank(winner: Params) -> float:
        apart = [
            [distance(each, winner.get(key), params.get(key)) for key, each in space.items()] for params, _ in trials
        ]
        weights = np.exp(-np.square(apart).mean(1) / (2 * BANDWIDTH**2))
        return float(np.average([rank for _, rank in trials], weights=weights))

    return min(winners, key=local_rank)


def at_edge(space: Space, params: Params) -> list[str]:
    """The keys whose value lies near an end of its range. An end at 0 is taken as one that cannot be moved."""
    ranges = {key: space[key] for key in params if key in space and not space[key].choice}
    shares = {key: dimension.share_of(params[key]) for key, dimension in ranges.items()}
    return [key for key, share in shares.items() if share > 1 - EDGE or (share < EDGE and ranges[key].extremes[0])]


def importance(space: Space, searches: list[list[TrialRecord]]) -> dict[str, float]:
    """fANOVA, with seed 0, of the trials' ranks."""
    trials = standings(searches)
    if len(trials) < TRIALS_FOR_IMPORTANCE:
        return {}
    if len(space) < 2:
        return dict.fromkeys(space, 1.0)
    evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
    try:
        shares = optuna.importance.get_param_importances(optuna_study(space, trials), evaluator=evaluator)
    except RuntimeError:  # The trials do not differ.
        return {}
    return {key: float(value) for key, value in shares.items()}
