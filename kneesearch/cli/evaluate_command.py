"""The command that scores a finished sweep on other data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kneesearch.cli.app import Folder, Overrides, app


@app.command()
def evaluate(
    folder: Folder,
    data: Annotated[str, Argument(help="Another site's labelled images: a folder, zip, manifest or s3:// prefix.")],
    out: Annotated[Path, Option(help="The folder to write into.")] = Path("evaluation"),
    training_data: Annotated[str | None, Option(help="The sweep's own data, if it has moved.")] = None,
    overrides: Overrides = None,
) -> None:
    """Score every run on other data, after leaving out what overlaps the training data."""
    from kneesearch.cli.result_printing import show_results
    from kneesearch.progress import Progress
    from kneesearch.spec.loading import load_data, parse_overrides
    from kneesearch.trained import evaluating
    from kneesearch.trained.catalogue import Finished

    sweep = Finished.at(folder)
    classes = sweep.catalogue.spec.data.classes or sweep.catalogue.classes
    wanted = load_data(data, {"data.classes": classes} | parse_overrides(overrides or []))
    with Progress() as progress:
        results = evaluating.evaluate(sweep, wanted, training_data, out, progress)
    show_results(results, out / "report" / "report.html")
