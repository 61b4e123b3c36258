"""A whole sweep as a Tune searcher. It suggests the trials of each search, and then the runs that follow from it."""

from collections import defaultdict, deque
from pathlib import Path
from typing import Any

from ray.tune.search import Searcher

from kneesearch.errors import StorageError, SweepError
from kneesearch.planning.runs import Run
from kneesearch.planning.study import Study
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import TrialRecord
from kneesearch.progress import Progress
from kneesearch.records.seeds import decide_on_seeds
from kneesearch.sweeps.studies import RecordedStudy
from kneesearch.sweeps.work import Work, final_training_of, rungs_of
from kneesearch.tracking.recorder import Recorder
from kneesearch.training.jobs import Outcome
from kneesearch.tune.searcher import StudySearcher
from kneesearch.tune.trainables import JOB
from kneesearch.words import counted
from kneesearch.workers.capacity import Capacity

TRIES_WITHOUT_MEMORY = 3
HOPELESS_AFTER = 4
"""A sweep stops when this many runs, and as many as it has variants, have failed and none has worked."""
Cell = tuple[str, int, int]


class SweepSearch(StudySearcher):
    """It works through the searches in order, so few paused trials lie on the disk.

    It also limits the trials that run at a time, since Tune's own limit is fixed and a cluster grows and shrinks.
    """

    def __init__(self, recorder: Recorder, capacity: Capacity, progress: Progress):
        super().__init__([])
        self.recorder, self.plan, self.capacity, self.progress = recorder, recorder.plan, capacity, progress
        self.running: dict[str, Work] = {}
        self.error: BaseException | None = None
        """What ends the sweep early. It is kept here, because Tune would wrap it and leave its actors running."""
        self.epochs_done = 0
        self._ready: deque[Work] = deque()
        self._plan_work()

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def _plan_work(self) -> None:
        plan = self.plan
        self.epochs = self.epochs_done + self.recorder.survey().epochs
        self._unopened: deque[StudyPlan] = deque(study for study in plan.studies if study.ranking() is None)
        self._order = {study.folder: position for position, study in enumerate(self._unopened)}
        self._waiting: dict[Path, list[Cell]] = {study.folder: [] for study in self._unopened}
        """For each unfinished search, the runs that wait for it."""
        detailed = {run.variant for run in plan.runs() if run.detailed}
        self._to_detail: dict[str, Cell] = {}
        trainable_now: list[Cell] = []
        for cell in plan.cells(plan.seeds):
            name, seed, fold = cell
            if not ((run := plan.run(*cell)) and run.done):
                study = plan.study(name, fold, seed)
                (self._waiting.get(study.folder, trainable_now) if study else trainable_now).append(cell)
                if name not in detailed:
                    self._to_detail.setdefault(name, cell)
        self._add_runs(trainable_now)

    def _add_runs(self, cells: list[Cell]) -> None:
        by_training: dict[Path, list[Run]] = defaultdict(list)
        for run in filter(None, (self.plan.run(*cell) for cell in cells)):
            is_done = run.done if self.plan.seeds_are_final else run.validated
            if not is_done and run.folder not in self.recorder.errors:
                by_training[run.training].append(run)
        for runs in by_training.values():
            details = any(self._to_detail.get(run.variant) == (run.variant, run.seed, run.fold) for run in runs)
            self._ready.append(final_training_of(self.recorder, runs, details))

    def on_study_finished(self, study: RecordedStudy) -> None:  # type: ignore[override]
        study.conclude()
        self._add_runs(self._waiting.pop(study.plan.folder))

    def _open_study(self) -> None:
        self.studies.append(RecordedStudy(self._unopened.popleft(), self.recorder))

    def take_trial(self) -> tuple[Study, TrialRecord] | None:
        """A few last rungs are held back, to fill the gaps in which the sweep's last search waits for a trial.

        Tune would end the slot that has no work in such a gap, and a new one takes many seconds to start.
        """
        while self._unopened and len(self.studies) < 2 * self.capacity.count - 1:
            self._open_study()
        self.studies = deque(
            sorted(self.studies, key=lambda each: (each.is_at_last_rung, self._order[each.plan.folder]))
        )
        return super().take_trial()

    def next_work(self) -> Work | None:
        """The first job that can start now. Two searches may choose one backbone, which is then trained only once."""
        busy = {work.job.folder for work in self.running.values()}
        while not (work := next((each for each in self._ready if each.job.folder not in busy), None)):
            waiting = len(self._ready)
            if taken := self.take_trial():
                self._ready += rungs_of(self.recorder, *taken)
            elif len(self._ready) > waiting:  # A search has finished, and its runs are ready.
                continue
            elif self._unopened:
                self._open_study()
            elif not (self.running or self.plan.seeds_are_final):
                decide_on_seeds(self.plan)
                self._plan_work()
            else:
                return None
        return work

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        try:
            if not self.error and len(self.running) < self.capacity.count and (work := self.next_work()):
                self._ready = deque(each for each in self._ready if each is not work)
                self.running[trial_id] = work
                return {JOB: work.job}
        except (SweepError, OSError) as error:
            self.error = error
        return None if self.running else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """Tune tells a searcher no cause of an error, so the sweep's callback calls `report` instead."""

    def try_again(self, trial_id: str) -> None:
        self._ready.appendleft(self.running.pop(trial_id))

    def report(self, trial_id: str, outcome: Outcome) -> None:
        """Take in the last outcome of a job. One that was cut short by the sweep's end says nothing of its settings."""
        work = self.running[trial_id]
        if outcome.cause == "storage":
            self.error = self.error or StorageError(outcome.error)
        if self.error and outcome.error:
            return self.try_again(trial_id)
        if outcome.cause == "memory":
            if self.capacity.shrink(len(self.running)):
                self.progress.say(f"Memory ran low, so the sweep goes on with {counted(self.capacity.count, 'slot')}.")
            else:
                work.failures += 1
            if work.failures < TRIES_WITHOUT_MEMORY:
                return self.try_again(trial_id)
        del self.running[trial_id]
        self.epochs_done += len(work.epochs)
        try:
            work.end(outcome)
            hopeless = len(self.recorder.errors) >= max(HOPELESS_AFTER, len(self.plan.design.variants))
            if outcome.error and hopeless and not any(run.validated for run in self.plan.runs()):
                raise SweepError(f"every run has failed so far. The last error was: {outcome.error}")
        except (SweepError, OSError) as error:
            self.error = self.error or error
