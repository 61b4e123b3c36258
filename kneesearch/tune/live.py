"""Showing a Tuner's trainings while they run, in a sweep folder's status and in its MLflow."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ray import cloudpickle, tune

from kneesearch.records.status import RunningTraining
from kneesearch.spec.settings import Train
from kneesearch.tracking.recorder import Recorder
from kneesearch.training.curves import Curve
from kneesearch.tune.trainables import OUTCOME


@dataclass
class Training:
    """What one of Tune's trials is working on."""

    name: str
    train: Train
    publish: Callable[[Curve], None]
    curve: Curve = field(default_factory=list)
    is_trained: bool = False

    def status(self) -> RunningTraining:
        metric = self.train.select or ""
        score = self.curve[-1][f"val_{metric}"] if self.curve else math.nan
        return RunningTraining(
            self.name, len(self.curve), self.train.epochs, metric, None if math.isnan(score) else score, self.is_trained
        )


def cause_of(trial: Any) -> BaseException:
    """From the files that Tune has just written. `trial.get_error` reads copies of them, which are made later."""
    if not trial.pickled_error_file:
        return RuntimeError(Path(trial.error_file).read_text().strip().splitlines()[-1])
    error = cloudpickle.loads(Path(trial.pickled_error_file).read_bytes())
    return getattr(error, "cause", None) or error


class LiveCallback(tune.Callback):
    """Follows each training from its start, epoch by epoch."""

    recorder: Recorder
    trainings: dict[str, Training]

    def training_of(self, trial: Any) -> Training:
        raise NotImplementedError

    def _show(self, training: Training | None = None) -> None:
        if training:
            training.publish(training.curve)
        self.recorder.status.training = [each.status() for each in self.trainings.values()]

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        if trial.trial_id not in self.trainings:
            self.trainings[trial.trial_id] = self.training_of(trial)
        self._show(self.trainings[trial.trial_id])

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        training = self.trainings[trial.trial_id]
        if OUTCOME in result:
            training.curve = result[OUTCOME].curve or training.curve
            if not result[OUTCOME].error:
                self.recorder.status.epochs += 1
        else:
            epoch = {name: value for name, value in result.items() if name.startswith(("train_", "val_"))}
            training.curve = [*training.curve[: result["epoch"] - 1], epoch]
        self._show(training)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.trainings.pop(trial.trial_id, None)
        self._show()
