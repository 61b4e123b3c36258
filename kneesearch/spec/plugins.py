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


def keyword_defaults(path: str) -> dict[str, Any]:
    """The defaults of the keywords that a plug-in model names."""
    parameters = inspect.signature(plug_in(path)).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def top_level(path: str) -> list[Path]:
    """The file of a plug-in's top module, or the folders of its top package."""
    spec = importlib.util.find_spec(path.partition(":")[0].partition(".")[0])
    return [Path(each) for each in spec.submodule_search_locations or [str(spec.origin)]] if spec else []


def sources(paths: Iterable[str]) -> list[Path]:
    """The code that has to travel with these plug-ins. What is installed belongs to the environment, and stays."""
    return sorted({source for path in paths for source in top_level(path) if "site-packages" not in source.parts})


def python_files(module: Path) -> list[Path]:
    return sorted(module.rglob("*.py")) if module.is_dir() else [module]


def code_digest(path: str) -> str:
    """Changes with any Python file of a plug-in's module or package."""
    return digest([file_digest(file) for source in sorted(top_level(path)) for file in python_files(source)])


def copy_code(modules: list[Path], folder: Path) -> list[Path]:
    """Copy modules and packages into a folder, without any data that lies among a package's Python files."""
    for module in modules:
        for file in python_files(module):
            (copy := folder / file.relative_to(module.parent)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    return [folder / module.name for module in modules]
