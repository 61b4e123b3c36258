"""Logging the user's own Tuner in kneesearch's layout, and the final runs that follow it."""

import os
import secrets
from contextlib import ExitStack
from typing import Any

from ray import tune

from kneesearch.errors import InputError
from kneesearch.progress import Progress
from kneesearch.search.driver import Driver, survey
from kneesearch.search.folder import open_folder
from kneesearch.search.publishing import Publisher
from kneesearch.search.result import SweepResult
from kneesearch.search.study import conclude
from kneesearch.search.sweeping import begin, prepare, run_plan, store_for
from kneesearch.search.trials import TrialRecord, read_trials
from kneesearch.spec.loading import SpecSource
from kneesearch.storage.places import working_folder
from kneesearch.tracking.writing import Tracker
from kneesearch.tune.configs import resolve, tunable, variant_named
from kneesearch.tune.own_search import OwnSearchPlan
from kneesearch.tune.results import note_result

SEARCH = "own_search"


class MLflowCallback(tune.Callback):
    """Records each trial in the sweep folder `out` and in its MLflow, under its variant.

    `kneesearch report`, `ui` and `status` then work on that folder, and `final_runs` completes the study.
    Each `fit` starts a new search; an earlier one's MLflow runs move to the bin.
    """

    def __init__(self, spec: SpecSource, out: str | os.PathLike[str] | None = None):
        self.spec = tunable(spec)[0]
        self.out = os.fspath(out or self.spec.default_out)

    def __getstate__(self) -> dict[str, Any]:
        return {"spec": self.spec, "out": self.out}

    def setup(self, **info: Any) -> None:
        progress, spec = Progress(quiet=True), self.spec
        self._plan = plan = OwnSearchPlan(prepare(spec, working_folder(self.out), progress), secrets.token_hex(8))
        self._records: dict[str, TrialRecord] = {}
        with ExitStack() as held:
            folder = held.enter_context(open_folder(self.out, spec.name, None))
            folder.remember(**{SEARCH: plan.search})
            held.callback(folder.keep_all)
            begin(plan, folder, store := store_for(plan.spec, folder))
            tracker = held.enter_context(Tracker(store, Progress()))
            self._driver = Driver(plan, folder, Publisher(plan, folder, tracker), progress)
            self._driver.announce("RUNNING")
            self._driver.publish_records()
            self._held = held.pop_all()

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        note_result(self._records.setdefault(trial.trial_id, TrialRecord(0, {})), result)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._record(trial)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        record = self._records.setdefault(trial.trial_id, TrialRecord(0, {}))
        record.error = str(trial.get_error()).strip().splitlines()[-1][:500]
        record.state = "diverged" if "DivergedError" in record.error else "failed"
        self._record(trial)

    def _record(self, trial: Any) -> None:
        if (record := self._records.pop(trial.trial_id, None)) is None:
            return
        plan = self._plan
        try:
            resolved = resolve(self.spec, plan.design, trial.config)
            record.params, study = resolved.params, plan.study_of[resolved.variant, resolved.fold]
        except (InputError, KeyError):  # The trial has failed for it.
            study = plan.study_of[variant_named(plan.design, None).name, 0]
        record.number = study.budget
        self._driver.status.trials += 1
        self._driver.on_trial(study, record)

    def on_experiment_end(self, trials: Any, **info: Any) -> None:
        with self._held:
            for trial in trials:  # Those that a time limit or a scheduler has left unfinished.
                self._record(trial)
            for study in self._plan.studies:
                conclude(study, read_trials(study), {})
                self._driver.folder.keep(study.conclusion_file)
            survey(self._plan, self._driver.status)
            self._driver.announce("FINISHED")
            self._driver.publish_records()


def final_runs(spec: SpecSource, out: str | os.PathLike[str] | None = None, *, quiet: bool = False) -> SweepResult:
    """Train every variant on the spec's seeds with its best trial's settings, score the test set, and report.

    `spec` and `out` are those of the `MLflowCallback`. Like `kneesearch.sweep`, it resumes when called again.
    """
    loaded = tunable(spec)[0]
    place = os.fspath(out or loaded.default_out)
    with Progress(quiet) as progress:
        prepared = prepare(loaded, working_folder(place), progress)
        with open_folder(place, loaded.name, loaded.max_hours) as folder:
            plan = OwnSearchPlan(prepared, folder.state.get(SEARCH, ""))
            if not all(study.conclusion() for study in plan.studies):
                raise InputError(
                    f"{place} holds no finished search of this spec and data. Fit with MLflowCallback first."
                )
            run_plan(plan, folder, progress)
    return SweepResult(folder.path)
