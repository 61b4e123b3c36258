"""The tuning phase, on Ray Tune. A Tune trial trains nothing itself: each step hands one rung to a warm worker."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from kneesearch.errors import InputError, StorageError, SweepError, some
from kneesearch.search.plan import Plan, StudyPlan
from kneesearch.search.study import Study, conclude
from kneesearch.search.trials import WORST_MERIT, TrialRecord, read_trials
from kneesearch.search.workers import Workers
from kneesearch.spec.validation import describe
from kneesearch.training.curves import mean_curve, merit
from kneesearch.training.jobs import Job, Outcome

HOPELESS_AFTER = 8
"""A sweep stops when this many trials, and at least one of each study, have failed and none has worked."""
UNFINISHED = "unfinished"
RELAY_RESTARTS = 3
OnProgress = Callable[[float, int], None]
OnTrial = Callable[[StudyPlan, TrialRecord], None]


class Relay(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        self.board = ray.get_actor(config["board"])

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        until = self.config["rungs"][self.iteration]
        return {"rung": self.iteration, "outcomes": ray.get(self.board.run_held.remote(self.trial_id, until))}


@dataclass(frozen=True)
class Attempt:
    study: Study
    record: TrialRecord
    jobs: list[Job]


class Tuning:
    """The studies of a sweep, and their trials that are under way."""

    def __init__(self, plan: Plan, workers: Workers, on_progress: OnProgress, on_trial: OnTrial):
        self.plan, self.workers, self.folder = plan, workers, workers.folder
        self.on_progress, self.on_trial = on_progress, on_trial
        self.studies = [Study(study, read_trials(study)) for study in plan.studies if study.conclusion() is None]
        self.budget = self.studies[0].plan.budget
        self.attempts: dict[str, Attempt] = {}
        self._all_studies = len(plan.studies)
        self._shown = 0.0

    def propose(self, trial_id: str) -> dict[str, Any] | str | None:
        while unfinished := [study for study in self.studies if study.started < self.budget]:
            study = min(unfinished, key=lambda study: (len(study.running), study.started))
            # With no more slots than studies, each study's trials run one after another, and tuning is repeatable.
            if len(self.attempts) >= self.workers.room or len(study.running) * self._all_studies >= self.workers.room:
                return None
            record, plan = study.ask(), study.plan
            try:
                settings = plan.settings.edit(record.params)
            except ValueError as error:  # Values that are valid one by one, but not together.
                record.state, record.error = "failed", describe(error)
                self._finish(Attempt(study, record, []))
                continue
            task = self.plan.dataset.task(settings.preprocess, plan.fold, self.workers.progress).for_tuning()
            folders = {
                seed: plan.folder / UNFINISHED / self.plan.key(settings, seed) for seed in plan.seeds(record.number)
            }
            jobs = [Job(folder, settings, seed, task) for seed, folder in folders.items()]
            self.attempts[trial_id] = Attempt(study, record, jobs)
            ray.get(self.workers.board.hold.remote(trial_id, jobs))
            return {"board": self.workers.name, "rungs": plan.rungs}
        return Searcher.FINISHED

    def goes_on(self, trial_id: str, outcomes: list[Outcome]) -> bool:
        """Take in one rung of a trial, as the mean over its seeds."""
        attempt = self.attempts[trial_id]
        record, train = attempt.record, attempt.jobs[0].settings.train
        if unsaved := next((outcome for outcome in outcomes if outcome.unsaved), None):
            raise StorageError(unsaved.error)
        if broken := next((outcome for outcome in outcomes if outcome.error or outcome.diverged), None):
            record.state = "diverged" if broken.diverged else "failed"
            record.error = broken.error or f"the loss is not finite in epoch {len(broken.curve) + 1}"
        else:
            record.curve = mean_curve([outcome.curve for outcome in outcomes])
            value = max(WORST_MERIT, fmean(merit(outcome.validation, train) for outcome in outcomes))
            record.rungs.append((max(len(outcome.curve) for outcome in outcomes), value))
            promising = attempt.study.promising(record)
            if all(outcome.finished for outcome in outcomes):
                record.state = "complete"
            elif promising:
                return True
            else:
                record.state = "pruned"
        self.workers.board.drop.remote(trial_id)
        self._finish(self.attempts.pop(trial_id))
        return False

    def _finish(self, attempt: Attempt) -> None:
        attempt.study.finish(attempt.record)
        self.on_trial(attempt.study.plan, attempt.record)
        for job in attempt.jobs:
            self.folder.discard(job.folder)
        records = (record for study in self.studies for record in study.records)
        if all(record.error for record in records) and self.done >= max(HOPELESS_AFTER, len(self.studies)):
            self.give_up(self.studies, attempt.record.error)

    def give_up(self, studies: list[Study], error: str) -> None:
        """Forget the failures, whose cause may lie outside the spec, so that the next sweep tries again."""
        for study in studies:
            self.folder.discard(study.plan.folder)
        raise SweepError(f"every trial of {some(study.plan.owner for study in studies)} failed. The last: {error}")

    @property
    def done(self) -> int:
        return sum(len(study.records) for study in self.studies)

    def show(self) -> None:
        if time.monotonic() - self._shown > 0.5:
            self._shown = time.monotonic()
            self.on_progress(self.done + self.workers.tend(), self.budget * len(self.studies))


class Unsaved:
    """Tune pickles its parts, for a kind of resuming that kneesearch does not use."""

    def __init__(self, tuning: Tuning):
        super().__init__()
        self.tuning = tuning

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def save(self, path: str) -> None:
        Path(path).touch()


class StudySearcher(Unsaved, Searcher):
    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        return self.tuning.propose(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if error:
            raise SweepError(f"a trial's Tune actor died {RELAY_RESTARTS + 1} times")


class StudyScheduler(Unsaved, FIFOScheduler):
    kept = 0

    def on_trial_add(self, controller: Any, trial: Any) -> None:
        """Tune keeps one idle relay and ends the others. Each takes seconds to start, so keep one for each slot."""
        if self.kept < self.tuning.workers.room:
            self.kept += 1
            controller._actor_cache.increase_max(trial.placement_group_factory)

    def on_trial_result(self, controller: Any, trial: Any, result: dict[str, Any]) -> str:
        if result["rung"] < len(self.tuning.attempts[trial.trial_id].record.rungs):
            return self.CONTINUE  # Its relay was restarted, and repeats what is known.
        return self.CONTINUE if self.tuning.goes_on(trial.trial_id, result["outcomes"]) else self.STOP


class ShowProgress(Unsaved, tune.Callback):
    def on_step_end(self, **info: Any) -> None:
        self.tuning.show()


def tune_variants(plan: Plan, workers: Workers, on_progress: OnProgress, on_trial: OnTrial) -> None:
    """Finish every study of the plan."""
    tuning = Tuning(plan, workers, on_progress, on_trial)
    place = tune.PlacementGroupFactory([{"memory": 1}], bundle_label_selector=[workers.beside_driver])
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    try:
        if tuning.done < tuning.budget * len(tuning.studies):
            tune.Tuner(
                tune.with_resources(Relay, place),
                tune_config=tune.TuneConfig(
                    search_alg=StudySearcher(tuning),
                    scheduler=StudyScheduler(tuning),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    name=workers.name,
                    storage_path=workers.storage,
                    verbose=0,
                    callbacks=[ShowProgress(tuning)],
                    failure_config=tune.FailureConfig(max_failures=RELAY_RESTARTS),
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()
    except tune.TuneError as error:  # Tune wraps what its searcher and scheduler raise.
        cause: BaseException | None = error
        while cause and not isinstance(cause, SweepError | InputError | OSError):
            cause = cause.__cause__ or cause.__context__
        raise cause or error from None
    on_progress(tuning.done, tuning.done)
    if failed := [study for study in tuning.studies if all(record.error for record in study.records)]:
        tuning.give_up(failed, failed[-1].records[-1].error)
    for study in tuning.studies:
        conclude(study.plan, study.records, study.importance())
        workers.folder.keep(study.plan.conclusion_file)
        workers.folder.discard(study.plan.folder / UNFINISHED)
