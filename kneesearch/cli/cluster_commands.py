"""The commands for sweeps that run elsewhere, and for the clusters that they run on."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from kneesearch.cli.app import Address, AsJson, Folder, app
from kneesearch.errors import InputError

if TYPE_CHECKING:
    from kneesearch.spec.schema import Spec
    from kneesearch.tracking.stores import Store

cluster = typer.Typer(help="Prepare AWS for a cluster, or serve a cluster's MLflow.", no_args_is_help=True)
app.add_typer(cluster, name="cluster")
LATER = "To see its progress, run: kneesearch status {}\nThe commands stop, report and ui take the same arguments."


def store_at(folder: str, address: str | None) -> "Store":
    from kneesearch.cluster.jobs import RemoteSweep
    from kneesearch.tracking.mending import mended_store

    return RemoteSweep(address, folder).store() if address else mended_store(folder)


def submit(spec: "Spec", out: str, address: str, dry_run: bool, wait: bool) -> None:
    from kneesearch.cluster.jobs import RemoteSweep
    from kneesearch.progress import Progress

    remote, arguments = RemoteSweep(address, out), shlex.join([out, "--address", address])
    if remote.active_job():
        raise InputError(f"--out {out}: another sweep is running in it. See: kneesearch status {arguments}")
    job = remote.submit(spec, dry_run, Progress())
    if not dry_run:
        print("Submitted. The sweep goes on if you press Ctrl-C or switch this computer off.")
        print(LATER.format(arguments), flush=True)
    if wait and (failed := remote.follow(job, lambda line: print(line, flush=True))):
        raise typer.Exit(failed)
    if wait and not dry_run:
        print(f"The report is on the cluster. To get a copy, run: kneesearch report {arguments}")


def queue(spec: "Spec", out: str, options: str) -> None:
    from kneesearch.cluster.slurm_submit import submit_to_slurm
    from kneesearch.progress import Progress

    job, log = submit_to_slurm(spec, out, options, Progress())
    print(f"Submitted as Slurm job {job}. You can log out now. Its log will be {log}")
    print(LATER.format(shlex.quote(out)))


@app.command()
def status(folder: Folder, address: Address = None, as_json: AsJson = False) -> None:
    """Show a sweep's progress, failures and time left."""
    from kneesearch.cli.status_printing import show_status
    from kneesearch.cluster.jobs import RemoteSweep
    from kneesearch.cluster.slurm_queue import status_with_job

    show_status(RemoteSweep(address, folder).status() if address else status_with_job(folder), as_json)


@app.command()
def stop(folder: Folder, address: Address = None, as_json: AsJson = False) -> None:
    """Stop a running or queued sweep. The same `sweep` command resumes it later."""
    from kneesearch.cli.status_printing import show_status
    from kneesearch.cluster.jobs import RemoteSweep
    from kneesearch.cluster.slurm_queue import stop_with_job

    show_status(RemoteSweep(address, folder).stop() if address else stop_with_job(folder), as_json)


@cluster.command()
def init(
    allow: Annotated[list[str], Option(metavar="RANGE", help="Who may connect by SSH, as 203.0.113.7/32.")],
    file: Annotated[Path, Argument(help="The cluster file to fill in.")] = Path("cluster.yaml"),
    region: Annotated[str | None, Option(help="[default: the file's]")] = None,
    vpc: Annotated[str | None, Option(help="[default: the region's default VPC]")] = None,
    image: Annotated[str | None, Option(help="An Ubuntu AMI. [default: the file's, or AWS's newest for GPUs]")] = None,
) -> None:
    """Make a private bucket, roles and a security group on AWS, and fill them into the cluster file."""
    from kneesearch.cluster.cluster_file import init_cluster

    made, notes = init_cluster(file, allow, region, vpc, image)
    print(f"Bucket: s3://{made.bucket}\nSecurity group: {made.group}\nImage: {made.image}")
    print(f"Roles: {made.head_profile}\n       {made.worker_profile}")
    for note in notes:
        print(note)
    print(f"Filled in {file}. Next: ray up {shlex.quote(str(file))} --disable-usage-stats")


@cluster.command()
def mlflow(
    home: Annotated[str, Argument(help="The cluster's bucket, as s3://BUCKET, or a lab head's home folder.")],
    port: Annotated[int, Option(min=1, max=65535)] = 5001,
    head: Annotated[bool, Option("--head", help="As on the head: back the database up, and end with Ray.")] = False,
) -> None:
    """Serve a cluster's MLflow on this machine, as after `ray down`."""
    from kneesearch.cluster.mlflow_host import host_mlflow
    from kneesearch.progress import Progress

    with suppress(KeyboardInterrupt):
        host_mlflow(home, port, head, Progress())
