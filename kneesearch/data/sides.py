"""Which knee a cell of a sheet or a word of a file's name means."""

import re
import unicodedata

import pandas as pd

WORDS = {
    "left": r"l|lt|lk|left|links|li|gauche|izq|izquierd[ao]|esquerd[ao]|sinistr[ao]|sin|sx|左",
    "right": r"r|rt|rk|right|rechts|re|droite?|der|derech[ao]|direit[ao]|destr[ao]|dex|dx|右",
}
PATTERNS = {side: re.compile(rf"(knee)?({words})(knee|膝)?") for side, words in WORDS.items()}
OAI_CODES = {"1": "right", "2": "left"}


def side_of_word(word: str) -> str:
    """`left`, `right` or nothing, for a word in lower case."""
    return next((side for side, pattern in PATTERNS.items() if pattern.fullmatch(word)), "")


def side_in(text: str) -> str:
    """The one side that a text names, as in `1: Right` or `P12_L`. Nothing if it names none or both."""
    sides = set(map(side_of_word, re.findall(r"[^\W\d_]+", unicodedata.normalize("NFKC", text).casefold()))) - {""}
    return sides.pop() if len(sides) == 1 else ""


def without_sides(ids: pd.Series) -> pd.Series:
    """The patients of a column that numbers knees, as `012L` and `012R` do. Any other column stays as it is."""
    ending = r"(?i)(?<=\d)[ _-]?(?:l|r|left|right)$"
    return ids.str.replace(ending, "", regex=True) if ids.str.contains(ending).mean() > 0.9 else ids
