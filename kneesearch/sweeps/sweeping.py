"""A sweep from start to end."""

import os
from collections.abc import Mapping
from typing import Any

from kneesearch.environment import environment
from kneesearch.errors import InputError, SweepError, SweepStoppedError, some
from kneesearch.planning.forecast import cautions
from kneesearch.planning.own_search import OwnSearchPlan
from kneesearch.planning.plan import Plan
from kneesearch.planning.workload import workload_of
from kneesearch.progress import Progress
from kneesearch.records.folder import SweepFolder
from kneesearch.records.looks import count_looks
from kneesearch.records.outputs import finished_outputs, write_predictions
from kneesearch.records.questions import look_of
from kneesearch.records.repair import repair
from kneesearch.spec.loading import SpecSource, load_spec
from kneesearch.storage.base import files_in
from kneesearch.storage.files import digest, file_digest
from kneesearch.sweeps.cataloguing import write_catalogue
from kneesearch.sweeps.result import SweepResult
from kneesearch.tracking.recorder import Recorder
from kneesearch.tracking.writing import Tracker
from kneesearch.tune.opening import begin, open_plan
from kneesearch.words import counted
from kneesearch.workers.local_ray import ray_session


def outputs_digest(folder: SweepFolder) -> str:
    """Changes if the plan changes, if an output is lost, or if anything changes in the folder's own MLflow."""
    database = folder.path / "mlflow.db"
    tables = [name for name in ("predictions.csv", "validation.csv", "runs.json") if (folder.path / name).exists()]
    files = [name for start in ("report", "artifacts", "published") for name in files_in(folder.path, start)]
    return digest(folder.state.plan, tables, sorted(files), database.exists() and file_digest(database))


def do_work(recorder: Recorder, progress: Progress) -> SweepStoppedError | None:
    """Train what is left, and write the tables of whatever is finished. Returns a request to stop, if one came."""
    plan, folder, work = recorder.plan, recorder.folder, recorder.survey()
    status = "FAILED"
    try:
        if work.tuning or work.trainings:
            recorder.publish_all("RUNNING")
            with ray_session(plan.spec.resources) as own_ray:
                from kneesearch.sweeps.tuner import train  # Tune takes seconds to load.

                train(recorder, own_ray, progress)
        status = "FAILED" if recorder.errors else "FINISHED"
    except SweepStoppedError as stopped:
        status = "KILLED"
        return stopped
    except KeyboardInterrupt:
        status = "KILLED"
        progress.say("Stopping. The same command resumes from the last finished epoch.")
        raise
    finally:
        folder.status.message = "It is writing its results."
        recorder.publish_all(status)
        if finished := finished_outputs(plan):
            write_predictions(finished, plan.dataset.table, folder.path / "predictions.csv")
            write_catalogue(plan, finished, folder.path)
    return None


def run_plan(plan: Plan, folder: SweepFolder, progress: Progress) -> None:
    store = begin(plan, folder)
    repair(plan, folder, progress)
    if not store.uri and folder.state.published == outputs_digest(folder):  # A server may have lost something.
        work = workload_of(plan)
        if not (work.tuning or work.trainings):
            folder.status.count(work)
            progress.say("This sweep is finished already.")
            return
    for caution in cautions(plan, count_looks(folder.storage, look_of(plan))[0]):
        progress.say(caution)
    try:
        with Tracker(store, progress) as tracker:
            recorder = Recorder(plan, folder, tracker)
            stopped = do_work(recorder, progress)
        if folder.status.runs_done or not plan.seeds:
            from kneesearch.report.building import report_sweep

            progress.say("Writing the report")
            report_sweep(store, folder.path / "report", SweepError)
    finally:
        folder.keep_all()
    partial = f" The report in {folder}/report uses the finished runs." if folder.status.runs_done else ""
    if stopped:
        raise SweepStoppedError(f"{stopped}{partial} The same command resumes it.")
    if recorder.errors:
        raise SweepError(
            f"{counted(len(recorder.errors), 'run')} failed: {some(set(recorder.errors.values()), 2)}.{partial} "
            "The same command tries them again."
        )
    folder.remember(published=outputs_digest(folder))
    if str(folder) != str(folder.path):
        progress.say(f"Saved in {folder}")


def sweep(
    spec: SpecSource,
    data: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> SweepResult:
    """Audit, split, tune, train and report. Calling it again with the same `out` resumes.

    Args:
        spec: a YAML file, the name of a built-in spec, a dict or a `Spec`.
        data: in place of the spec's `data.path`.
        out: the sweep folder, or an s3:// prefix. Left out: `sweeps/NAME`.
        overrides: values by dotted key, as `{"train.epochs": 10}`.

    Raises:
        InputError: before any training, if the spec, data or resources cannot be used.
        SweepError: if runs failed, or as a `SweepStoppedError` if it was stopped. Finished work is kept.

    Example:
        >>> kneesearch.sweep("demo", out="sweeps/demo").contrasts  # doctest: +SKIP
    """
    loaded = load_spec(spec, data, overrides)
    with environment(), Progress(quiet) as progress, open_plan(loaded, out, progress) as (plan, folder):
        run_plan(plan, folder, progress)
    return SweepResult(folder.path)


def final_runs(spec: SpecSource, out: str | os.PathLike[str] | None = None, *, quiet: bool = False) -> SweepResult:
    """Train every variant on the spec's seeds with its best trial's settings, score the test set, and report.

    `spec` and `out` are those of the `MLflowCallback`. Like `kneesearch.sweep`, it resumes when called again.
    The settings were chosen once, so the verdicts are about those settings, and leave out luck in tuning.
    """
    with environment(), Progress(quiet) as progress, open_plan(load_spec(spec), out, progress) as (prepared, folder):
        plan = OwnSearchPlan(prepared, folder.state.own_search)
        if any(study.ranking() is None for study in plan.studies):
            raise InputError(f"{folder} holds no finished search of this spec and data. Fit with MLflowCallback first.")
        run_plan(plan, folder, progress)
    return SweepResult(folder.path)
