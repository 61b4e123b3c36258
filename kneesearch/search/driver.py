"""Doing a plan's work, and keeping MLflow abreast of it."""

from pathlib import Path

from kneesearch.progress import Progress
from kneesearch.search.folder import SweepFolder
from kneesearch.search.local_ray import ray_session
from kneesearch.search.outputs import Output, finished_outputs
from kneesearch.search.plan import Plan, Run
from kneesearch.search.preflight import local_cpus
from kneesearch.search.publishing import Publisher
from kneesearch.search.slots import fit_slots
from kneesearch.search.trials import read_trials


def work_left(plan: Plan) -> int:
    """About how many trials and runs have no record."""
    untuned = sum(study.tune.trials_per_variant for study in plan.studies if study.conclusion() is None)
    runs = plan.runs()
    expected = len(plan.design.variants) * len(plan.folds) * len(plan.spec.seeds) if untuned else len(runs)
    return untuned + expected - sum(run.done for run in runs)


class Driver:
    def __init__(self, plan: Plan, folder: SweepFolder, publisher: Publisher, progress: Progress):
        self.plan, self.folder, self.publisher, self.progress = plan, folder, publisher, progress
        self.errors: dict[Path, str] = {}
        self._looked = False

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

    def on_run(self, run: Run) -> None:
        if not self._looked:
            self.announce("RUNNING")
        self.publisher.run(Output(run.variant, [run], self.plan.dataset))

    def train(self, jobs: int) -> None:
        plan, resources = self.plan, self.plan.spec.resources
        with ray_session(local_cpus(resources)):
            # Ray reads its settings as it is imported, so these wait for the session.
            from kneesearch.search.final import train_runs
            from kneesearch.search.workers import Workers, node_resources

            slots = fit_slots(resources, *node_resources(), jobs)
            gpus = f" and {slots.gpus:g} GPU" if slots.gpus else ""
            self.progress.say(f"Starting {slots.count} worker(s) with {slots.cpus} CPU(s){gpus} each")
            with Workers(slots) as workers:
                if any(study.conclusion() is None for study in plan.studies):
                    from kneesearch.search.tuning import tune_variants

                    tune_variants(plan, workers, self.progress, self.publisher.trial)
                    self.announce("RUNNING")
                self.errors = train_runs(plan, workers, self.progress, self.on_run)

    def run(self) -> None:
        self.announce("RUNNING")
        status = "FAILED"
        try:
            if jobs := work_left(self.plan):
                self.publish_records()
                self.train(jobs)
            status = "FAILED" if self.errors else "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            self.progress.say("Stopping. The same command resumes from the last finished epoch.")
            raise
        finally:
            self.announce(status)
            self.publish_records()
