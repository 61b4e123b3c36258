"""What `audit` prints."""

from pathlib import Path
from typing import Any

from kneesearch.cli.terminal import say, show_table
from kneesearch.report.audit_summary import SKIPPED, audit_table, audit_warnings


def show_audit(summary: dict[str, Any], conclusions: list[str], page: Path, findings: Path | None) -> None:
    counts = [f"{name} ({count:,})" for name, count in summary["class_counts"].items()]
    print(
        "Classes:",
        " < ".join(counts) if summary["ordered"] else f"{', '.join(counts)}; their order is unknown",
    )
    show_table(audit_table(summary))
    for warning in audit_warnings(summary) + summary["notes"] + conclusions:
        say(warning)
    if not summary["searched_warped_copies"]:
        say(SKIPPED)
    if findings:
        print(f'Wrote {findings}. Edit it, and pass it back with --set "data.corrections={findings}".')
    print(f"Page: {page}")
