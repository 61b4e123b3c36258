"""Finding a spec, applying overrides and validating it."""

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kneesearch.errors import InputError, suggest
from kneesearch.spec.data import FILE_KEYS, Data
from kneesearch.spec.designs import design_of
from kneesearch.spec.reading import MAX_BYTES, parse
from kneesearch.spec.schema import Spec
from kneesearch.spec.settings import set_dotted
from kneesearch.spec.validation import input_errors
from kneesearch.storage.files import shipped

SpecSource = str | os.PathLike[str] | Mapping[str, Any] | Spec


def built_in_specs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("search_spaces").glob("*.yaml"))}


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """The KEY=VALUE texts of `--set`. Values are YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        with input_errors(f"--set {assignment}"):
            if not equals:
                raise ValueError("write KEY=VALUE, as in train.epochs=10")
            overrides[key.strip()] = parse(value)
    return overrides


def override(values: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. The keys of `tune.space` hold a dot themselves."""
    if key.startswith("tune.space."):
        section, _, rest = key.removeprefix("tune.space.").partition(".")
        setting, _, kind = rest.partition(".")
        space = dict((values.get("tune") or {}).get("space") or {})
        name = f"{section}.{setting}".rstrip(".")
        space[name] = {**space.get(name, {}), kind: value} if kind else value
        key, value = "tune.space", {name: item for name, item in space.items() if item is not None}
    set_dotted(values, key, value)


def read_spec_file(path: Path) -> dict[str, Any]:
    """Its values, with the files that it names taken as relative to it."""
    with path.open("rb") as file:
        values = parse(file.read(MAX_BYTES + 1))
    if not isinstance(values, dict):
        raise ValueError("a spec holds keys and values, such as 'model: {family: se_transformer}'")
    for section, key in (*(("data", key) for key in FILE_KEYS), ("model", "weights")):
        named = values[section].get(key) if isinstance(values.get(section), dict) else None
        if isinstance(named, str) and (path.parent / named).exists():
            values[section][key] = str((path.parent / named).resolve())
    return {"name": path.stem} | values


def load_data(path: str, overrides: Mapping[str, Any]) -> Data:
    """A `data` section alone, for the commands that take no spec."""
    if other := [key for key in overrides if key.partition(".")[0] != "data"]:
        raise InputError(f"--set {other[0]}: this command takes only keys of data, such as data.classes")
    return load_spec({"model": {"family": "cnn"}}, path, overrides).data


def load_spec(
    source: SpecSource, data: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None
) -> Spec:
    """A valid spec from a file, a built-in name, a dict or another spec.

    Raises:
        InputError: with the file, the field and the fix.
    """
    where = "spec" if isinstance(source, Spec | Mapping) else os.fspath(source)
    with input_errors(where):
        if isinstance(source, Spec):
            values = source.model_dump(mode="json")
        elif isinstance(source, Mapping):
            values = copy.deepcopy(dict(source))
        elif Path(where).is_file():
            values = read_spec_file(Path(where))
        elif where in (known := built_in_specs()):
            values = read_spec_file(known[where])
        else:
            raise InputError(f"no such file or built-in spec. {suggest(where, known)}")
        for key, value in (overrides or {}).items():
            override(values, key, value)
        if data is not None:
            set_dotted(values, "data.path", os.fspath(data))
        if isinstance(values.get("data") or {}, dict) and "path" not in (values.get("data") or {}):
            raise ValueError("data.path is required. Set it, or pass --data with your folder of images.")
        spec = Spec.model_validate(values)
        design_of(spec)
    return spec
