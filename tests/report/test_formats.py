import csv
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from helpers import ODD_NAMES, browser_page, predictions_table

from kneesearch.report.kinds import ComparisonReport
from kneesearch.report.writing import write_report
from kneesearch.stats.comparison import declare
from kneesearch.stats.results import analyse

NAMES = [*ODD_NAMES, r"[a] $x^2$ \input{b} | *c*", "_hidden β"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    table = predictions_table({"base": 1, **dict(zip(NAMES, (3, 1, 1, 1), strict=True))}, classes=("<i>0", "@1"))
    predictions, analysis = declare(table, "macro_f1", None, 0.02, 0.05)
    report = ComparisonReport(**dict(analyse(predictions, analysis)))
    write_report(report, predictions, [], out := tmp_path_factory.mktemp("report"))
    return out


def test_names_stay_text_in_html_and_only_a_supported_difference_is_bold(written):
    with browser_page() as page:
        page.goto((written / "report.html").as_uri())
        assert all(name in page.inner_text(".verdicts") for name in NAMES)
        assert page.locator("b, i").count() == 0
        bold = page.locator("tr:has(strong)").all_inner_texts()
    assert len(bold) == 1
    assert bold[0].startswith(ODD_NAMES[0]) and bold[0].endswith("helps")


def test_names_stay_text_in_markdown(written):
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").parse((written / "report.md").read_text())
    cells = {token.children[0].content for token in tokens if len(token.children or []) == 1}
    assert set(NAMES) <= cells


def test_no_csv_cell_is_a_formula(written):
    cells = {cell for path in written.rglob("*.csv") for row in csv.reader(path.open()) for cell in row}
    assert {"'=1+1", "'@1"} <= cells
    assert all(float(cell) is not None for cell in cells if cell.startswith(tuple("=+-@")))


def test_names_stay_text_in_figures(written):
    for name in ("forest", "roc_and_calibration"):
        texts = {text.strip() for text in ElementTree.parse(written / "figures" / f"{name}.svg").getroot().itertext()}
        assert set(NAMES) <= texts


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(written, swept, tmp_path):
    for number, source in enumerate((written, swept[1] / "report")):
        folder = shutil.copytree(source, tmp_path / str(number))
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "report.tex"],
            cwd=folder,
            capture_output=True,
            stdin=subprocess.DEVNULL,
        )
        assert done.returncode == 0, done.stdout[-1500:]
    assert r"\textless{}b\textgreater{}\&\_50\%" in (written / "tables" / "ablation.tex").read_text()


def test_a_sweeps_page_is_whole_and_asks_for_nothing(swept):
    with browser_page() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address := (swept[1] / "report" / "report.html").as_uri())
        assert page.locator("h2").all_inner_texts() == [
            "Verdicts", "Ablation table", "Classes", "Subgroups", "Learning and cost", "Tuning",
            "Grad-CAM and the worst errors", "Data", "Limits", "Methods",
        ]  # fmt: skip
        assert page.locator(".plot").count() == 5
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert "Synthetic data" in page.inner_text(".warning >> nth=0")
    assert [url for url in asked if not url.startswith("data:")] == [address]
