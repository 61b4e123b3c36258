"""Filling the templates in `dashboards/`. Each format escapes every value, so users' text stays text."""

import base64
import hashlib
import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from kneesearch.report.numbers import MINUS
from kneesearch.storage.files import shipped

BREAK = "\N{ZERO WIDTH SPACE}"
LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After the \\ that ends a row, these two would be read as its options.
    "*": "{*}",
    "`": r"\textasciigrave{}",
    MINUS: "$-$",
    BREAK: r"\allowbreak{}",
}
NEEDS_ESCAPE = re.compile(
    f"[{re.escape(''.join(LATEX))}]"
    "|[^ -~\u00a1-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e\u0218-\u021b]"
)
"""Also all but the Latin letters that pdfLaTeX knows with the T1 font encoding."""


def code_point(letter: str) -> str:
    return f"(U+{ord(letter):04X}){LATEX[BREAK]}"


def latex(value: object) -> str:
    """pdfLaTeX stops at letters that it does not know, so those are written as their code points."""
    text = NEEDS_ESCAPE.sub(lambda char: LATEX.get(char[0]) or code_point(char[0]), " ".join(str(value).split()))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", text)  # Two of these would become a dash or a quotation mark.


def breakable(text: str, longest: int = 24) -> str:
    """With places for a line break inside any longer word, which would run out of its column or page in LaTeX."""
    return re.sub(rf"\S{{{longest + 1},}}", lambda word: BREAK.join(re.findall("..?.?.?", word[0])), text)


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
        autoescape=kind in ("html", "xml"),
        finalize=ESCAPES.get(kind),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters |= {"data_url": data_url, "breakable": breakable}
    return made


def render(name: str, /, **values: Any) -> str:
    return environment(name.rpartition(".")[2]).get_template(f"{name}.j2").render(values)


@dataclass(frozen=True)
class Script:
    source: str
    digest: str
    """The page's security policy allows only the script with this digest."""


def page_script() -> Script:
    """It is the same for every report, and holds no user's text."""
    source = (shipped("dashboards") / "report.js").read_text(encoding="utf-8")
    return Script(source, base64.b64encode(hashlib.sha256(source.encode()).digest()).decode())
