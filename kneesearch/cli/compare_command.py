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
) -> None:
    """Test the variants in a predictions table from any framework."""
    from kneesearch.cli.result_printing import show_results
    from kneesearch.stats.comparison import declare
    from kneesearch.stats.results import analyse

    checked, analysis = declare(predictions, metric, reference, margin, alpha, subgroup or [])
    results = analyse(checked, analysis)
    if out:
        from kneesearch.report.writing import write_report

        write_report(results, checked, [], out)
    show_results(results, out and out / "report.html")
