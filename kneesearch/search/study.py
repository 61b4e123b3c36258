"""Tuning one variant: Optuna's TPE proposes trials, and its ASHA pruner stops the weak ones.

A study knows only its own trials, so no variant gains from another's. It lives in memory and is rebuilt from
its records. Each trial's sampler is seeded by the trial's number, so a resumed study proposes what an
undisturbed one would.
"""

import json
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from kneesearch.search.plan import StudyPlan
from kneesearch.search.trials import TrialRecord, ranked
from kneesearch.spec.space import Dimension
from kneesearch.storage.files import derive_seed, write_json

RANDOM_TRIALS = 5
TRIALS_FOR_IMPORTANCE = 4


def distribution(dimension: Dimension) -> BaseDistribution:
    """Choices go to Optuna as JSON, so that they may be lists."""
    if dimension.choice:
        return CategoricalDistribution([json.dumps(value) for value in dimension.choice])
    low, high = dimension.extremes
    kind = IntDistribution if dimension.int or dimension.log_int else FloatDistribution
    return kind(low, high, log=bool(dimension.log_uniform or dimension.log_int))


class Study:
    def __init__(self, plan: StudyPlan, records: list[TrialRecord]):
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.plan = plan
        self.records = records
        self.running: dict[int, optuna.Trial] = {}
        self._distributions = {key: distribution(dimension) for key, dimension in plan.space.items()}
        pruner = optuna.pruners.SuccessiveHalvingPruner(plan.rungs[0], plan.tune.reduction_factor)
        self._study = optuna.create_study(direction="maximize", pruner=pruner)
        for record in self.records:
            self._study.enqueue_trial(self._encode(record.params))
            trial = self._study.ask({key: self._distributions[key] for key in record.params})
            for epochs, merit in record.rungs:
                trial.report(merit, epochs)
                trial.should_prune()
            self._tell(trial, record)

    @property
    def started(self) -> int:
        return len(self.records) + len(self.running)

    def _encode(self, params: dict[str, Any]) -> dict[str, Any]:
        return {key: json.dumps(v) if self.plan.space[key].choice else v for key, v in params.items()}

    def ask(self) -> TrialRecord:
        """The next trial. The first takes the spec's own values, as far as the space holds them."""
        plan, taken = self.plan, {record.number for record in self.records} | set(self.running)
        number = next(number for number in range(len(taken) + 1) if number not in taken)
        values = plan.settings.flat()
        if number == 0:
            own = {key: values[key] for key, d in plan.space.items() if key in values and d.contains(values[key])}
            self._study.enqueue_trial(self._encode(own))
        seed = derive_seed(plan.tune.seed, plan.settings.train.stream, number)
        self._study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        trial = self.running[number] = self._study.ask()
        params: dict[str, Any] = {}
        for key, dimension in plan.space.items():
            if dimension.applies(values | params):
                match self._distributions[key]:
                    case CategoricalDistribution(choices=choices):
                        params[key] = json.loads(str(trial.suggest_categorical(key, choices)))
                    case IntDistribution(low=low, high=high, log=log):
                        params[key] = trial.suggest_int(key, low, high, log=log)
                    case FloatDistribution(low=lower, high=upper, log=log):
                        params[key] = trial.suggest_float(key, lower, upper, log=log)
        return TrialRecord(number, params)

    def promising(self, record: TrialRecord) -> bool:
        """Whether a trial may go on from the rung that it has just reached."""
        epochs, merit = record.rungs[-1]
        trial = self.running[record.number]
        trial.report(merit, epochs)
        return not trial.should_prune()

    def finish(self, record: TrialRecord) -> None:
        self.records.append(record)
        self._tell(self.running.pop(record.number), record)

    def _tell(self, trial: optuna.Trial, record: TrialRecord) -> None:
        if record.state == "complete":
            self._study.tell(trial, record.rungs[-1][1])
        else:  # TPE ignores failed trials and would try such values again, but it shuns pruned ones.
            self._study.tell(trial, state=TrialState.FAIL if record.state == "failed" else TrialState.PRUNED)

    def importance(self) -> dict[str, float]:
        """fANOVA, with seed 0, of the trials' ranks.

        Ranks place a pruned trial below those that outlasted it. Its own score, of fewer epochs, would mislead;
        so would leaving it out, which hides the settings that matter most.
        """
        order = [*ranked(self.records), *(record for record in self.records if record.state == "diverged")]
        if len(order) < TRIALS_FOR_IMPORTANCE:
            return {}
        study = optuna.create_study()
        for rank, record in enumerate(order):
            used = {key: self._distributions[key] for key in record.params}
            study.add_trial(
                optuna.trial.create_trial(params=self._encode(record.params), distributions=used, value=rank)
            )
        evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
        try:
            found = optuna.importance.get_param_importances(study, evaluator=evaluator)
        except RuntimeError:  # The trials do not differ.
            return {}
        return {key: float(value) for key, value in found.items()}


def conclude(plan: StudyPlan, records: list[TrialRecord], importance: dict[str, float]) -> None:
    """Record the outcome once. The final runs, and every later resume, read it from there."""
    ranking = [{"number": record.number, "params": record.params} for record in ranked(records)]
    write_json(plan.conclusion_file, {"ranking": ranking, "importance": importance})
