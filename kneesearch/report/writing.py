"""Writing a report's folder."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
import pydantic_core

from kneesearch.report import prose
from kneesearch.report.figures import make_figures
from kneesearch.report.kinds import Case, Report, TuningReport
from kneesearch.report.limits import limits
from kneesearch.report.methods import methods
from kneesearch.report.ownership import replace_report
from kneesearch.report.plotting import STYLE
from kneesearch.report.tables import make_tables
from kneesearch.report.templates import render
from kneesearch.stats.contrasts import contrast_table
from kneesearch.stats.predictions import Predictions
from kneesearch.storage.tables import write_csv

FIGURE_FORMATS = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def write_figures(report: Report, predictions: Predictions | None, folder: Path) -> dict[str, bytes]:
    """Returns each figure as SVG."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figures = make_figures(report, predictions)
        for name, figure in figures.items():
            for kind, undated in FIGURE_FORMATS.items():
                figure.savefig(folder / f"{name}.{kind}", metadata=undated)
    return {name: (folder / f"{name}.svg").read_bytes() for name in figures}


def sentences(report: Report) -> dict[str, Any]:
    if isinstance(report, TuningReport):
        return {"warnings": prose.warnings(report), "verdicts": [], "limits": [], "methods": ""}
    return {
        "warnings": prose.warnings(report),
        "verdicts": [(contrast.verdict, prose.verdict_sentence(contrast, report)) for contrast in report.contrasts],
        "limits": limits(report),
        "methods": methods(report),
    }


def write_report(report: Report, predictions: Predictions | None, cases: list[Case], out: Path) -> list[str]:
    """Write every format into `out`, in place of an earlier report's files. Returns the files' names."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "report"
        for name in ("figures", "tables"):
            (folder / name).mkdir(parents=True)
        tables = make_tables(report)
        content = {
            "report": report,
            "tables": tables,
            "figures": write_figures(report, predictions, folder / "figures"),
            "cases": cases,
            **sentences(report),
        }
        for name in ("report.html", "report.md", "report.tex"):
            template = "tuning.html" if name == "report.html" and isinstance(report, TuningReport) else name
            (folder / name).write_text(render(template, **content), encoding="utf-8")
        for name, table in tables.items():
            (folder / "tables" / f"{name}.tex").write_text(
                render("table.tex", table=table, report=report), encoding="utf-8"
            )
            write_csv(pd.DataFrame(table.rows, columns=table.header), folder / "tables" / f"{name}.csv")
        if report.contrasts:
            write_csv(contrast_table(report.contrasts), folder / "contrasts.csv")
        files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))
        (folder / "report.json").write_bytes(
            pydantic_core.to_json(report.model_dump() | {"files": files}, indent=1, inf_nan_mode="null")
        )
        replace_report(folder, out)
    return [*files, "report.json"]
