"""What `audit` prints."""

from pathlib import Path
from typing import Any

from kneesearch.cli.terminal import say, show_table
from kneesearch.report.audit_summary import SKIPPED, audit_table, audit_warnings, framing_sentences


def show_audit(summary: dict[str, Any], conclusions: list[str], page: Path, written: dict[str, Path | None]) -> None:
    """`written` are the files to correct, by the key of `data` that takes each back."""
    counts = [f"{name} ({count:,})" for name, count in summary["class_counts"].items()]
    print(
        "Classes:",
        " < ".join(counts) if summary["ordered"] else f"{', '.join(counts)}; their order is unknown",
    )
    show_table(audit_table(summary))
    for warning in audit_warnings(summary) + summary["notes"] + conclusions + framing_sentences(summary):
        say(warning)
    if not summary["searched_warped_copies"]:
        say(SKIPPED)
    for key, path in written.items():
        if path:
            print(f'Wrote {path}. Edit it, and pass it back with --set "data.{key}={path}".')
    print(f"Page: {page}")
