"""Users' names in figures, in any writing system: fonts that have their letters, and lines that fit."""

import re
from contextlib import suppress
from typing import Any
from unicodedata import east_asian_width

from matplotlib import font_manager

FONT = "DejaVu Sans"
PLACEHOLDER_FONT = "Last Resort"
"""It claims every character, but draws boxes."""


def lacking_in(font_file: str, characters: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError):  # A font may be broken, or hold only bitmaps.
        font = font_manager.get_font(font_file)
        return {character for character in characters if not font.get_char_index(ord(character))}
    return characters


def font_settings(text: str) -> dict[str, Any]:
    """Matplotlib's settings that add this machine's fonts for any letters that its own font lacks."""
    lacking = lacking_in(font_manager.findfont(FONT), set(filter(str.isprintable, set(text))))
    families: list[str] = []
    upright = (font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400)
    for font in sorted(upright, key=lambda font: ("Sans" not in font.name, font.name)):
        if lacking and PLACEHOLDER_FONT not in font.name and (rest := lacking_in(font.fname, lacking)) != lacking:
            lacking, families = rest, [*families, font.name]
    # Type 3 can embed fonts of any format.
    return {"font.family": [FONT, *families, "sans-serif"], "pdf.fonttype": 3} if families else {}


def width_of(text: str) -> float:
    """In ordinary letters."""
    return sum(2 if east_asian_width(each) in "WF" else 1.25 if each.isupper() else 1 for each in text)


def wrapped(label: str, width: int = 30) -> str:
    """Lines break after a space, underscore or plus sign, and inside a word only if it is longer than a line."""
    lines = [""]
    for word in re.split(r"(?<=[ _+/])", " ".join(label.split())):
        for piece in [word] if width_of(word.rstrip()) <= width else word:
            if lines[-1] and width_of((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines)
