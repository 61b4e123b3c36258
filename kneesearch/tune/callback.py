"""Recording your own Tuner's trials in a sweep folder."""

import os
import secrets
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneesearch.errors import DivergedError, InputError
from kneesearch.planning.own_search import OwnSearchPlan
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import TrialRecord, conclude, read_trials
from kneesearch.progress import Progress
from kneesearch.spec.loading import SpecSource
from kneesearch.tracking.recorder import Recorder
from kneesearch.tracking.writing import Tracker
from kneesearch.training.curves import Curve
from kneesearch.tune.configs import resolve, tunable, variant_named
from kneesearch.tune.live import LiveCallback, Training, cause_of
from kneesearch.tune.opening import begin, open_plan
from kneesearch.tune.searcher import note_result


class MLflowCallback(LiveCallback):
    """Records each trial in a sweep folder and in its MLflow, under its variant.

    `kneesearch report`, `ui` and `status` then work on that folder, and `final_runs` completes the study.
    Each `fit` starts a new search; MLflow lists an earlier one's runs as deleted.

    Args:
        spec: the one that the trainable was made from.
        out: the sweep folder. Left out: `sweeps/NAME`.

    Example:
        >>> tune.RunConfig(callbacks=[MLflowCallback("demo", "sweeps/mine")])  # doctest: +SKIP
    """

    def __init__(self, spec: SpecSource, out: str | os.PathLike[str] | None = None):
        self.spec, self.out = tunable(spec)[0], out

    def __getstate__(self) -> dict[str, Any]:
        return {"spec": self.spec, "out": self.out}

    def setup(self, **info: Any) -> None:
        self.trainings, self._numbers = {}, Counter[Path]()
        self._records: dict[str, tuple[StudyPlan, TrialRecord]] = {}
        with ExitStack() as held:
            prepared, folder = held.enter_context(open_plan(self.spec, self.out, Progress(quiet=True)))
            if prepared.spec.settings() != self.spec.settings():
                raise InputError(
                    f"{folder} was begun by kneesearch 0.1.0, which prepared images in another way. Name a new folder."
                )
            plan = OwnSearchPlan(prepared, secrets.token_hex(8))
            folder.remember(own_search=plan.search)
            held.callback(folder.keep_all)
            self.recorder = Recorder(plan, folder, held.enter_context(Tracker(begin(plan, folder), Progress())))
            self.recorder.publish_all("RUNNING")
            self._held = held.pop_all()

    def training_of(self, trial: Any) -> Training:
        plan = self.recorder.plan
        try:
            resolved = resolve(self.spec, plan.design, trial.config)
            (study,), params, settings = (
                plan.studies_of(resolved.variant, resolved.fold),
                resolved.params,
                resolved.settings,
            )
        except (InputError, ValueError):  # The trial will fail for it.
            (study,), params = plan.studies_of(variant_named(plan.design, None).name, 0), {}
            settings = study.settings
        record = TrialRecord(self._numbers[study.folder], params)
        self._numbers[study.folder] += 1
        self._records[trial.trial_id] = study, record
        self.recorder.status.trials += 1

        def publish(curve: Curve) -> None:
            record.curve = curve
            self.recorder.trial(study, replace(record, state="running"))

        return Training(plan.trial_name(study, record.number), settings.train, publish)

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        super().on_trial_result(iteration, trials, trial, result)
        note_result(self._records[trial.trial_id][1], result)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        if trial.trial_id in self._records:
            record, cause = self._records[trial.trial_id][1], cause_of(trial)
            record.state = "diverged" if isinstance(cause, DivergedError) else "failed"
            record.error = f"{cause!s:.500}"
        self.on_trial_complete(iteration, trials, trial)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        super().on_trial_complete(iteration, trials, trial)
        if trial.trial_id in self._records:
            study, record = self._records.pop(trial.trial_id)
            if not record.has_ended:
                record.state, record.error = "failed", "the Tuner stopped it before its first epoch had ended"
            self.recorder.trial(study, record)

    def on_experiment_end(self, trials: Any, **info: Any) -> None:
        with self._held:
            for trial in trials:  # Those that a time limit or a scheduler has left unfinished.
                self.on_trial_complete(0, trials, trial)
            for study in self.recorder.plan.studies:
                conclude(study, read_trials(study))
            self.recorder.survey()
            self.recorder.publish_all("FINISHED")
