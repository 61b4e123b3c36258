"""Small pieces of English grammar."""

import re
from collections.abc import Iterable


def counted(amount: float, noun: str, plural: str = "") -> str:
    """As in "1 seed" and "1,200 images"."""
    return f"{amount:,.10g} {noun if amount == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], last: str = "and") -> str:
    """As in "a, b and c". Items that hold commas themselves are divided by semicolons."""
    texts = [str(item) for item in items]
    if len(texts) < 2:
        return "".join(texts)
    if any(", " in text for text in texts):
        return f"{'; '.join(texts[:-1])}; {last} {texts[-1]}"
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentences(*parts: str) -> str:
    """Those that are not empty, as one paragraph."""
    return " ".join(part for part in parts if part)


def printable(text: str) -> str:
    """Without the control characters that XML forbids. A spreadsheet's cell can hold them."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text)
