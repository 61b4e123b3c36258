"""Doing a plan's work, and keeping MLflow and the sweep's status abreast of it."""

from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from kneesearch.errors import SweepStoppedError
from kneesearch.progress import Progress
from kneesearch.search.folder import SweepFolder
from kneesearch.search.local_ray import ray_session
from kneesearch.search.nodes import this_machine
from kneesearch.search.outputs import Output, finished_outputs
from kneesearch.search.plan import Plan, Run, StudyPlan
from kneesearch.search.publishing import Publisher
from kneesearch.search.status import Status
from kneesearch.search.trials import TrialRecord, read_trials
from kneesearch.storage.files import write_json


def note_trial(status: Status, plan: Plan, study: StudyPlan, record: TrialRecord) -> None:
    status.trials_done += 1
    if record.error:
        status.failures = status.failures | {plan.trial_name(study, record.number): record.error}


def survey(plan: Plan, status: Status) -> None:
    """Count the plan's trials and runs, and those that have a record."""
    status.trials, status.trials_done = sum(study.budget for study in plan.studies), 0
    for study in plan.studies:
        for record in read_trials(study):
            note_trial(status, plan, study, record)
    runs, tuned = plan.runs(), all(study.conclusion() for study in plan.studies)
    status.runs = len(runs) if tuned else len(plan.design.variants) * len(plan.folds) * len(plan.spec.seeds)
    status.runs_done = sum(run.done for run in runs)


def work_left(plan: Plan, status: Status) -> int:
    """About how many trials and runs have no record, after a survey."""
    unconcluded = any(study.conclusion() is None for study in plan.studies)
    return max(unconcluded, status.trials - status.trials_done + status.runs - status.runs_done)


class Driver:
    def __init__(self, plan: Plan, folder: SweepFolder, publisher: Publisher, progress: Progress):
        self.plan, self.folder, self.publisher, self.progress = plan, folder, publisher, progress
        self.status = folder.status
        self.errors: dict[Path, str] = {}
        self.stopped: SweepStoppedError | None = None
        self._looked = False
        self._training_seconds: dict[Path, float] = {}
        """By study, how long one of its final runs may take."""

    def announce(self, status: str) -> None:
        """Describe the sweep to MLflow. Once a test score exists, this question counts as a look at the test set."""
        runs = self.plan.runs()
        self._looked = any(run.done for run in runs)
        look, looks = self.folder.look(*self.plan.look()) if self._looked else (0, 0)
        failures = [
            {"variant": run.variant, "seed": run.seed, "fold": run.fold, "error": self.errors[run.folder]}
            for run in runs
            if run.folder in self.errors
        ]
        self.publisher.sweep(status, look=look, looks=looks, failures=failures)

    def publish_records(self) -> None:
        """MLflow skips what it has, so this also catches it up after an outage."""
        outputs = finished_outputs(self.plan)
        for name in self.plan.design.names:
            self.publisher.variant(name, [output for output in outputs if output.variant == name])
        for study in self.plan.studies:
            for record in read_trials(study):
                self.publisher.trial(study, record)
        for output in outputs:
            self.publisher.run(output)
        self.publisher.tracker.retire_the_rest()

    def on_trial(self, study: StudyPlan, record: TrialRecord) -> None:
        write_json(study.trial_file(record.number), asdict(record))
        self.folder.keep(study.trial_file(record.number))
        note_trial(self.status, self.plan, study, record)
        if record.curve:
            epoch = fmean(each["train_seconds"] for each in record.curve)
            self._training_seconds[study.folder] = epoch * study.settings.train.epochs
        self.publisher.trial(study, record)

    def on_tuning(self, done: float, total: int) -> None:
        status = self.status
        left = self.progress.update("Tuning, before the final runs" if self.plan.spec.seeds else "Tuning", done, total)
        if left is not None and self._training_seconds:
            runs = (status.runs - status.runs_done) * fmean(self._training_seconds.values())
            status.seconds_left = left + runs / max(1, status.slots)

    def on_run(self, run: Run, error: str) -> None:
        if not run.done:
            self.errors[run.folder] = error
            self.status.failures = self.status.failures | {self.plan.run_name(run.variant, run.seed, run.fold): error}
            return
        self.status.runs_done += 1
        if not self._looked:
            self.announce("RUNNING")
        self.publisher.run(Output(run.variant, [run], self.plan.dataset))

    def on_training(self, done: float, total: int) -> None:
        self.status.seconds_left = self.progress.update("Final runs", done, total) or self.status.seconds_left

    def train(self, jobs: int) -> None:
        plan = self.plan
        with ray_session(int(this_machine(plan.spec.resources).cpus)) as own_ray:
            # Ray reads its settings as it is imported, so these wait for the session.
            from kneesearch.search.final import train_runs
            from kneesearch.search.workers import Workers

            with Workers(plan, self.folder, own_ray, self.progress) as workers:
                self.progress.say(f"Starting {min(jobs, workers.room)} slot(s) of {workers.slots}")
                workers.grow(jobs)
                if any(study.conclusion() is None for study in plan.studies):
                    from kneesearch.search.tuning import tune_variants

                    tune_variants(plan, workers, self.on_tuning, self.on_trial)
                    survey(plan, self.status)
                    self.announce("RUNNING")
                train_runs(plan, workers, self.on_training, self.on_run)

    def run(self) -> None:
        self.announce("RUNNING")
        status = "FAILED"
        try:
            if jobs := work_left(self.plan, self.status):
                self.publish_records()
                self.train(jobs)
            status = "FAILED" if self.errors else "FINISHED"
        except SweepStoppedError as stopped:
            status, self.stopped = "KILLED", stopped
        except KeyboardInterrupt:
            status = "KILLED"
            self.progress.say("Stopping. The same command resumes from the last finished epoch.")
            raise
        finally:
            self.announce(status)
            self.publish_records()
