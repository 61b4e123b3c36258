"""Saving a plot in each format, and making its SVG a part of a page."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl

from kneesearch.report.plotting import LEGEND, VARIANT, Plot
from kneesearch.words import printable

SVG, XLINK = "{http://www.w3.org/2000/svg}", "{http://www.w3.org/1999/xlink}"
POINTS_PER_INCH = 72
PNG_DOTS_PER_INCH = 200


@dataclass(frozen=True)
class Drawing:
    title: str
    caption: str
    inline_svg: str
    """Markup for a page. It has no legend, because the reader chooses what is highlighted."""
    png: bytes
    height_to_width: float
    shows_variants: bool


def for_a_page(svg: str, legend_points: float) -> str:
    """What belongs to a variant gets `data-variant`. HTML needs no namespaces."""
    root = ElementTree.fromstring(svg)
    _, _, width, height = root.attrib["viewBox"].split()
    root.attrib = {"viewBox": f"0 0 {width} {float(height) - legend_points:.1f}"}
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag != f"{SVG}metadata" and child.get("id") != LEGEND]
    for element in root.iter():
        element.tag = element.tag.removeprefix(SVG)
        element.attrib = {name.removeprefix(XLINK): value for name, value in element.attrib.items()}
        if element.tag == "g" and (drawn := re.fullmatch(rf"{VARIANT}-(\d+)-\d+", element.attrib.pop("id", ""))):
            element.set("data-variant", drawn[1])
    return ElementTree.tostring(root, encoding="unicode")


def save_plot(plot: Plot, path: Path) -> Drawing:
    """Write it as SVG and PDF. The path has no suffix."""
    figure, svg, png = plot.figure, io.StringIO(), io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": path.name}):  # The figures of one page must not share ids.
        figure.savefig(svg, format="svg", metadata={"Date": None})
    path.with_suffix(".svg").write_text(text := printable(svg.getvalue()), encoding="utf-8")
    figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
    figure.savefig(png, format="png", dpi=PNG_DOTS_PER_INCH, pil_kwargs={"compress_level": 3})
    legend = max((each.get_window_extent().y1 / figure.dpi for each in figure.legends), default=0)
    inline, shape = for_a_page(text, legend * POINTS_PER_INCH), figure.get_figheight() / figure.get_figwidth()
    return Drawing(plot.title, plot.caption, inline, png.getvalue(), shape, bool(figure.legends))
