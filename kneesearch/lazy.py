"""Exports that are imported on first use, so that `--help` and a refused spec come at once."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from kneesearch.environment import environment


def exports(modules: dict[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, from the module that holds each name or is itself that name."""

    def get(name: str) -> Any:
        if name not in modules:
            raise AttributeError(name)
        with environment():  # OpenCV and others set variables as they are imported.
            module = import_module(modules[name])
        return module if modules[name].endswith(f".{name}") else getattr(module, name)

    return get
