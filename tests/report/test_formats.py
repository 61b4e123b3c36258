import csv
import re
import shutil
import subprocess
from xml.etree import ElementTree

import docx
import pandas as pd
import pytest
from helpers import ODD_NAMES, browser_page, predictions_table
from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure

from kneesearch.report.kinds import ComparisonReport, load_report
from kneesearch.report.lettering import font_settings
from kneesearch.report.templates import latex
from kneesearch.report.writing import write_report
from kneesearch.stats.comparison import declare
from kneesearch.stats.results import analyse

NAMES = [*ODD_NAMES, r"[a] $x^2$ \input{b} | *c*", "_hidden β", "</script><b>\"'", "膝 ركبة Łódź"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    skills = {"base": 1, **dict.fromkeys(NAMES, 1), NAMES[0]: 3}
    predictions, analysis = declare(predictions_table(skills, classes=("<i>0", "@1")), "macro_f1", None, 0.02, 0.05)
    report = ComparisonReport(**dict(analyse(predictions, analysis)))
    write_report(report, predictions, [], out := tmp_path_factory.mktemp("report"))
    return out


def test_names_stay_text_in_html_and_its_script_and_only_a_supported_difference_is_bold(written):
    with browser_page() as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((written / "report.html").as_uri())
        assert all(name in page.inner_text(".verdicts") for name in NAMES)
        page.click("#pick-none")
        page.click("#pick-all")
        assert page.locator(".legend span").all_text_contents() == ["base", *sorted(NAMES)]
        assert (page.locator("b, i").count(), page.locator("script").count(), errors) == (0, 1, [])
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


def test_each_number_has_a_csv_column_of_its_own(written):
    table, contrasts = pd.read_csv(written / "tables/contrasts.csv"), load_report(written / "report.json").contrasts
    assert table["95% CI low"].tolist() == pytest.approx([contrast.ci_low for contrast in contrasts])
    assert table["95% CI low"].min() < 0
    assert not any(re.search(r"\d to [-+\d]", path.read_text()) for path in written.rglob("*.csv"))


def test_names_stay_text_in_figures(written):
    for name in ("forest", "roc_and_calibration"):
        text = " ".join(" ".join(ElementTree.parse(written / "figures" / f"{name}.svg").getroot().itertext()).split())
        assert all(name.replace(" ", "") in text.replace(" ", "") for name in NAMES)


@pytest.mark.filterwarnings("error:Glyph .* missing")
def test_figures_use_the_machines_fonts_for_other_writing_systems(tmp_path):
    if "Droid Sans Fallback" not in font_manager.get_font_names():
        pytest.skip("the font Droid Sans Fallback is not installed")
    assert font_settings("Łódź β") == {}
    with rc_context(font_settings("膝关节")):
        (figure := Figure()).text(0, 0, "膝关节")
        figure.savefig(tmp_path / "figure.pdf")


def test_names_stay_text_in_word(written):
    document = docx.Document(written / "report.docx")
    assert [row.cells[0].text for row in document.tables[0].rows] == ["variant", "base", *sorted(NAMES)]
    assert len(document.tables) == len(list(written.glob("tables/*.csv")))
    assert len(document.inline_shapes) == len(list(written.glob("figures/*.svg")))


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_opens_the_word_file(written, swept, tmp_path):
    files = [
        shutil.copy(each / "report.docx", tmp_path / f"{n}.docx")
        for n, each in enumerate((written, swept[1] / "report"))
    ]
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(["soffice", profile, "--convert-to", "txt:Text (encoded):UTF8", *files], cwd=tmp_path, timeout=300)
    compared, of_a_sweep = ((tmp_path / f"{n}.txt").read_text() for n in range(2))
    assert all(name in compared for name in NAMES)
    assert all(words in of_a_sweep for words in ("Scores of all variants", "Hyperparameter search", "Flow of the data"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_keeps_within_the_page(written, swept, tmp_path):
    letters = latex(" ".join(map(chr, range(32, 0x250))))
    for number, source in enumerate((written, swept[1] / "report")):
        page = shutil.copytree(source, tmp_path / str(number)) / "report.tex"
        page.write_text(page.read_text().replace(r"\end{document}", letters + r"\end{document}"))
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", page.name], cwd=page.parent, capture_output=True, stdin=subprocess.DEVNULL
        )
        assert done.returncode == 0, done.stdout[-1500:]
        assert b"Overfull" not in done.stdout


def test_a_latex_table_has_its_label_real_minus_signs_and_aligned_numbers(written):
    table = (written / "tables" / "contrasts.tex").read_text()
    assert r"\textless{}b\textgreater{}\&\_50\%" in table and "Łódź" in table
    assert r"\label{tab:contrasts}" in table and r"\raggedleft" in table
    assert "$-$0." in table and not re.search(r"-0\.", table)


def test_a_sweeps_page_is_whole_and_asks_for_nothing(swept):
    with browser_page() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address := (swept[1] / "report" / "report.html").as_uri())
        assert page.locator("h2").all_inner_texts() == [
            "Warnings", "Verdicts", "Ablation table", "More statistics", "Classes", "Subgroups", "Learning and cost",
            "Tuning", "Data", "Example images", "Limitations", "Methods",
        ]  # fmt: skip
        assert page.locator(".plot").count() == 7
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert "Synthetic data" in page.inner_text(".warning >> nth=0")
        page.click("nav >> text=Example images")
        assert page.locator(".case img").first.bounding_box()["width"] >= 448
    assert [url for url in asked if not url.startswith("data:")] == [address]
