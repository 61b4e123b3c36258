"""The commands. Each imports what it needs when it runs, so that `--help` and refusals come at once."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kneesearch.cli.app import Address, AsJson, Folder, Overrides, app
from kneesearch.cli.cluster_commands import store_at, submit
from kneesearch.errors import InputError


@app.command()
def sweep(
    spec: Annotated[str, Argument(help="A YAML file, or a built-in spec such as demo or quick.")],
    data: Annotated[str | None, Option(help="A folder, zip, manifest or s3:// prefix.")] = None,
    out: Annotated[str | None, Option(help="The sweep folder, or an s3:// prefix. [default: sweeps/NAME]")] = None,
    overrides: Overrides = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan and its cost; train nothing.")] = False,
    address: Address = None,
    wait: Annotated[bool, Option(help="With --address, show the sweep's output until it ends.")] = True,
) -> None:
    """Tune, train and compare a spec's variants. Run it again to resume."""
    from kneesearch.spec.loading import load_spec, parse_overrides

    loaded = load_spec(spec, data, parse_overrides(overrides or []))
    out = out or loaded.default_out
    if address:
        return submit(loaded, out, address, dry_run, wait)
    from kneesearch.cli import printing
    from kneesearch.places import readable_folder
    from kneesearch.progress import Progress
    from kneesearch.search import sweeping

    if dry_run:
        with Progress() as progress:
            plan = sweeping.prepare(loaded, readable_folder(out, lambda name: name.endswith(".json")), progress)
            from kneesearch.search.estimate import estimate

            cost = estimate(plan, progress)
        printing.show_plan(plan, cost)
        return
    result = sweeping.sweep(loaded, out=out)
    printing.show_results(result.results, result.report)


@app.command()
def audit(
    data: Annotated[str, Argument(help="A folder, zip, manifest or s3:// prefix.")],
    as_json: AsJson = False,
    html: Annotated[Path | None, Option(help="Where to write the page. [default: the cache folder]")] = None,
    pictures: Annotated[bool, Option(help="Show the images on the page.")] = True,
    quick: Annotated[bool, Option("--quick", help="Skip the search for rotated and cropped copies.")] = False,
    overrides: Overrides = None,
) -> None:
    """Look for copies, leaks, negatives, unreadable files and shortcuts."""
    from kneesearch.spec.loading import load_data, parse_overrides

    wanted = load_data(data, {"data.warped_copies": not quick} | parse_overrides(overrides or []))
    from kneesearch.cli import printing
    from kneesearch.data.audit import audit
    from kneesearch.files import cache_folder, digest
    from kneesearch.progress import Progress
    from kneesearch.report.audit_page import write_audit_page

    with Progress() as progress:
        found = audit(wanted, progress)
    page = html or cache_folder("audits") / f"audit-{digest(str(found.listing.root.resolve()))}.html"
    if html or not as_json:
        write_audit_page(found, page, pictures)
    if as_json:
        print(json.dumps(found.findings, indent=1))
    else:
        printing.show_audit(found.summary(), page)


@app.command()
def init(
    data: Annotated[str, Argument(help="A folder, zip, manifest or s3:// prefix.")],
    out: Annotated[Path, Option(help="The spec to write. Its JSON Schema goes beside it.")] = Path("spec.yaml"),
    overrides: Overrides = None,
) -> None:
    """Look at the data, and write a commented spec to start from."""
    from kneesearch.data.audit import audit
    from kneesearch.progress import Progress
    from kneesearch.report import prose, starter_spec
    from kneesearch.spec.loading import load_data, parse_overrides

    starter_spec.check_free(out)
    wanted = load_data(data, {"data.warped_copies": False} | parse_overrides(overrides or []))
    with Progress() as progress:
        found = audit(wanted, progress)
    starter_spec.write_starter_spec(found, wanted, out)
    print(*prose.audit_warnings(found.summary()), f"Wrote {out}. Next: kneesearch sweep {out} --dry-run", sep="\n")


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
    from kneesearch.bucket import is_s3
    from kneesearch.tracking.stores import Store

    store = store_at(folder, address) if folder else Store(tracking_uri, str(experiment))
    from kneesearch.cli import printing
    from kneesearch.files import read_json
    from kneesearch.report.building import report_sweep

    out = out or Path(folder if folder and not (address or is_s3(folder)) else "").expanduser() / "report"
    report_sweep(store, out)
    printing.show_results(read_json(out / "report.json"), out / "report.html")


@app.command()
def compare(
    predictions: Annotated[Path, Argument(help="A table of variant, seed, image, patient, label, p_<class>...")],
    metric: Annotated[str, Option(help="The primary metric.")] = "macro_f1",
    reference: Annotated[str | None, Option(help="The variant that the others are compared with.")] = None,
    out: Annotated[Path | None, Option(help="Also write the full report into this folder.")] = None,
    margin: Annotated[float, Option(help="The largest difference that would not matter.")] = 0.02,
    alpha: float = 0.05,
    subgroup: Annotated[list[str] | None, Option(help="A column to give results by.")] = None,
) -> None:
    """Test the variants in a predictions table from any framework."""
    from kneesearch.cli import printing
    from kneesearch.stats.comparison import declare
    from kneesearch.stats.results import analyse

    checked, analysis = declare(predictions, metric, reference, margin, alpha, subgroup or [])
    results = analyse(checked, analysis)
    if out:
        from kneesearch.report.writing import write_report

        write_report(results, checked, [], out)
    printing.show_results(results, out and out / "report.html")


@app.command()
def ui(
    folder: Folder,
    address: Address = None,
    port: Annotated[int, Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, Option(help="Open the variants in a browser.")] = True,
) -> None:
    """Open a sweep in MLflow's UI, on this machine only."""
    from kneesearch.cli import printing
    from kneesearch.tracking.server import HOST, serve, view_links

    store = store_at(folder, address)
    if store.served:
        printing.show_links(view_links(store, store.address.rstrip("/")), browser)
        return
    with suppress(KeyboardInterrupt), serve(store, port) as server:
        printing.show_links(view_links(store, f"http://{HOST}:{port}"), browser)
        print("Press Ctrl-C to stop.", flush=True)
        server.wait()
