"""Writing a report's folder."""

import tempfile
import warnings
from pathlib import Path

import matplotlib as mpl
import pandas as pd
import pydantic_core

from kneesearch.report.contents import contents_of
from kneesearch.report.drawing import Drawing, save_plot
from kneesearch.report.figures import make_plots
from kneesearch.report.kinds import Case, Report
from kneesearch.report.lettering import font_settings
from kneesearch.report.ownership import replace_report
from kneesearch.report.plotting import COLOURS, GREY, STYLE, Highlights, Plot
from kneesearch.report.templates import page_script, render
from kneesearch.report.verdicts import is_tested
from kneesearch.report.word import write_word
from kneesearch.stats.contrasts import contrast_table
from kneesearch.stats.predictions import Predictions
from kneesearch.stats.result_types import ContrastResult
from kneesearch.storage.tables import write_csv

P_VALUES = ["p_value", "p_adjusted", "p_equivalence", "paired_t_test_p_value", "paired_t_test_shapiro_p"]


def write_figures(
    report: Report, predictions: Predictions | None, highlights: Highlights, more: dict[str, Plot], folder: Path
) -> dict[str, Drawing]:
    with mpl.rc_context(STYLE | font_settings(report.model_dump_json())), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plots = make_plots(report, predictions, highlights) | more
        return {name: save_plot(plot, folder / name) for name, plot in plots.items()}


def contrast_frame(contrasts: list[ContrastResult]) -> pd.DataFrame:
    """Every field of every contrast. One that was not tested has no p-value."""
    table = contrast_table(contrasts)
    table.loc[[not is_tested(contrast) for contrast in contrasts], P_VALUES] = None
    return table


def write_report(
    report: Report,
    predictions: Predictions | None,
    cases: list[Case],
    out: Path,
    more_plots: dict[str, Plot] | None = None,
) -> list[str]:
    """Write every format into `out`, in place of an earlier report's files. Returns the files' names."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, highlights = Path(scratch) / "report", Highlights(report)
        for name in ("figures", "tables"):
            (folder / name).mkdir(parents=True)
        figures = write_figures(report, predictions, highlights, more_plots or {}, folder / "figures")
        contents = contents_of(report, figures, cases)
        picker = {"highlights": highlights, "palette": COLOURS, "grey": GREY, "script": page_script()}
        texts = {
            f"tables/{name}.tex": render("table.tex", name=name, table=table, report=report)
            for name, table in contents.tables.items()
        }
        texts["report.html"] = render("report.html", contents=contents, report=report, **picker)
        texts |= {name: render(name, contents=contents, report=report) for name in ("report.md", "report.tex")}
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        write_word(contents, folder / "report.docx")
        for name, table in contents.tables.items():
            write_csv(table.frame(), folder / "tables" / f"{name}.csv")
        if report.contrasts:
            write_csv(contrast_frame(report.contrasts), folder / "contrasts.csv")
        files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))
        (folder / "report.json").write_bytes(
            pydantic_core.to_json(report.model_dump() | {"files": files}, indent=1, inf_nan_mode="null")
        )
        replace_report(folder, out)
    return [*files, "report.json"]
