"""The final runs: every variant on the same seeds, never pruned."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import ray

from kneesearch.errors import StorageError, SweepError
from kneesearch.search.plan import Plan, Run
from kneesearch.search.workers import Workers
from kneesearch.training.jobs import Job

TRIES = 2
HOPELESS_AFTER = 4
"""A sweep stops when this many trainings, and at least one of each variant, have failed and none has worked."""


def train_runs(
    plan: Plan,
    workers: Workers,
    on_progress: Callable[[float, int], None],
    on_run: Callable[[Run, str], None],
) -> None:
    """Do the runs that have no record. `on_run` hears of each, with the error that may have left it without one."""
    runs = plan.runs()
    by_training: dict[Path, list[Run]] = defaultdict(list)
    for run in runs:
        if not run.done:
            by_training[run.training].append(run)

    lacking = set(plan.design.variants) - {run.variant for run in runs if run.detailed}
    to_detail = {
        run.variant: run.training for run in reversed(runs) if run.variant in lacking and not run.done
    }.values()

    def submit(training: Path) -> ray.ObjectRef:
        first = by_training[training][0]
        task = plan.dataset.task(first.settings.preprocess, first.fold, workers.progress)
        scored = {run.folder: run.settings for run in by_training[training] if not run.done}
        details = training in to_detail
        return workers.board.run.remote(Job(training, first.settings, first.seed, task, None, scored, details))

    pending = {submit(training): (training, 1) for training in by_training}
    failures = 0
    while pending:
        on_progress(len(by_training) - len(pending) + workers.tend(), len(by_training))
        for ready in ray.wait(list(pending), timeout=0.5)[0]:
            training, tries = pending.pop(ready)
            outcome = ray.get(ready)
            if outcome.unsaved:
                raise StorageError(outcome.error)
            for folder in (training, *(run.folder for run in by_training[training])):
                workers.folder.collect(folder)
            if outcome.error:
                failures += 1
                if failures >= max(HOPELESS_AFTER, len(plan.design.variants)) and not any(r.done for r in runs):
                    raise SweepError(f"every run has failed so far. The last: {outcome.error}")
                if tries < TRIES:
                    pending[submit(training)] = (training, tries + 1)
                    continue
            for run in by_training[training]:
                on_run(run, outcome.error)
    on_progress(len(by_training), len(by_training))
