"""The short form of a report, for the terminal."""

from pathlib import Path

from kneesearch.cli.terminal import say, show_table
from kneesearch.report import prose, sweep_tables, tables
from kneesearch.report.kinds import Report, SweepReport, TestedReport, TuningReport
from kneesearch.report.numbers import number


def show_scores(report: TestedReport) -> None:
    show_table(tables.ablation(report))
    if report.contrasts:
        show_table(tables.contrasts(report))
    for contrast in report.contrasts:
        if contrast.note:
            say(prose.verdict_sentence(contrast, report))
    if isinstance(report, SweepReport) and report.tuned_once and report.contrasts:
        say("These verdicts are about the settings that were chosen; another search might change them.")
    if report.advice and any(contrast.verdict == "inconclusive" for contrast in report.contrasts):
        say(report.advice)


def show_results(report: Report, page: Path | None) -> None:
    if isinstance(report, TuningReport):
        show_table(sweep_tables.tuning(report))
    else:
        show_scores(report)
    for warning in prose.warnings(report):
        say(warning)
    if isinstance(report, SweepReport):
        best = next(variant for variant in report.variants if variant.name == report.best_on_validation)
        print(f"Best on validation data: {best.name} ({report.metric} {number(best.validation[report.metric])})")
    print(f"Report: {page}" if page else "Add --out DIR for the full report.")
