"""`sweep --slurm`: handing a sweep to `sbatch`.

The job's script is the one line that users would write themselves, so both kinds of job take the same path.
"""

import json
import re
import shlex
import shutil
import sys
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path

from kneesearch.cluster.slurm_queue import active_job, is_still_to_run, read_note, write_note, written_status
from kneesearch.errors import InputError, SweepError
from kneesearch.planning.preparing import check_models
from kneesearch.progress import Progress
from kneesearch.records.folder import stored_state
from kneesearch.spec.designs import design_of
from kneesearch.spec.schema import Spec
from kneesearch.spec.space import space_for
from kneesearch.storage.files import can_write, digest, write_json
from kneesearch.storage.opening import open_storage
from kneesearch.storage.s3 import is_s3
from kneesearch.tracking.logins import without_login
from kneesearch.tracking.stores import check_uri
from kneesearch.workers.slurm_commands import slurm

DEFAULTS = {
    "--cpus-per-task=4": ("--cpus-per", "-c", "--ntasks", "-n", "--exclusive"),
    "--mem=16G": ("--mem", "--exclusive"),
}
"""Each is left out if the user gives an option that starts like one of these. Slurm's own are too small to train."""
NOT_FOR_A_SWEEP = ("--array", "-a", "--wrap", "--clusters", "-M", "--chdir", "-D", "--test-only", "--wait", "-W")
OWN_OPTIONS = ("--job-name", "-J", "--output", "-o")


def sbatch_options(text: str) -> list[str]:
    example = 'as in --slurm "--partition=gpu --gres=gpu:1 --time=4:00:00"'
    try:
        given = shlex.split(text)
    except ValueError as error:
        raise InputError(f"--slurm: the options cannot be read ({error}). Write them {example}.") from None
    for before, word in zip(["=", *given], given, strict=False):
        name = word.partition("=")[0] if word.startswith("--") else word[:2]
        if name in NOT_FOR_A_SWEEP + OWN_OPTIONS:
            raise InputError(f"--slurm: {name} cannot be given here. Leave it out, or write your own sbatch script.")
        if not word.startswith("-") and ("=" in before or not before.startswith("-")):
            raise InputError(f"--slurm: '{word}' is not an option of sbatch. Write the options {example}.")
    return [each for each, others in DEFAULTS.items() if not any(word.startswith(others) for word in given)] + given


def fetch_weights(spec: Spec) -> None:
    """Into the user's cache, since compute nodes are often offline. Also those that only tuning may choose."""
    check_models(spec)
    for variant in design_of(spec).variants.values():
        space = space_for(spec.tune.space if spec.tune else {}, variant.settings, variant.fixed)
        choices = {key: space[key].values for key in ("model.name", "model.pretrained") if key in space}
        for values in product(*(each or () for each in choices.values())) if choices else ():
            model = variant.settings.edit(dict(zip(choices, values, strict=True))).model
            if model.get("pretrained"):
                from kneesearch import models

                models.build(image_size=spec.data.image_size, **model)


def check_place(spec: Spec, out: str) -> Path:
    """Refuse now what would otherwise be refused only after hours in the queue."""
    if not shutil.which("sbatch"):
        raise InputError("--slurm: this machine has no `sbatch`. Run the command on your cluster's login node.")
    if is_s3(out):
        raise InputError("--slurm: --out must be a folder that the compute nodes can see, and not a place on S3.")
    if not (re.match(r"phantoms\b|\w+://", spec.data.path) or Path(spec.data.path).expanduser().exists()):
        raise InputError(f"data.path: there is no folder or file {spec.data.path}. Check the path.")
    if spec.tracking.uri:
        check_uri(spec.tracking.uri)
    storage = open_storage(out)
    if not can_write(storage.working_folder):
        raise InputError(f"--out {out}: this folder cannot be written. Choose another folder.")
    if Path(spec.data.path).expanduser().resolve() == storage.working_folder:
        raise InputError(f"--out {out}: this is the data folder, which kneesearch only reads. Choose another folder.")
    stored_state(storage)
    status, job = written_status(out), active_job(read_note(out))
    if (status and status.state == "running") or (job and is_still_to_run(job, status)):
        raise InputError(
            f"--out {out}: another sweep is running or queued in it. See `kneesearch status {shlex.quote(out)}`."
        )
    return storage.working_folder


def submit_to_slurm(spec: Spec, out: str, options: str, progress: Progress) -> tuple[str, Path]:
    """Returns the job's id and its log. The job gets a copy of the spec, which later edits do not change."""
    chosen, folder = sbatch_options(options), check_place(spec, out)
    progress.say("Checking the models, and fetching any pretrained weights")
    fetch_weights(spec)
    values, variables = spec.model_dump(mode="json"), {}
    if spec.tracking.uri and without_login(spec.tracking.uri) != spec.tracking.uri:  # No password goes into a file.
        values["tracking"]["uri"], variables["KNEESEARCH_TRACKING_URI"] = None, spec.tracking.uri
    copy, name = folder / f"slurm-spec-{digest(json.dumps(values))[:8]}.json", f"kneesearch-{digest(str(folder))[:6]}"
    command = [sys.executable, "-u", "-m", "kneesearch", "sweep", str(copy), "--out", str(folder)]
    own = ["--parsable", "--requeue", "--export=ALL", "--open-mode=append", f"--job-name={name}"]
    own.append(f"--output={str(folder).replace('%', '%%')}/slurm-%j.log")
    with ExitStack() as on_refusal:
        for made in reversed([path for path in (copy, *copy.parents) if not path.exists()]):
            on_refusal.callback(remove, made)
        write_json(copy, values)
        try:
            printed = slurm(
                "sbatch", *own, *chosen, script=f"#!/bin/sh\nexec {shlex.join(command)}\n", variables=variables
            )
        except SweepError as error:
            raise InputError(f"{error}\nThe job asked for: {shlex.join(chosen)}") from None
        on_refusal.pop_all()
    job = printed.splitlines()[-1].partition(";")[0]
    write_note(out, job, name, spec.name, str(log := folder / f"slurm-{job}.log"))
    return job, log


def remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            path.rmdir()
        else:
            path.unlink()
