"""The command for predictions that were made elsewhere."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kneesearch.cli.app import app


@app.command()
def compare(
    predictions: Annotated[Path, Argument(help="A table of variant, seed, image, patient, label, p_<class>...")],
    metric: Annotated[str, Option(help="The primary metric.")] = "macro_f1",
    reference: Annotated[str | None, Option(help="The variant that the others are compared with.")] = None,
    out: Annotated[Path | None, Option(help="Also write the full report into this folder.")] = None,
    margin: Annotated[float, Option(help="The largest difference that would not matter.")] = 0.02,
    alpha: float = 0.05,
    subgroup: Annotated[list[str] | None, Option(help="A column to give results by.")] = None,
    hypothesis: Annotated[str, Option(help="What to test: difference or non_inferiority.")] = "difference",
    folds_are_sites: Annotated[
        bool, Option("--folds-are-sites", help="Each value of the fold column is a site that was left out.")
    ] = False,
) -> None:
    """Test the variants in a predictions table from any framework."""
    from kneesearch.cli.result_printing import show_results
    from kneesearch.report.kinds import ComparisonReport
    from kneesearch.stats.comparison import declare
    from kneesearch.stats.results import analyse

    checked, analysis = declare(
        predictions,
        metric,
        reference,
        margin,
        alpha,
        subgroup or [],
        hypothesis=hypothesis,
        folds_are_sites=folds_are_sites,
    )
    report = ComparisonReport(**dict(analyse(checked, analysis)))
    if out:
        from kneesearch.report.writing import write_report

        write_report(report, checked, [], out)
    show_results(report, out and out / "report.html")
