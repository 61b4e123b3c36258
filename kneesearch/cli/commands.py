"""The commands. Each imports what it needs when it runs, so that `--help` and refusals come at once."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from kneesearch.cli.app import Address, Folder, Overrides, app
from kneesearch.cli.cluster_commands import queue, store_at, submit
from kneesearch.errors import InputError


@app.command()
def sweep(
    spec: Annotated[str, Argument(help="A YAML file, or a built-in spec such as demo or quick.")],
    data: Annotated[str | None, Option(help="A folder, zip, manifest or s3:// prefix.")] = None,
    out: Annotated[str | None, Option(help="The sweep folder, or an s3:// prefix. [default: sweeps/NAME]")] = None,
    overrides: Overrides = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan and its cost; train nothing.")] = False,
    slurm: Annotated[
        str | None,
        Option(
            metavar="OPTIONS", help='Submit it to Slurm with these sbatch options, as "--gres=gpu:1 --time=4:00:00".'
        ),
    ] = None,
    address: Address = None,
    wait: Annotated[bool, Option(help="With --address, show the sweep's output until it ends.")] = True,
) -> None:
    """Tune, train and compare a spec's variants. Run it again to resume."""
    from kneesearch.spec.loading import load_spec, parse_overrides

    loaded = load_spec(spec, data, parse_overrides(overrides or []))
    out = out or loaded.default_out
    if slurm is not None:
        if address:
            raise InputError("--slurm and --address name two different clusters. Give only one of them.")
        if dry_run:
            raise InputError(
                "--dry-run times the machine that it runs on, so it does not go with --slurm. To time a compute node, "
                "leave out --slurm and put srun in front, as in: srun --gres=gpu:1 kneesearch sweep SPEC --dry-run"
            )
        return queue(loaded, out, slurm)
    if address:
        return submit(loaded, out, address, dry_run, wait)
    from kneesearch.cli import printing, result_printing
    from kneesearch.cluster.slurm_job import within_job
    from kneesearch.report.kinds import load_report
    from kneesearch.sweeps import sweeping

    if dry_run:
        from kneesearch.sweeps.estimate import dry_run as plan_and_estimate

        printing.show_plan(*plan_and_estimate(loaded, out))
        return
    with within_job(out, loaded.name):
        result = sweeping.sweep(loaded, out=out)
    result_printing.show_results(load_report(result.report.with_suffix(".json")), result.report)


@app.command()
def doctor(
    out: Annotated[Path, Option(help="The folder in which you will keep your sweeps.")] = Path("sweeps"),
) -> None:
    """Say what this machine offers and what would stop a sweep, and test training on each device."""
    from kneesearch.cli.printing import show_findings
    from kneesearch.sweeps.doctor import examine

    if not show_findings(examine(out)):
        raise Exit(1)


@app.command()
def report(
    folder: Annotated[str | None, Argument(metavar="[DIR]", help="A sweep folder, or its s3:// prefix.")] = None,
    tracking_uri: Annotated[str | None, Option(help="An MLflow server, in place of DIR.")] = None,
    experiment: Annotated[str | None, Option(help="Its experiment; the latest sweep in it is used.")] = None,
    out: Annotated[Path | None, Option(help="[default: DIR/report, or ./report]")] = None,
    address: Address = None,
) -> None:
    """Build a sweep's report from MLflow, finished or not."""
    if bool(folder) == bool(tracking_uri) or bool(tracking_uri) != bool(experiment):
        raise InputError("give either a sweep folder, or both --tracking-uri and --experiment")
    from kneesearch.storage.s3 import is_s3
    from kneesearch.tracking.stores import Store

    store = store_at(folder, address) if folder else Store(tracking_uri, str(experiment))
    from kneesearch.cli import result_printing
    from kneesearch.report.building import report_sweep
    from kneesearch.report.kinds import load_report

    out = out or Path(folder if folder and not (address or is_s3(folder)) else "").expanduser() / "report"
    report_sweep(store, out)
    result_printing.show_results(load_report(out / "report.json"), out / "report.html")


@app.command()
def ui(
    folder: Folder,
    address: Address = None,
    port: Annotated[int, Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, Option(help="Open the variants in a browser.")] = True,
) -> None:
    """Open a sweep in MLflow's UI, on this machine only."""
    from kneesearch.cli import printing
    from kneesearch.tracking.mending import wait_for_state
    from kneesearch.tracking.server import HOST, serve, view_links

    state = None if address else wait_for_state(folder)
    store = store_at(folder, address)
    if store.served:
        printing.show_links(view_links(store, store.address.rstrip("/"), state), browser)
        return
    links = view_links(store, f"http://{HOST}:{port}", state)
    with suppress(KeyboardInterrupt), serve(store, port) as server:
        printing.show_links(links, browser)
        print("Press Ctrl-C to stop.", flush=True)
        server.wait()
