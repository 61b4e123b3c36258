"""The two kinds of work in a sweep, a rung of a trial and a final run, and what each makes of its outcome."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from statistics import fmean

from kneesearch.planning.runs import Run
from kneesearch.planning.study import Study
from kneesearch.planning.trials import WORST_MERIT, TrialRecord
from kneesearch.tracking.recorder import Recorder
from kneesearch.training.curves import Curve, mean_curve
from kneesearch.training.jobs import WEIGHTS, Job, Outcome


@dataclass
class Work(ABC):
    """One job, which becomes one of Tune's trials."""

    recorder: Recorder
    job: Job
    name: str
    epochs: range
    """Those that it is expected to train."""
    curve: Curve = field(default_factory=list, kw_only=True)
    failures: int = field(default=0, kw_only=True)

    @abstractmethod
    def publish(self, curve: Curve) -> None:
        """Show it in MLflow as running."""

    @abstractmethod
    def end(self, outcome: Outcome) -> None: ...


@dataclass
class Rung(Work):
    """Trains one seed of a trial to its next rung. The trial's seeds share their list of `outcomes`."""

    study: Study
    record: TrialRecord
    outcomes: list[Outcome | None]
    position: int

    def publish(self, curve: Curve) -> None:
        shown = curve if len(self.outcomes) == 1 else self.record.curve  # The mean of its seeds comes with each rung.
        self.recorder.trial(self.study.plan, replace(self.record, state="running", curve=shown))

    def end(self, outcome: Outcome) -> None:
        self.outcomes[self.position], record = outcome, self.record
        if len(outcomes := [each for each in self.outcomes if each]) < len(self.outcomes):
            return
        if broken := next((each for each in outcomes if each.error or each.diverged), None):
            record.state = "diverged" if broken.diverged else "failed"
            record.error = broken.error or f"the loss is not finite in epoch {len(broken.curve) + 1}"
        else:
            record.curve = mean_curve([each.curve for each in outcomes])
            merit = max(WORST_MERIT, fmean(each.merit for each in outcomes))
            record.rungs.append((max(len(each.curve) for each in outcomes), merit))
            record.state = "complete" if all(each.finished for each in outcomes) else "paused"
        self.study.report(record)


def rungs_of(recorder: Recorder, study: Study, record: TrialRecord) -> list[Rung]:
    plan, settings = recorder.plan, study.plan.settings.edit(record.params)
    until, seeds = study.plan.rungs[len(record.rungs)], study.plan.seeds(record.number)
    name, epochs = plan.trial_name(study.plan, record.number), range(len(record.curve), until)
    folders = [plan.trial_folder(study.plan, record.number, settings, seed) for seed in seeds]
    jobs = [Job(folder, settings, seed, study.plan.fold, until) for folder, seed in zip(folders, seeds, strict=True)]
    outcomes: list[Outcome | None] = [None] * len(jobs)
    return [
        Rung(recorder, job, name, epochs, study, record, outcomes, position, curve=record.curve)
        for position, job in enumerate(jobs)
    ]


@dataclass
class FinalTraining(Work):
    """Trains a backbone, unless a trial has done so, and scores the runs that rest on it."""

    runs: list[Run]

    def publish(self, curve: Curve) -> None:
        for run in self.runs:
            self.recorder.run_under_way(run, curve, "RUNNING")

    def end(self, outcome: Outcome) -> None:
        for folder in (self.job.folder, *self.job.runs):
            self.recorder.folder.collect(folder)
        for run in self.runs:
            if self.job.validation_only and run.validated:
                self.recorder.run_under_way(run, outcome.curve, "SCHEDULED")
            else:
                self.recorder.run_ended(run, outcome.curve or self.curve, outcome.error)


def final_training_of(recorder: Recorder, runs: list[Run], details: bool) -> FinalTraining:
    plan, first, scored = recorder.plan, runs[0], {run.folder: run.settings for run in runs}
    job = Job(first.training, first.settings, first.seed, first.fold, None, scored, details, not plan.seeds_are_final)
    epochs = range(0 if (first.training / WEIGHTS).exists() else first.settings.train.epochs)
    return FinalTraining(recorder, job, plan.run_name(first.variant, first.seed, first.fold), epochs, runs)
