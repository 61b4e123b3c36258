"""Users' own code, named as 'module:name'."""

import importlib.util
import inspect
import pkgutil
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from kneesearch.errors import InputError
from kneesearch.storage.files import digest, file_digest


def plug_in(path: str) -> Callable[..., Any]:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import '{path}' ({error}). Install its module or put it on PYTHONPATH.") from error


def sources(paths: Iterable[str]) -> list[Path]:
    """The top module or package of each plug-in. An installed one is left out: it belongs to the environment."""
    found = (importlib.util.find_spec(path.partition(":")[0].partition(".")[0]) for path in paths)
    places = (Path(place) for each in found if each for place in each.submodule_search_locations or [str(each.origin)])
    return sorted({place for place in places if "site-packages" not in place.parts})


def python_files(place: Path) -> list[Path]:
    return sorted(place.rglob("*.py")) if place.is_dir() else [place]


def code_digest(path: str) -> str:
    """Changes with any Python file of a plug-in's package or, for an installed one, with its own module."""
    own = [file for place in sources([path]) for file in python_files(place)]
    return digest([file_digest(file) for file in own or [Path(inspect.getfile(plug_in(path)))]])


def copy_code(places: list[Path], folder: Path) -> list[Path]:
    """Copy modules and packages into a folder, without any data that lies among a package's Python files."""
    for place in places:
        for file in python_files(place):
            (copy := folder / file.relative_to(place.parent)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    return [folder / place.name for place in places]
