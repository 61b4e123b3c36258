"""Class names: which spellings mean the same, and their order of severity."""

import re
import unicodedata
from collections.abc import Iterable

SCALES = (
    {
        "healthy": 0,
        "normal": 0,
        "none": 0,
        "doubtful": 1,
        "minimal": 2,
        "mild": 2,
        "moderate": 3,
        "severe": 4,
    },
    {"none": 0, "normal": 0, "healthy": 0, "minimal": 1, "mild": 2, "moderate": 3, "severe": 4},
    {"normal": 0, "healthy": 0, "osteopenia": 1, "osteoporosis": 2},
    {"normal": 0, "healthy": 0, "osteoarthritis": 1, "oa": 1, "abnormal": 1},
    {"negative": 0, "no": 0, "false": 0, "positive": 1, "yes": 1, "true": 1},
)


def tidy(label: str) -> str:
    """A label in one Unicode form, without stray spaces or a full stop, and 2 for a spreadsheet's 2.0 or 2e+00."""
    text = " ".join(unicodedata.normalize("NFKC", label).split()).removesuffix(".")
    if re.fullmatch(r"(?i)\d([.,]\d*)?e\+?0+[01]?", text):
        text = f"{float(text.replace(',', '.')):g}"
    return re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", text)


def label_key(label: str) -> str:
    return tidy(label).casefold()


def by_severity(names: Iterable[str]) -> list[str] | None:
    """The names from least to most severe, or None if their order is not evident."""
    names = list(names)
    keys = [label_key(name) for name in names]
    numbers = [re.findall(r"\d+", key) for key in keys]
    candidates = [[int(digits[0]) if len(digits) == 1 else None for digits in numbers]]
    candidates += [[scale.get(key) for key in keys] for scale in SCALES]
    for ranks in candidates:
        if None not in ranks and len(set(ranks)) == len(names):
            return [name for _, name in sorted(zip(ranks, names, strict=True))]
    return None


def kl_grades(names: list[str]) -> list[int | None]:
    """The number in each name. Words stand for numbers only where they are those of the Kellgren-Lawrence scale."""
    keys = [label_key(name) for name in names]
    is_kl = "doubtful" in keys and all(key in SCALES[0] for key in keys)
    numbers = [re.findall(r"\d+", key) for key in keys]
    if is_kl:
        return [SCALES[0][key] for key in keys]
    return [int(digits[0]) if len(digits) == 1 else None for digits in numbers]


def match_scale(labels: list[str], classes: list[str]) -> dict[str, str]:
    """The class that each label means, as `2Mild` means `2` or `Mild`. Empty unless each has one of its own."""

    def word(name: str) -> str:
        text = re.sub(r"[\W\d_]|^(kl|grade|class|g(?=\d))+|grade", "", label_key(name))
        return {"healthy": "normal", "none": "normal"}.get(text, text)

    def agree(label: str, grade: int | None, name: str, class_grade: int | None) -> bool:
        one, other = word(label), word(name)
        if grade is None or class_grade is None:
            return bool(one) and one == other
        return grade == class_grade and (not one or not other or one == other or {one, other} == {"mild", "minimal"})

    graded = list(zip(classes, kl_grades(classes), strict=True))
    pairs = {
        label: [name for name, class_grade in graded if agree(label, grade, name, class_grade)]
        for label, grade in zip(labels, kl_grades(labels), strict=True)
    }
    matched = {label: names[0] for label, names in pairs.items() if len(names) == 1}
    return matched if len(set(matched.values())) == len(labels) else {}
