"""What `audit` prints."""

from pathlib import Path
from typing import Any

from kneesearch.cli.terminal import say, show_table
from kneesearch.report.audit_summary import audit_table, audit_warnings


def show_audit(summary: dict[str, Any], page: Path) -> None:
    counts = [f"{name} ({count:,})" for name, count in summary["class_counts"].items()]
    print(
        "Classes:",
        " < ".join(counts) if summary["ordered"] else f"{', '.join(counts)}; their order is unknown",
    )
    show_table(audit_table(summary))
    for warning in audit_warnings(summary) + summary["notes"]:
        say(warning)
    print(f"Page: {page}")
