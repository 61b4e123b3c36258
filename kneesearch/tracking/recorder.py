"""Keeping a sweep's records, status and MLflow abreast of its work."""

from dataclasses import asdict, replace
from pathlib import Path

from kneesearch.planning.plan import Plan
from kneesearch.planning.runs import Run
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import TrialRecord, read_trials
from kneesearch.planning.workload import Workload, workload_of
from kneesearch.records.folder import SweepFolder
from kneesearch.records.looks import count_looks, record_look
from kneesearch.records.outputs import Output, finished_outputs, outputs_of
from kneesearch.records.questions import look_of
from kneesearch.storage.files import is_key, write_json
from kneesearch.tracking.describing import describe, recommended
from kneesearch.tracking.description import Failure
from kneesearch.tracking.entries import ENTRIES, FORMAT, PUBLISHED, Entry
from kneesearch.tracking.publishing import Publisher
from kneesearch.tracking.writing import Tracker
from kneesearch.training.curves import Curve


class Recorder:
    def __init__(self, plan: Plan, folder: SweepFolder, tracker: Tracker):
        self.plan, self.folder, self.tracker, self.status = plan, folder, tracker, folder.status
        self.publisher = Publisher(plan, folder)
        self.errors: dict[Path, str] = {}
        """Of the runs that have failed, by their folders."""
        self._unfinished: dict[str, Entry] = {}
        self._runs: dict[tuple[str, int, int], Run] = {}
        self._outputs: dict[str, dict[tuple[int, int], Output]] = {}

    def survey(self) -> Workload:
        self.status.count(work := workload_of(self.plan))
        return work

    def _sweep(self, status: str, outputs: list[Output]) -> Entry:
        """Once a test score exists, this plan counts as a look at the test set."""
        look, looks = 0, 0
        if self._runs:
            record_look(self.folder.storage, look_of(self.plan))
            look, looks = count_looks(self.folder.storage, look_of(self.plan))
        failures = [
            Failure(variant=run.variant, seed=run.seed, fold=run.fold, error=self.errors[run.folder])
            for run in (self.plan.runs() if self.errors else [])
            if run.folder in self.errors
        ]
        described = describe(self.plan, status != "RUNNING", look, looks, failures)
        return self.publisher.sweep(described, status, outputs)

    def _variant(self, name: str, status: str) -> Entry:
        outputs = [output for _, output in sorted(self._outputs.get(name, {}).items())]
        complete = self.plan.seeds and len(outputs) == len(self.plan.seeds) * len(self.plan.folds)
        tuned = recommended(self.plan, name, 0) if name in self.plan.design.variants else None
        return self.publisher.variant(name, outputs, tuned, "FINISHED" if complete else status)

    def publish_all(self, status: str) -> None:
        """MLflow skips what it has, so this also mends it. The entries of a sweep that has ended are kept."""
        plan, outputs = self.plan, finished_outputs(self.plan)
        self._runs = {(run.variant, run.seed, run.fold): run for run in plan.runs() if run.done}
        self._outputs = {}
        for output in outputs:
            self._outputs.setdefault(output.variant, {})[output.seed, output.fold] = output
        entries = [self._sweep(status, [] if status == "RUNNING" else outputs)]
        entries += [self._variant(name, status) for name in plan.design.names]
        for study in plan.studies:
            for record in read_trials(study):
                self._note_failure(plan.trial_name(study, record.number), record.error)
                entries.append(self.publisher.trial(study, record))
        entries += [self.publisher.run(output) for output in outputs]
        keys = {entry.key for entry in entries}
        cut_short = (entry for key, entry in self._unfinished.items() if key not in keys)
        entries += [replace(each, status="FAILED" if each.status == "FAILED" else "KILLED") for each in cut_short]
        self.tracker.log_only(entries)
        for path in (self.folder.path / PUBLISHED).iterdir():
            if is_key(path.name) and path.name not in keys:
                self.folder.discard(path)
        if status == "RUNNING":
            self.folder.discard(self.folder.path / ENTRIES)
        else:
            write_json(self.folder.path / ENTRIES, {"format": FORMAT, "entries": list(map(asdict, entries))})

    def _log(self, entry: Entry) -> None:
        if entry.has_record:
            self._unfinished.pop(entry.key, None)
        else:
            self._unfinished[entry.key] = entry
        self.tracker.log(entry)

    def _note_failure(self, name: str, error: str) -> None:
        if error:
            self.status.failures = self.status.failures | {name: error}

    def trial(self, study: StudyPlan, record: TrialRecord) -> None:
        """A trial has begun, trained an epoch, paused or ended."""
        if record.state != "running":
            path = study.trial_file(record.number) if record.has_ended else study.paused_file(record.number)
            write_json(path, asdict(record))
            self.folder.keep(path)
        if record.has_ended:
            self.folder.discard(study.paused_file(record.number))
            self.status.trials_done += 1
            self._note_failure(self.plan.trial_name(study, record.number), record.error)
        self._log(self.publisher.trial(study, record))

    def run_under_way(self, run: Run, curve: Curve, status: str) -> None:
        self._log(self.publisher.unfinished_run(run.variant, [run], curve, status))

    def run_ended(self, run: Run, curve: Curve, error: str) -> None:
        if not run.done:
            self.errors[run.folder] = error
            self._note_failure(self.plan.run_name(run.variant, run.seed, run.fold), error)
            self._log(self.publisher.unfinished_run(run.variant, [run], curve, "FAILED"))
            return
        self.errors.pop(run.folder, None)
        self.status.runs_done += 1
        is_first, self._runs[run.variant, run.seed, run.fold] = not self._runs, run
        if is_first:
            self.tracker.log(self._sweep("RUNNING", []))
        for output in outputs_of(self.plan, self._runs, [run.seed], [run.fold]):
            if run in output.runs:
                self._outputs.setdefault(output.variant, {})[run.seed, run.fold] = output
                self._log(self.publisher.run(output))
                self.tracker.log(self._variant(output.variant, "RUNNING"))
