"""The short form of a report, for the terminal."""

from pathlib import Path

from kneesearch.cli.terminal import say, show_table
from kneesearch.report import prose, sweep_tables, tables, verdicts
from kneesearch.report.kinds import Report, SweepReport, TestedReport, TuningReport
from kneesearch.report.limits import CHOSEN_ONCE
from kneesearch.report.numbers import MINUS, number
from kneesearch.stats.names import TITLES


def say_plainly(sentence: str) -> None:
    """Not every terminal can show a real minus sign."""
    say(sentence.replace(MINUS, "-"))


def show_scores(report: TestedReport) -> None:
    show_table(tables.ablation(report))
    groups = verdicts.verdict_groups(report)
    for group in groups:
        print(f"{group.title}:" if len(groups) > 1 else "Verdicts:")
        for verdict, sentence in group.verdicts:
            say_plainly(f"- {verdict}: {sentence}")
        print()
    if verdicts.tuned_once(report) and any(map(verdicts.is_tested, report.contrasts)):
        say(CHOSEN_ONCE)
    if advice := verdicts.advice(report):
        say(advice)


def show_results(report: Report, page: Path | None) -> None:
    if isinstance(report, TuningReport):
        for table in (sweep_tables.tuning(report), sweep_tables.recommended_settings(report)):
            if table.rows:
                show_table(table)
    else:
        show_scores(report)
    for warning in prose.warnings(report):
        say_plainly(warning)
    if isinstance(report, SweepReport):
        best = next(variant for variant in report.variants if variant.name == report.best_on_validation)
        score = f"{TITLES[report.metric]} {number(best.validation[report.metric])}"
        say(f"The best variant on the validation data is {best.name} ({score}).")
        if report.folds == 1 and best.chosen and best.chosen[0]:
            say(f"For this variant, tuning recommends {sweep_tables.settings_text(best.chosen[0])}.")
    if not isinstance(report, TuningReport):
        say_plainly(f"Summary: {verdicts.summary(report)}")
    print(f"Report: {page}" if page else "To write the full report, add --out and the name of a folder.")
