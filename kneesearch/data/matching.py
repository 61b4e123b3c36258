"""Finding the image files that a sheet's rows mean: by a file's name, or by a patient's id within the names."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from kneesearch.data.folders import MOST_GRADES
from kneesearch.data.images import SUFFIXES
from kneesearch.data.sides import side_in
from kneesearch.stats.severity import label_key

LONG_ID = 4
"""An id of this many characters is not met by chance, so it may stand anywhere in a path."""


def path_key(text: str) -> tuple[str, ...]:
    """A path's folders and stem, however it was typed. A spreadsheet may have turned 007 into 7."""
    path = PurePosixPath(text.replace("\\", "/").casefold())
    return (*map(label_key, path.parent.parts), label_key(path.stem if path.suffix in SUFFIXES else path.name))


class ImageFinder:
    """Finds the file that a cell means: by its path from the sheet's `folder`, the end of its path, or its stem."""

    def __init__(self, root: Path, folder: Path, images: list[str], cells: list[str]):
        self.root, self.folder, self.images = root, folder, set(images)
        self.prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        self.by_stem = defaultdict(list)
        for image in images:
            self.by_stem[path_key(image)[-1]].append(image)
        self.mentions = Counter(path_key(cell)[-1] for cell in set(cells))

    def __call__(self, cell: str, label: str) -> list[str]:
        typed = cell.replace("\\", "/")
        if self.prefix + typed in self.images:
            return [self.prefix + typed]
        if os.path.isfile(self.folder / typed):  # noqa: PTH113 (unlike Path.is_file, it takes any text)
            return [Path(os.path.relpath(self.folder / typed, self.root)).as_posix()]
        key = path_key(cell)
        named = self.by_stem[key[-1]]
        named = [image for image in named if image.startswith(self.prefix)] or named
        matching = [i for i in named if all(a == b for a, b in zip(path_key(i)[::-1], key[::-1], strict=False))]
        if not matching and len(named) == self.mentions[key[-1]] == 1:
            matching = named
        name = PurePosixPath(typed).name.casefold()
        spelled = [i for i in matching if name in (Path(i).name.casefold(), Path(i).stem.casefold())] or matching
        return [i for i in spelled if label_key(label) in map(label_key, Path(i).parent.parts)] or spelled


def tokens(text: str) -> tuple[str, ...]:
    """Its words and numbers, so that `P-012` and `p12` are the same."""
    pieces = re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", text).casefold())
    return tuple(token.lstrip("0") or "0" for token in pieces)


def files_of_patients(ids: Iterable[str], images: list[str]) -> dict[str, list[tuple[str, str]]]:
    """For each id, the images that have it in their name or a folder's, each with the side that the rest names.

    The id 2 also matches a class folder and a second visit, so ids count at the place where most of them are found.
    """
    spellings = defaultdict(list)
    for id_ in set(ids):
        spellings[tokens(label_key(id_))].append(id_)
    lengths = sorted({len(key) for key in spellings} - {0})
    hits: dict[str, dict[tuple[int, int], tuple[tuple[str, ...], str]]] = defaultdict(dict)
    found_at = defaultdict(set)
    for image in images:
        parts = [tokens(part) for part in reversed(image.removesuffix(image_suffix(image)).split("/"))]
        for depth, part in enumerate(parts):
            for start, length in ((start, n) for n in lengths for start in range(len(part) - n + 1)):
                if (key := part[start : start + length]) in spellings:
                    rest = [*parts[:depth], part[:start] + part[start + length :], *parts[depth + 1 :]]
                    place = depth, sum(token.isdigit() for token in part[:start])
                    hits[image][place] = key, next(filter(None, (side_in(" ".join(each)) for each in rest)), "")
                    found_at[place].add(key)
    usual = max(found_at, key=lambda place: len(found_at[place]), default=(0, 0))
    by_chance = len(found_at[usual]) <= min(MOST_GRADES, len(spellings) / 2)
    files = defaultdict(list)
    for image, by_position in hits.items():
        long = [hit for hit in by_position.values() if len(spellings[hit[0]][0]) >= LONG_ID]
        at_usual = by_position.get(usual)
        if hit := at_usual if at_usual and (at_usual in long or not by_chance) else next(iter(long), None):
            for id_ in spellings[hit[0]]:
                files[id_].append((image, hit[1]))
    return files


def image_suffix(image: str) -> str:
    suffix = PurePosixPath(image).suffix
    return suffix if suffix.lower() in SUFFIXES else ""
