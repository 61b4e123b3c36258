"""Filling the templates in `dashboards/`. Each format escapes every value, so users' text stays text."""

import base64
import html
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import jinja2

from kneesearch.storage.files import shipped

LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After the \\ that ends a row, these two would be read as its options.
    "*": "{*}",
}


def latex(value: object) -> str:
    """pdfLaTeX stops at most characters beyond Latin-1, so those are written as their code points."""
    text = " ".join(str(value).split())
    return "".join(LATEX.get(char, char if ord(char) < 256 else f"(U+{ord(char):04X})") for char in text)


def markdown(value: object) -> str:
    text = re.sub(r"([\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(str(value).split()))
    return html.escape(text, quote=False)


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


ESCAPES: dict[str, Callable[[object], str]] = {"md": markdown, "tex": latex}


@cache
def environment(kind: str) -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("dashboards")),
        autoescape=kind == "html",
        finalize=ESCAPES.get(kind),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters["data_url"] = data_url
    return made


def render(name: str, **values: Any) -> str:
    return environment(name.rpartition(".")[2]).get_template(f"{name}.j2").render(values)
