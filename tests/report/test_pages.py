"""Made-up studies of many sizes, in a browser on a laptop's screen and printed on A4."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from helpers import browser_page
from made_up_sweeps import build_report, long_names, made_up_sweep

SCREEN = {"width": 1366, "height": 680}
A4_TEXT = {"width": 703, "height": 1017}
"""In CSS pixels, inside the margins."""
STUDIES = {
    "3 variants": (long_names(3), {}, 1),
    "16 variants": (long_names(16), {}, 1),
    "64 variants": (long_names(64), {"tune": None}, 1),
    "folds": ({}, {"data.folds": 3, "ablation.training_shares": [0.5]}, 1),
    "unfinished": ({}, {}, 0.5),
}
CUT_OFF = """() => {
  const sticksOut = (inner, outer) => {
    const [a, b] = [inner, outer].map((each) => each.getBoundingClientRect());
    return a.width && (a.left < b.left - 1 || a.right > b.right + 1 || a.top < b.top - 1 || a.bottom > b.bottom + 1);
  };
  const all = (selector) => [...document.querySelectorAll(selector)];
  return [
    ...all("html, main, main figure, td, th").filter((each) => each.scrollWidth > each.clientWidth + 1),
    ...all("svg text").filter((text) => sticksOut(text, text.closest("svg"))),
  ].map((each) => each.tagName + ": " + each.textContent.slice(0, 80));
}"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    done = {}

    def build(name):
        if name not in done:
            changes, overrides, finished = STUDIES[name]
            logged = made_up_sweep(changes | {"seeds": [1, 2, 3]}, overrides, images=60, finished=finished)
            done[name] = build_report(logged, folder := tmp_path_factory.mktemp("report")), folder
        return done[name]

    return build


@pytest.fixture(scope="module")
def page():
    with browser_page() as page:
        yield page


def show(page, folder):
    page.emulate_media(media="screen")
    page.set_viewport_size(SCREEN)
    page.goto((folder / "report.html").as_uri())


@pytest.mark.parametrize("study", STUDIES)
def test_the_answer_comes_first_and_nothing_is_cut_off_or_left_out(built, page, study):
    report, folder = built(study)
    show(page, folder)
    answer, forest = (page.locator(selector).bounding_box() for selector in (".summary", "#forest"))
    assert answer["y"] < forest["y"] < SCREEN["height"] / 2
    assert (folder / "report.html").stat().st_size < 10e6
    names = [variant.name for variant in report.described]
    assert page.locator("#variants label").all_text_contents() == names
    assert page.locator("#table-ablation td:first-child").all_text_contents() == names
    assert page.locator(".confusion figcaption").all_text_contents() == [variant.name for variant in report.variants]
    curves = page.eval_on_selector_all("#learning_curves [data-variant]", "all => all.map(g => g.dataset.variant)")
    assert len(set(curves)) == len(report.variants)
    verdicts = page.locator("[id^=forest] text").filter(has_text=re.compile(r"^(not tested|n/a|.*\(.* to .*\))$"))
    assert verdicts.count() >= len(report.contrasts) == page.locator(".verdicts li").count()
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate(CUT_OFF) == []
    page.emulate_media(media="print")
    page.set_viewport_size(A4_TEXT)
    assert page.evaluate(CUT_OFF) == []


def test_the_contents_list_opens_folded_sections(built, page):
    show(page, built("16 variants")[1])
    assert not page.is_visible("#learning_curves")
    page.click("nav >> text=Learning and cost")
    assert 0 <= page.locator("#learning_curves").bounding_box()["y"] < SCREEN["height"]
    assert page.locator("nav a").all_inner_texts() == ["Summary", *page.locator("h2").all_inner_texts()]


def test_the_reader_picks_variants(built, page):
    report, folder = built("16 variants")
    show(page, folder)
    page.click("nav >> text=Learning and cost")

    def colour(index):
        line = page.locator(f"#learning_curves [data-variant='{index}'] > path").first
        return line.evaluate("line => getComputedStyle(line).stroke")

    page.click("#pick-none")
    grey, name = colour(7), report.variants[7].name
    page.fill("#find", "VARIANT_07")
    page.check("#variants label:visible input")
    assert colour(7) != grey == colour(8)
    assert page.locator("#learning_curves .legend span").all_inner_texts() == [name, "15 other variants"]
    page.check("#only-picked")
    assert page.locator("#table-ablation td:first-child:visible").all_inner_texts() == [name]
    page.emulate_media(media="print")
    assert page.locator("#table-ablation td:first-child:visible").count() == 16


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
def test_it_prints_whole_with_repeated_headers(built, page, tmp_path):
    _, folder = built("16 variants")
    show(page, folder)
    page.emulate_media(media="print")
    page.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True)
    for _, row in pd.read_csv(folder / "tables/ablation.csv").iterrows():
        assert re.search(rf"{row['quadratic kappa']:.3f} \(.*\) +{row.accuracy:.3f} .* {row['macro AUC']:.3f}", text)
    of_all_metrics = [sheet for sheet in text.split("\f") if re.search(r"\d +0\.\d{3} +0\.\d{3} to \d\.\d{3}\n", sheet)]
    assert len(of_all_metrics) > 3
    assert all(re.search(r"metric +variant +mean", sheet) for sheet in of_all_metrics)
    assert all(title in text for title in ("Flow of the data", "Example images", "What you still need to add"))
    assert not page.is_visible("nav") and page.locator("details:not([open])").count()
