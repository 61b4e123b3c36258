"""What the commands print."""

import shutil
import sys
import textwrap
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Any

import rich.table
from rich import box
from rich.console import Console

from kneesearch.progress import duration
from kneesearch.report import prose, tables
from kneesearch.report.numbers import number

if TYPE_CHECKING:
    from kneesearch.search.estimate import Estimate
    from kneesearch.search.plan import Plan
    from kneesearch.trained.retraining import Retrained


def say(sentence: str) -> None:
    """A terminal would break its lines inside words."""
    print(textwrap.fill(sentence, shutil.get_terminal_size().columns) if sys.stdout.isatty() else sentence)


def show_table(table: tables.Table) -> None:
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 400)
    shown = rich.table.Table(box=box.SIMPLE_HEAD, header_style="", pad_edge=False)
    for name in table.header:
        shown.add_column(name, overflow="fold")
    for row in table.rows:
        shown.add_row(*row)
    print()
    say(table.caption)
    console.print(shown)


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


def show_audit(summary: dict[str, Any], page: Path) -> None:
    counts = [f"{name} ({count:,})" for name, count in summary["class_counts"].items()]
    print(
        "Classes:",
        " < ".join(counts) if summary["ordered"] else f"{', '.join(counts)}; their order is unknown",
    )
    show_table(tables.audit(summary))
    for warning in prose.audit_warnings(summary) + summary["notes"]:
        say(warning)
    print(f"Page: {page}")


def show_plan(plan: "Plan", cost: "Estimate") -> None:
    design = plan.design
    rows = []
    for name, variant in design.variants.items():
        on = [component for component, is_on in design.switched(variant.settings).items() if is_on]
        study = plan.study_of.get((name, 0))
        tuned = "" if not study else ", ".join(study.space) if study.owner == name else f"as {study.owner}"
        rows.append(
            [
                name,
                variant.settings.model["family"],
                "searched" if variant.finalist is not None else ", ".join(on),
                tuned,
            ]
        )
    rows += [[name, "ensemble", ", ".join(members), ""] for name, members in design.ensembles.items()]
    show_table(tables.Table(f"{len(rows)} variants", ["variant", "family", "components on", "tuned"], rows))
    print(f"Contrasts: {'; '.join(f'{c.variant} against {c.reference}' for c in design.contrasts) or 'none'}")
    print(f"{cost.trials} trials and {cost.runs} runs ({cost.runs_done} done), on {cost.slots} slot(s)")
    print(f"Estimated time: {duration(cost.seconds)}")
    print(f"Estimated disk: {cost.folder_bytes / 1e6:,.0f} MB of weights, {cost.cache_bytes / 1e6:,.0f} MB of images")


def show_retrained(found: "Retrained") -> None:
    names = [name for name in found.recorded if name.partition("_")[2] in tables.HEADLINE_METRICS]
    rows = [[name, number(found.recorded[name], ".4f"), number(found.metrics[name], ".4f")] for name in names]
    show_table(tables.Table("The run, as recorded and now.", ["metric", "recorded", "now"], rows))
    print(f"The test probabilities differ by at most {found.difference:.2g}.")
    if found.restored:
        print("The sweep had lost this run's weights, and has them again.")


def show_links(links: dict[str, str], browser: bool) -> None:
    for title, link in links.items():
        print(f"{title}:\n  {link}", flush=True)
    if browser:
        webbrowser.open(next(iter(links.values())))
