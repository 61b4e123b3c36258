"""Opening a sweep folder for a plan, as a sweep and `MLflowCallback` both do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from kneesearch.errors import InputError
from kneesearch.machine import check_system
from kneesearch.planning.plan import Plan
from kneesearch.planning.preparing import prepare
from kneesearch.progress import Progress
from kneesearch.records.folder import SweepFolder, open_folder
from kneesearch.records.looks import record_look
from kneesearch.records.questions import earlier_looks
from kneesearch.report.audit_summary import announce_dataset
from kneesearch.report.ownership import report_files
from kneesearch.spec.designs import design_of
from kneesearch.spec.schema import Spec
from kneesearch.storage.files import digest, file_digest
from kneesearch.storage.opening import open_storage
from kneesearch.storage.tables import write_csv
from kneesearch.tracking.logins import remember_login
from kneesearch.tracking.mending import store_in
from kneesearch.tracking.stores import Store, check_uri


@contextmanager
def open_plan(spec: Spec, out: str | os.PathLike[str] | None, progress: Progress) -> Iterator[tuple[Plan, SweepFolder]]:
    """Hold the folder, so that `status` and `ui` work at once, and then check the spec and read the data."""
    check_system()
    storage, uri = open_storage(out or spec.default_out), spec.tracking.uri or os.environ.get("KNEESEARCH_TRACKING_URI")
    if uri:
        check_uri(uri)
        uri = remember_login(uri)
    if spec.tracking.uri:
        spec = spec.model_copy(update={"tracking": spec.tracking.model_copy(update={"uri": uri})})
    if Path(spec.data.path).expanduser().resolve() == storage.working_folder and not storage.has("sweep.json"):
        raise InputError(f"--out {storage.url}: this is the data folder, which kneesearch only reads. Name another.")
    with open_folder(storage, spec.name, spec.max_hours) as folder:
        folder.tracking = {
            "tracking_uri": uri or None,
            "experiment": spec.tracking.experiment or spec.name,
            "metric": spec.report.metric,
            "select": spec.train.select,
            "components": design_of(spec).components,
            "tuned": list(spec.tune.space) if spec.tune else [],
        }
        if folder.state.experiment is None:
            folder.remember(**folder.tracking)
        plan = prepare(spec, folder.path, progress, folder.state.method)
        announce_dataset(plan.dataset, progress)
        yield plan, folder


def plan_digest(plan: Plan) -> str:
    """Changes with anything that the outputs show."""
    return digest(
        plan.spec.model_dump(mode="json", exclude={"resources", "max_hours"}),
        list(map(plan.variant_key, plan.design.names)),
        plan.dataset.table.filter(regex="^(image$|patient$|subgroup:)").to_numpy().tolist(),
        plan.dataset.audit.summary(),
    )


def write_split(plan: Plan, folder: SweepFolder) -> None:
    """Write split.csv and the list of what was left out. A split.csv that the user has edited is kept."""
    path, given = folder.path / "split.csv", plan.spec.data.split
    if not (isinstance(given, str) and Path(given).expanduser().resolve() == path):
        if path.exists() and (edited := file_digest(path)) != folder.state.split:
            kept = path.replace(path.with_name(f"split-edited-{edited[:8]}.csv"))
            folder.keep(kept)
        write_csv(plan.dataset.split_table(), path)
        folder.remember(split=file_digest(path))
    excluded = pd.DataFrame(plan.dataset.audit.findings["exclusions"], columns=["image", "reason"])
    write_csv(excluded, folder.path / "exclusions.csv")


def begin(plan: Plan, folder: SweepFolder) -> Store:
    """Remove the outputs of any other plan, which must not answer for this one. Returns where this one is logged."""
    folder.has_begun, folder.status.message = True, ""
    if folder.state.plan != plan_digest(plan):
        report = [folder.path / "report" / name for name in report_files(folder.path / "report")]
        for path in (*(folder.path / name for name in ("runs.json", "predictions.csv", "validation.csv")), *report):
            folder.discard(path)
    for look in earlier_looks(plan, folder.state.looks):
        record_look(folder.storage, look)
    folder.remember(plan=plan_digest(plan), looks={}, **folder.tracking)
    write_split(plan, folder)
    store = store_in(folder.storage, folder.state)
    folder.status.store = {"uri": store.uri, "experiment": store.experiment, "sweep": store.sweep}
    return store
