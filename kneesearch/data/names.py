"""Taking an image's path apart into the words that may identify its patient."""

import re
import unicodedata
from dataclasses import dataclass

from kneesearch.data.matching import image_suffix
from kneesearch.data.sides import side_of_word
from kneesearch.stats.severity import SCALES, label_key

ROBOFLOW = re.compile(r"(_(jpe?g|png|bmp|tiff?))?\.rf\.\w+(\.\w+)?$", re.IGNORECASE)
DATE = re.compile(
    r"(?<!\d)((19|20)\d\d([-_.]?)(0[1-9]|1[0-2])\3(0[1-9]|[12]\d|3[01])|\d\d[-.]\d\d[-.](19|20)\d\d)"
    r"([-_ t]+(at )?\d\d([-_.]?\d\d){2})?(?!\d)"
)
VIEW = re.compile(r"ap|pa|lat|lateral|frontal|skyline|sunrise|pre|post|baseline|followup|(v|visit|view)\d+")
NOT_A_PERSON = re.compile(
    r"(site|batch|part|set|grade|kl|g|class|fold|series|scanner|hospital|clinic|cent(er|re)|reader|year|month)\d+"
)
GENERIC = re.compile(r"(img|im|image|images|dsc|scan|xray|file|photo|pic|knee|copy)\d*")
GRADE_WORDS = frozenset(word for scale in SCALES for word in scale)


def source_name(image: str) -> str:
    """The path without the hash that Roboflow gives each copy of a source, and without its suffixes.

    A converted file often has two, as in `10.jpg.png`.
    """
    image = ROBOFLOW.sub("", image)
    while suffix := image_suffix(image):
        image = image.removesuffix(suffix)
    return image


def words_of(text: str) -> list[str]:
    """`P012left` is two words, while `site 3` and a hash are one."""
    text = re.sub(r"(?<![a-z])(site|batch|part|grade|kl|class|fold|visit|view)[ _-](?=\d)", r"\1", text)
    words: list[str] = []
    for word in re.findall(r"[^\W_]+", text):
        ending = None if re.fullmatch(r"[0-9a-f]{8,}", word) else re.fullmatch(r"(\D*\d+)(\D+\d?)", word)
        if parts := ending or re.fullmatch(r"(l|r|left|right)(\d+)", word):
            words += parts.groups()
        else:
            words.append(word)
    return words


@dataclass(frozen=True)
class Name:
    text: str
    """The `source_name`, in one Unicode form."""
    folders: list[str]
    """Those that could be a patient's."""
    words: list[str]
    """Of the file's name, without dates, grades, sides and views."""
    marks: tuple[str, ...]
    """The sides and views in the file's name and its folders."""
    stem: str

    @classmethod
    def of(cls, image: str, label: str, has_dates: bool) -> "Name":
        text = unicodedata.normalize("NFKC", source_name(image))
        *folders, stem = text.casefold().split("/")

        def is_mark(word: str) -> bool:
            return bool(side_of_word(word) or VIEW.fullmatch(word))

        def telling(part: str) -> list[str]:
            words = words_of(DATE.sub(" ", part) if has_dates else part)
            return [w for w in words if not (is_mark(w) or w in GRADE_WORDS or re.fullmatch(r"(kl|grade|g)\d", w))]

        words = telling(stem)
        if len(words) > 1 and words[0] == label_key(label) and any(char.isdigit() for char in "".join(words[1:])):
            words = words[1:]
        marks = tuple(word for part in (*folders, stem) for word in words_of(part) if is_mark(word))
        own = ["_".join(telling(folder)) for folder in folders]
        return cls(text, ["" if NOT_A_PERSON.fullmatch(folder) else folder for folder in own], words, marks, stem)
