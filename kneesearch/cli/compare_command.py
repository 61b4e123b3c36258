"""The command for predictions that were made elsewhere."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kneesearch.cli.app import app
from kneesearch.errors import InputError

Texts = list[str] | None


def named_source(argument: str) -> tuple[str, str]:
    """`NAME=PATH` gives a model its name, unless a file or a sweep is really called so."""
    name, sign, path = argument.partition("=")
    return (name, path) if sign and path and "://" not in name and not Path(argument).exists() else ("", argument)


def parts_of(text: str, separator: str, option: str, example: str) -> list[str]:
    parts = [part.strip() for part in re.split(separator, text)]
    if len(parts) < 2 or not all(parts):
        raise InputError(f"{option} '{text}' is not understood. Write it like this: {option} {example}")
    return parts


@app.command()
def compare(
    predictions: Annotated[
        list[str],
        Argument(help="Files of predictions, folders of such files, or sweep folders. NAME=PATH names a model."),
    ],
    metric: Annotated[str | None, Option(help="The primary metric. Default: that of the sweeps, or macro_f1.")] = None,
    reference: Annotated[str | None, Option(help="Compare every other variant with this one.")] = None,
    contrast: Annotated[Texts, Option(metavar='"A vs B"', help="Compare A with B. You can repeat this.")] = None,
    ladder: Annotated[str | None, Option(metavar="A,B,C", help="Compare each variant with the one before.")] = None,
    out: Annotated[Path | None, Option(help="Also write the full report into this folder.")] = None,
    margin: Annotated[float, Option(help="The largest difference that would not matter.")] = 0.02,
    alpha: Annotated[float, Option(help="The significance level.")] = 0.05,
    subgroup: Annotated[Texts, Option(help="Also give the results for each value of this column.")] = None,
    hypothesis: Annotated[str, Option(help="What to test: difference or non_inferiority.")] = "difference",
    folds_are_sites: Annotated[
        bool, Option("--folds-are-sites", help="Each value of the fold column is a site that was left out.")
    ] = False,
    column: Annotated[
        Texts, Option(metavar="ROLE=HEADER", help="Name a column that is not recognised, as in label=reader_1.")
    ] = None,
    names: Annotated[str | None, Option(help='How the files are named, as in "{variant}_{seed}".')] = None,
    classes: Annotated[str | None, Option(metavar="A,B,C", help="The classes from mildest to worst.")] = None,
) -> None:
    """Compare models by their predictions, from any framework.

    A table needs columns such as filename, y_true and y_pred, or prob_0, prob_1 and so on in place of y_pred. Add a
    patient column if you have one. The model and seed come from columns or from file names, as in resnet_seed1.csv.
    """
    from kneesearch.cli.result_printing import show_results
    from kneesearch.report.kinds import ComparisonReport
    from kneesearch.stats.comparison import declare
    from kneesearch.stats.importing.combining import import_predictions
    from kneesearch.stats.results import analyse

    pairs = [
        parts_of(text, r"(?i)\s(?:vs\.?|versus|against)\s", "--contrast", '"full vs base"') for text in contrast or []
    ]
    columns = [parts_of(text, "=", "--column", "label=reader_1") for text in column or []]
    imported = import_predictions(
        [named_source(argument) for argument in predictions],
        subgroup or [],
        columns={role: "=".join(header) for role, *header in columns},
        names=names,
        classes=parts_of(classes, ",", "--classes", "normal,mild,severe") if classes else [],
    )
    checked, analysis = declare(
        imported,
        metric,
        reference,
        margin,
        alpha,
        subgroup or [],
        contrasts=pairs,
        ladder=parts_of(ladder, ",", "--ladder", "base,se,full") if ladder else [],
        hypothesis=hypothesis,
        folds_are_sites=folds_are_sites,
    )
    synthetic = any(sweep.synthetic for sweep in imported.sweeps)
    report = ComparisonReport(**dict(analyse(checked, analysis)), synthetic=synthetic)
    if out:
        from kneesearch.report.writing import write_report

        write_report(report, checked, [], out)
    show_results(report, out and out / "report.html")
