"""What a sweep does as its trials start, report and fail, and how it hears that it has to stop."""

import time
from typing import Any

import ray

from kneesearch.errors import SweepError
from kneesearch.sweeps.searcher import SweepSearch
from kneesearch.training.jobs import Outcome
from kneesearch.tune.live import LiveCallback, Training, cause_of
from kneesearch.tune.trainables import OUTCOME
from kneesearch.workers.requests import WorkerStartError
from kneesearch.workers.waiting import Waiting

SECONDS_BETWEEN_UPDATES = 0.5
TITLE = "Training"
EPOCHS_OF_SCORING = 0.2
"""With a usual split, the scoring after the last epoch takes about this share of an epoch's time."""


class SweepCallback(LiveCallback):
    def __init__(self, searcher: SweepSearch, channel: Any):
        self.searcher, self.channel = searcher, channel
        self.recorder, self.progress, self.trainings = searcher.recorder, searcher.progress, {}
        self._updated, self._waiting = 0.0, Waiting(searcher.capacity.slots, searcher.progress)

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def training_of(self, trial: Any) -> Training:
        work = self.searcher.running[trial.trial_id]
        return Training(work.name, work.job.settings.train, work.publish, work.curve, is_trained=not work.epochs)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        super().on_trial_complete(iteration, trials, trial)
        self.searcher.report(trial.trial_id, trial.last_result.pop(OUTCOME))  # Tune keeps each trial's last result.

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.progress.say(f"A slot was lost, so {self.searcher.running[trial.trial_id].name} goes on in another.")

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        """Tune has used up its tries. A training that got further in them, as on spot machines, is given more."""
        work, cause = self.searcher.running[trial.trial_id], cause_of(trial)
        curve = self.trainings[trial.trial_id].curve if trial.trial_id in self.trainings else work.curve
        super().on_trial_complete(iteration, trials, trial)
        if isinstance(cause, WorkerStartError):
            self.searcher.error = self.searcher.error or SweepError(f"no worker could start: {cause}")
        if len(curve) > len(work.curve):
            work.curve = curve
            self.searcher.try_again(trial.trial_id)
        else:
            self.searcher.report(trial.trial_id, Outcome(error=f"{cause!s:.500}"))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        searcher, status = self.searcher, self.recorder.status
        searcher.error = searcher.error or self.recorder.folder.heartbeat.reason_to_stop()
        if searcher.error:
            self.channel.close.remote()  # Each training ends within a second, and with it Tune's trial.
        elif time.monotonic() - self._updated > SECONDS_BETWEEN_UPDATES:
            self._updated = time.monotonic()
            searcher.capacity.refresh()
            (activity, obstacle), done = ray.get(self.channel.activity.remote()), float(searcher.epochs_done)
            for trial, training in self.trainings.items():
                epochs, reached = searcher.running[trial].epochs, max(len(training.curve), activity.get(trial, 0))
                done += min(max(0, reached - epochs.start), len(epochs))
            status.message = self._waiting.update(len(activity), obstacle)
            self.progress.show_activity(list(map(str, status.training)))
            total = max(searcher.epochs, done) + EPOCHS_OF_SCORING
            status.slots, status.seconds_left = len(activity), self.progress.update(TITLE, done, total)

    def on_experiment_end(self, trials: Any, **info: Any) -> None:
        self.recorder.status.training = []
        self.progress.show_activity([])
        if not self.searcher.error:
            self.progress.update(TITLE, 1, 1)
