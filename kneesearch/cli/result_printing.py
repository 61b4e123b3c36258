"""The short form of a report, for the terminal."""

from pathlib import Path
from typing import Any

from kneesearch.cli.terminal import say, show_table
from kneesearch.report import prose, tables
from kneesearch.report.numbers import number


def show_results(results: dict[str, Any], page: Path | None) -> None:
    show_table(tables.ablation(results) if "test_images" in results else tables.tuning(results))
    if results["contrasts"]:
        show_table(tables.contrasts(results))
    for contrast in results["contrasts"]:
        if contrast["note"]:
            say(prose.verdict_sentence(contrast, results))
    for warning in prose.warnings(results):
        say(warning)
    if best := next((v for v in results["variants"] if v["name"] == results.get("best_on_validation")), None):
        metric = results["metric"]
        print(f"Best on validation data: {best['name']} ({metric} {number(best['validation'][metric])})")
    print(f"Report: {page}" if page else "Add --out DIR for the full report.")
