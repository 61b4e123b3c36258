"""A sweep from start to end."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from kneesearch.data.dataset import load_dataset
from kneesearch.errors import SweepError, SweepStoppedError, some
from kneesearch.progress import Progress
from kneesearch.report.audit_summary import announce_dataset
from kneesearch.search.cataloguing import write_catalogue
from kneesearch.search.driver import Driver, survey, work_left
from kneesearch.search.folder import SweepFolder, open_folder
from kneesearch.search.outputs import finished_outputs, write_predictions
from kneesearch.search.plan import Plan
from kneesearch.search.preflight import check_gpus, check_models
from kneesearch.search.publishing import Publisher
from kneesearch.search.repair import repair
from kneesearch.search.result import SweepResult
from kneesearch.spec.loading import SpecSource, load_spec
from kneesearch.spec.schema import Spec
from kneesearch.storage.files import digest, file_digest
from kneesearch.storage.places import working_folder
from kneesearch.storage.tables import write_csv
from kneesearch.tracking.stores import Store
from kneesearch.tracking.writing import Tracker


def prepare(spec: Spec, folder: Path, progress: Progress) -> Plan:
    """Make every check, and audit and split the data. Writes to the cache only."""
    check_gpus(spec.resources)
    dataset = load_dataset(spec.data, progress, spec.report.subgroups)
    check_models(spec)
    plan = Plan(spec, dataset, folder)
    announce_dataset(dataset, progress)
    return plan


def fingerprint(plan: Plan) -> str:
    """Changes with anything that the outputs show."""
    return digest(
        plan.spec.model_dump(mode="json", exclude={"resources", "max_hours"}),
        [run.folder.name for run in plan.runs()],
        plan.dataset.table.filter(regex="^(image$|patient$|subgroup:)").to_numpy().tolist(),
        plan.dataset.audit.summary(),
    )


def write_split(plan: Plan, folder: SweepFolder) -> None:
    """Write split.csv and the list of what was left out. A split.csv that the user has edited is kept."""
    path, given = folder.path / "split.csv", plan.spec.data.split
    if not (isinstance(given, str) and Path(given).expanduser().resolve() == path):
        if path.exists() and (edited := file_digest(path)) != folder.state.get("split"):
            path.replace(path.with_name(f"split-edited-{edited[:8]}.csv"))
        write_csv(plan.dataset.split_table(), path)
        folder.remember(split=file_digest(path))
    excluded = pd.DataFrame(plan.dataset.audit.findings["exclusions"], columns=["image", "reason"])
    write_csv(excluded, folder.path / "exclusions.csv")


def store_for(spec: Spec, folder: SweepFolder) -> Store:
    uri = spec.tracking.uri or os.environ.get("KNEESEARCH_TRACKING_URI") or None
    store = Store(uri, spec.tracking.experiment or spec.name, folder.path, folder.state["id"])
    folder.status.store = {"uri": store.uri, "experiment": store.experiment, "sweep": store.sweep}
    return store


def begin(plan: Plan, folder: SweepFolder, store: Store) -> None:
    """Mark the folder's outputs as out of date, and say where this plan is logged."""
    folder.remember(published=None, tracking_uri=store.uri, experiment=store.experiment)
    write_split(plan, folder)


def run_plan(plan: Plan, folder: SweepFolder, progress: Progress) -> None:
    store = store_for(plan.spec, folder)
    repair(folder, progress)
    survey(plan, folder.status)
    outputs = ["report/report.json", "report/report.html", "predictions.csv", "split.csv", "runs.json", "mlflow.db"]
    # A server may have lost something.
    whole = not store.uri and all((folder.path / name).exists() for name in outputs)
    if whole and folder.state.get("published") == fingerprint(plan) and not work_left(plan, folder.status):
        progress.say("This sweep is finished already.")
        return
    begin(plan, folder, store)
    try:
        with Tracker(store, progress) as tracker:
            driver = Driver(plan, folder, Publisher(plan, folder, tracker), progress)
            driver.run()
            if finished := finished_outputs(plan):
                write_predictions(finished, plan.dataset.table, folder.path / "predictions.csv")
                write_catalogue(plan, finished, folder.path)
        if finished or not plan.spec.seeds:
            from kneesearch.report.building import report_sweep

            progress.say("Writing the report")
            report_sweep(store, folder.path / "report", SweepError)
    finally:
        folder.keep_all()
    partial = f" The report in {folder}/report uses the finished runs." if finished else ""
    if driver.stopped:
        raise SweepStoppedError(f"{driver.stopped}{partial} The same command resumes it.")
    if driver.errors:
        raise SweepError(
            f"{len(driver.errors)} run(s) failed: {some(set(driver.errors.values()), 2)}.{partial} "
            "The same command tries them again."
        )
    folder.remember(published=fingerprint(plan))
    if folder.bucket:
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
    """
    loaded = load_spec(spec, data, overrides)
    place = os.fspath(out or loaded.default_out)
    with Progress(quiet) as progress:
        plan = prepare(loaded, working_folder(place), progress)
        with open_folder(place, loaded.name, loaded.max_hours) as folder:
            run_plan(plan, folder, progress)
    return SweepResult(folder.path)
