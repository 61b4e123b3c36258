"""Reading labels and splits from the names of folders."""

import os
import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from kneesearch.data.images import looks_like_image
from kneesearch.data.sources import check_count
from kneesearch.errors import InputError, some
from kneesearch.stats.severity import by_severity, label_key
from kneesearch.storage.ownership import is_sweeps
from kneesearch.storage.tables import header_key

JUNK = frozenset({"__macosx", "thumbs.db", "desktop.ini", "dicomdir", "@eadir", "$recycle.bin"})
MOST_GRADES = 10


def split_name(text: str) -> str:
    """`train`, `val` or `test` for any usual spelling of them, and otherwise nothing."""
    match = re.fullmatch(r"(train|val|test)(ing|id|idate|idation)?(set|data|dataset|images)?", header_key(text))
    return match[1] if match else ""


def split_in(image: str) -> str:
    """The split that an image's folders name."""
    return next(filter(None, map(split_name, reversed(image.split("/")[:-1]))), "")


def is_auto_test(image: str) -> bool:
    """The Kaggle copy of the KL set holds other crops of its test knees in such a folder."""
    return bool(re.search(r"(^|/)auto[ _-]?test/", image, re.IGNORECASE))


def walk(root: Path) -> tuple[list[str], list[str]]:
    """The sorted relative paths of the images under `root`, and of the other files."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    def wanted(name: str) -> bool:
        return not name.startswith((".", "~$")) and name.lower() not in JUNK

    paths: list[str] = []
    visited = set()
    for parent, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        real = Path(parent).resolve()
        if real in visited:  # A link has led back to it.
            folders.clear()
            continue
        if "pseudonym.key" in files:  # A sweep folder holds pictures and tables of its own.
            folders[:], files[:] = ([name for name in names if not is_sweeps(name)] for names in (folders, files))
        visited.add(real)
        folders[:] = sorted(filter(wanted, folders))
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(root).parts)
        paths += [prefix + name for name in files if wanted(name)]
        check_count(len(paths), root)
    images = {name for name in paths if looks_like_image(root / name)}
    return sorted(images), sorted(set(paths) - images)


def class_level(paths: Collection[tuple[str, ...]], known: Collection[str], root: Path) -> int | None:
    """The depth at which these folder paths name the classes."""
    levels = [{label_key(path[i]) for path in paths if i < len(path)} for i in range(max(map(len, paths), default=0))]
    varied = [depth for depth, names in enumerate(levels) if len(names) > 1]
    if named := [depth for depth in varied if levels[depth] & set(known)]:
        return max(named, key=lambda depth: len(levels[depth] & set(known)))
    # Folders for sites or readers repeat the same subfolders; folders for patients do not.
    repeated = [d for d in varied if len({path[: d + 1] for path in paths if d < len(path)}) > len(levels[d])]
    candidates = sorted({*varied[:1], *(d for d in repeated if len(levels[d]) <= MOST_GRADES)})
    graded = [depth for depth in candidates if by_severity(levels[depth])]
    # Numbered folders, such as site1 and site2, look ordered too. Names of grades outrank them.
    plain = [depth for depth in graded if all(re.match(r"\d+\D*$|\D+$|kl|grade", n) for n in levels[depth])]
    candidates = plain or graded or candidates
    if len(candidates) > 1:
        first, second = (some(sorted(levels[depth]), 3) for depth in candidates[:2])
        raise InputError(f"{root}: the classes could be {first} or {second}. List them in data.classes.")
    return candidates[0] if candidates else None


def from_folders(root: Path, images: list[str], known: Collection[str]) -> pd.DataFrame:
    """`image`, `label` and `split` for each image. The label is empty outside the class folders.

    Args:
        known: the keys of the labels that the spec lists.
    """
    folders = {image.rpartition("/")[0] for image in images}
    parts = {folder: tuple(part for part in folder.split("/") if part) for folder in folders}
    # What lies above a split folder is a wrapper, unless nothing lies below it, as in Normal/train/.
    below = {}
    for folder, path in parts.items():
        at = max((i for i, part in enumerate(path) if split_name(part)), default=-1)
        below[folder] = path[at + 1 :]
    depth = class_level(set(below.values()), known, root)
    if depth is None:
        below = {folder: tuple(part for part in path if not split_name(part)) for folder, path in parts.items()}
        depth = class_level(set(below.values()), known, root)
    label = {f: path[depth] if depth is not None and depth < len(path) else "" for f, path in below.items()}
    split = {folder: split_in(f"{folder}/") for folder in folders}
    table = pd.DataFrame({"image": images}, dtype=object)
    folder_of = [image.rpartition("/")[0] for image in images]
    return table.assign(label=[label[f] for f in folder_of], split=[split[f] for f in folder_of])
