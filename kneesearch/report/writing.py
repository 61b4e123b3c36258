"""Writing a report's folder."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
import pydantic_core

from kneesearch.report import prose
from kneesearch.report.figures import STYLE, make_figures
from kneesearch.report.ownership import replace_report
from kneesearch.report.tables import make_tables, tuning_tables
from kneesearch.report.templates import render
from kneesearch.stats.predictions import Predictions
from kneesearch.storage.tables import write_csv

FIGURE_FORMATS = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def write_figures(results: dict[str, Any], predictions: Predictions | None, folder: Path) -> dict[str, bytes]:
    """Returns each figure as SVG."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figures = make_figures(results, predictions)
        for name, figure in figures.items():
            for kind, undated in FIGURE_FORMATS.items():
                figure.savefig(folder / f"{name}.{kind}", metadata=undated)
    return {name: (folder / f"{name}.svg").read_bytes() for name in figures}


def write_report(
    results: dict[str, Any], predictions: Predictions | None, cases: list[dict[str, Any]], out: Path
) -> list[str]:
    """Write every format into `out`, in place of an earlier report's files. Returns the files' names.

    Without predictions, there is only the tuning to show.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "report"
        for name in ("figures", "tables"):
            (folder / name).mkdir(parents=True)
        tables = make_tables(results) if predictions else tuning_tables(results)
        content = {
            "results": results,
            "tables": tables,
            "figures": write_figures(results, predictions, folder / "figures"),
            "cases": cases,
            "verdicts": [(c["verdict"], prose.verdict_sentence(c, results)) for c in results["contrasts"]],
            "warnings": prose.warnings(results),
            "limits": prose.limits(results) if predictions else [],
            "methods": prose.methods(results) if predictions else "",
        }
        for name in ("report.html", "report.md", "report.tex"):
            template = "tuning.html" if name == "report.html" and not predictions else name
            (folder / name).write_text(render(template, **content), encoding="utf-8")
        for name, table in tables.items():
            (folder / "tables" / f"{name}.tex").write_text(
                render("table.tex", table=table, results=results), encoding="utf-8"
            )
            write_csv(pd.DataFrame(table.rows, columns=table.header), folder / "tables" / f"{name}.csv")
        if results["contrasts"]:
            write_csv(pd.json_normalize(results["contrasts"], sep="_"), folder / "contrasts.csv")
        files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))
        (folder / "report.json").write_bytes(
            pydantic_core.to_json(results | {"files": files}, indent=1, inf_nan_mode="null")
        )
        replace_report(folder, out)
    return [*files, "report.json"]
