"""The report as a Word document."""

import io
from pathlib import Path

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Mm, Pt, RGBColor

from kneesearch.report.contents import Contents, Section
from kneesearch.report.drawing import Drawing
from kneesearch.report.table import Table
from kneesearch.report.templates import render
from kneesearch.words import printable

# In millimetres, on A4.
PAGE_WIDTH, PAGE_HEIGHT, MARGIN, TALLEST_FIGURE, CASE_WIDTH = 210, 297, 18, 215, 120
TEXT_WIDTH = PAGE_WIDTH - 2 * MARGIN
LINE_CHARACTERS = 112
"""Of a table, at its font size."""
PAGE_NUMBER = f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>'
INK = RGBColor(0x1D, 0x23, 0x2A)


def blank_document(title: str) -> Document:
    document = docx.Document()
    page = document.sections[0]
    page.page_width, page.page_height = Mm(PAGE_WIDTH), Mm(PAGE_HEIGHT)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(MARGIN)
    document.core_properties.title, document.core_properties.author = printable(title), "kneesearch"
    document.core_properties.comments = ""
    document.styles["Normal"].font.size, document.styles["Title"].font.size = Pt(10), Pt(18)
    page_number = page.footer.paragraphs[0]
    page_number.alignment = WD_ALIGN_PARAGRAPH.CENTER
    page_number.paragraph_format.element.append(parse_xml(PAGE_NUMBER))
    for name in ("Title", "Heading 1", "Heading 2", "Caption"):
        document.styles[name].font.color.rgb = INK
    caption = document.styles["Caption"]
    caption.font.bold, caption.paragraph_format.space_before, caption.paragraph_format.space_after = (
        False,
        Pt(12),
        Pt(6),
    )
    cells = document.styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
    cells.font.size, cells.paragraph_format.line_spacing = Pt(8), 1
    cells.paragraph_format.space_before = cells.paragraph_format.space_after = Pt(1.5)
    return document


def add_text(document: Document, text: str, style: str | None = None) -> None:
    document.add_paragraph(printable(text), style)


def add_caption(document: Document, heading: str, text: str, *, above: bool = False) -> None:
    paragraph = document.add_paragraph(style="Caption")
    paragraph.add_run(printable(f"{heading}. ")).bold = True
    paragraph.add_run(printable(text))
    paragraph.paragraph_format.keep_with_next = above


def add_picture(document: Document, picture: bytes, millimetres: float) -> None:
    paragraph = document.add_paragraph()
    paragraph.add_run().add_picture(io.BytesIO(picture), Mm(millimetres))
    paragraph.paragraph_format.keep_with_next = True


def add_figures(document: Document, figures: dict[str, Drawing], labels: dict[str, str]) -> None:
    for name, figure in figures.items():
        add_picture(document, figure.png, min(TEXT_WIDTH, TALLEST_FIGURE / figure.height_to_width))
        add_caption(document, f"{labels[name]}. {figure.title}", figure.caption)


def add_table(document: Document, table: Table) -> None:
    """From a template, because python-docx would take many seconds for the cells of a large study."""
    widths = [round(share * Mm(TEXT_WIDTH).twips) for share in table.widths(LINE_CHARACTERS)]
    document.element.body.sectPr.addprevious(parse_xml(printable(render("table.xml", table=table, widths=widths))))


def add_findings(document: Document, contents: Contents) -> None:
    add_text(document, contents.report.name, "Title")
    add_text(document, f"{contents.subtitle}.")
    add_text(document, contents.summary)
    add_figures(document, contents.forests, contents.labels)
    add_list(document, "Warnings", contents.warnings)
    for group in contents.verdicts:
        add_list(document, group.title, [sentence for _, sentence in group.verdicts])
    if contents.advice:
        add_text(document, contents.advice)


def add_methods(document: Document, contents: Contents) -> None:
    if contents.methods:
        add_text(document, "Methods", "Heading 1")
        for title, text in contents.methods.items():
            add_text(document, title, "Heading 2")
            add_text(document, text)
        add_text(document, "What you still need to add", "Heading 2")
        add_text(document, contents.for_the_authors)
    add_list(document, "Limitations", contents.limits)
    add_list(document, "References", contents.references, None)


def add_list(document: Document, title: str, items: list[str], style: str | None = "List Bullet") -> None:
    if items:
        add_text(document, title, "Heading 1")
    for item in items:
        add_text(document, item, style)


def add_sections(document: Document, sections: list[Section], contents: Contents) -> None:
    for section in sections:
        add_text(document, section.title, "Heading 1")
        add_figures(document, section.figures, contents.labels)
        for name, table in section.tables.items():
            caption = ("Synthetic data. " if contents.report.synthetic else "") + table.caption
            add_caption(document, f"{contents.labels[name]}. {table.title}", caption, above=True)
            add_table(document, table)


def write_word(contents: Contents, path: Path) -> None:
    """What goes into a paper comes first, and what goes into its supplement follows."""
    document = blank_document(contents.report.name)
    add_findings(document, contents)
    add_sections(document, contents.sections[:1], contents)
    add_methods(document, contents)
    add_sections(document, contents.sections[1:], contents)
    if contents.cases:
        add_text(document, "Example images", "Heading 1")
        add_text(document, contents.about_cases)
    for case in contents.cases:
        add_picture(document, case.picture, CASE_WIDTH)
        add_caption(document, "Wrong" if case.wrong else "Correct", case.caption)
    document.save(str(path))
