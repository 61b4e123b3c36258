"""The commands that look at a data set."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kneesearch.cli.app import AsJson, Overrides, app


@app.command()
def audit(
    data: Annotated[str, Argument(help="A folder, zip, manifest or s3:// prefix.")],
    as_json: AsJson = False,
    html: Annotated[Path | None, Option(help="Where to write the page. [default: the cache folder]")] = None,
    pictures: Annotated[bool, Option(help="Show the images on the page.")] = True,
    quick: Annotated[bool, Option("--quick", help="Skip the search for rotated and cropped copies.")] = False,
    findings: Annotated[Path | None, Option(help="Write the findings as a CSV file to correct.")] = None,
    knees: Annotated[Path | None, Option(help="Write the knees' positions as a CSV file to correct.")] = None,
    overrides: Overrides = None,
) -> None:
    """Look for copies, leaks, inverted images, unreadable files and shortcuts, and find the knees."""
    from kneesearch.spec.loading import load_data, parse_overrides

    wanted = load_data(data, {"data.warped_copies": not quick} | parse_overrides(overrides or []))
    from kneesearch.cli.audit_printing import show_audit
    from kneesearch.data.audit import audit
    from kneesearch.data.corrections import write_corrections
    from kneesearch.data.knee_file import write_knee_file
    from kneesearch.errors import InputError
    from kneesearch.progress import Progress
    from kneesearch.report.audit_page import write_audit_page
    from kneesearch.storage.files import cache_folder, digest
    from kneesearch.storage.ownership import check_replaceable, marked_with

    if findings and quick:  # Its groups would overrule the copies that only the whole search finds.
        raise InputError("--findings needs the whole search for copies. Leave out --quick.")
    check_replaceable([html] if html else [], marked_with(b"<title>kneesearch audit</title>"), "--html")
    for option, path in (("--findings", findings), ("--knees", knees)):
        if path and path.exists():
            raise InputError(f"{option} {path}: it exists, and may hold your corrections. Name another file.")
    if knees and findings and knees.resolve() == findings.resolve():
        raise InputError("--findings and --knees write different tables. Name two files.")
    with Progress() as progress:
        audited = audit(wanted, progress)
    if knees and not audited.films.regions:
        raise InputError(
            "--knees: these images are used as they are, so there are no positions to write. To crop them anyway, "
            "add --set data.find_knees=true."
        )
    if knees:
        write_knee_file(audited.films.regions, knees)
    page = html or cache_folder("audits") / f"audit-{digest(str(audited.listing.root.resolve()))}.html"
    if findings:
        write_corrections(audited.table, findings)
    if html or not as_json:
        write_audit_page(audited, page, pictures)
    if as_json:
        print(json.dumps(audited.findings, indent=1))
    else:
        show_audit(audited.summary(), audited.conclusions, page, {"corrections": findings, "knees": knees})


@app.command()
def init(
    data: Annotated[str, Argument(help="A folder, zip, manifest or s3:// prefix.")],
    out: Annotated[Path, Option(help="The spec to write. Its JSON Schema goes beside it.")] = Path("spec.yaml"),
    overrides: Overrides = None,
) -> None:
    """Look at the data, and write a commented spec to start from."""
    from kneesearch.cli.printing import show_design
    from kneesearch.data.audit import audit
    from kneesearch.errors import InputError
    from kneesearch.planning.preparing import prepare
    from kneesearch.progress import Progress
    from kneesearch.report import starter_spec
    from kneesearch.report.audit_summary import describe_data
    from kneesearch.spec.loading import load_data, load_spec, parse_overrides

    starter_spec.check_free(out)
    wanted = load_data(data, parse_overrides(overrides or []))
    with Progress() as progress:
        audited = audit(wanted, progress)
    starter_spec.write_starter_spec(audited, wanted, out)
    print(*describe_data(audited), sep="\n")
    try:
        show_design(prepare(load_spec(out), Path(), Progress(quiet=True)))
    except InputError as error:
        print(f"As it stands, a sweep would refuse this spec: {error}")
    print(f"Wrote {out}. Next: kneesearch sweep {out} --dry-run")
