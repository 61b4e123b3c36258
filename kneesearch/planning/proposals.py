"""The settings that a search tries. They depend only on its seed and on the brackets that have ended."""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from scipy.stats import qmc

from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import TrialRecord, ranked
from kneesearch.spec.space import Dimension, every_point
from kneesearch.storage.files import derive_seed, digest

Params = dict[str, Any]
DRAWS = 64
"""For one bracket, of which those that repeat a setting are not used."""


def distribution(dimension: Dimension) -> BaseDistribution:
    """Choices go to Optuna as JSON, so that they may be lists."""
    if dimension.choice:
        return CategoricalDistribution([json.dumps(value) for value in dimension.choice])
    kind = IntDistribution if dimension.values else FloatDistribution
    low, high = dimension.extremes
    return kind(low, high, log=dimension.is_logarithmic)


def optuna_study(space: dict[str, Dimension], scored: list[tuple[Params, float]], seed: int = 0) -> optuna.Study:
    """A study that has seen these settings with these values, of which less is better."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=1))
    distributions = {key: distribution(dimension) for key, dimension in space.items()}
    for params, value in scored:
        encoded = {key: json.dumps(each) if space[key].choice else each for key, each in params.items()}
        used = {key: distributions[key] for key in params}
        study.add_trial(optuna.trial.create_trial(params=encoded, distributions=used, value=value))
    return study


def best_first(records: list[TrialRecord]) -> list[TrialRecord]:
    """A pruned trial stands below those that outlasted it, so its short training does not pass for a score."""
    return [*ranked(records), *(record for record in records if record.state == "diverged")]


def draw(plan: StudyPlan, value_of: Callable[[str], Any]) -> Params:
    """A value for each key whose conditions hold, given the values before it."""
    values, params = plan.settings.flat(), dict[str, Any]()
    for key, dimension in plan.space.items():
        if dimension.applies(values | params):
            params[key] = value_of(key)
    return params


def evenly_spread(plan: StudyPlan, seed: int) -> Iterator[Params]:
    """The spec's own values, as far as the space holds them, and then a scrambled Sobol sequence.

    Each key has the same axis in every variant's search, so variants get the same values for the keys they share.
    """
    axes, values = list(plan.tune.space | plan.space), plan.settings.flat()
    own = {key: values[key] for key, each in plan.space.items() if key in values and each.contains(values[key])}
    for index, point in enumerate(qmc.Sobol(max(1, len(axes)), rng=seed).random(DRAWS).tolist()):
        drawn = {key: dimension.value_at(point[axes.index(key)]) for key, dimension in plan.space.items()}
        yield draw(plan, (drawn if index else drawn | own).__getitem__)


def promising(plan: StudyPlan, earlier: list[TrialRecord], seed: int) -> Iterator[Params]:
    """From Optuna's TPE, which learns from the ranks of the earlier trials."""
    study = optuna_study(plan.space, [(record.params, rank) for rank, record in enumerate(best_first(earlier))], seed)
    distributions = {key: distribution(dimension) for key, dimension in plan.space.items()}
    for _ in range(DRAWS):
        asked = study.ask(distributions).params
        decoded = {key: json.loads(value) if plan.space[key].choice else value for key, value in asked.items()}
        yield draw(plan, decoded.__getitem__)


def propose(plan: StudyPlan, earlier: list[TrialRecord]) -> Iterator[Params]:
    """New settings for the bracket that follows the `earlier` trials."""
    seed = derive_seed(plan.tune.seed, plan.settings.train.stream, plan.seed, len(earlier))
    candidates = chain(
        promising(plan, earlier, seed) if earlier else (),
        evenly_spread(plan, seed),
        every_point(plan.space, plan.settings.flat()) if plan.is_discrete else (),
    )
    tried = {digest(record.params) for record in earlier}
    for params in candidates:
        if digest(params) not in tried:
            tried.add(digest(params))
            yield params
