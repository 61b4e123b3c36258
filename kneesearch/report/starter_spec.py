"""`init`: a commented spec that suits the data."""

import json
import os
from pathlib import Path

from kneesearch.data.audit import Audit
from kneesearch.errors import InputError
from kneesearch.report.templates import render
from kneesearch.spec.data import Data
from kneesearch.spec.json_schema import json_schema
from kneesearch.storage.files import atomic, write_json

SCHEMA = "kneesearch.schema.json"
FEW_PATIENTS = 250
"""Below this, a fifth of them is too small a test set."""
UNBALANCED = 4


def check_free(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists. Remove it, or name another file with --out.")


def seen_from(spec: Path, name: str) -> str:
    """A file's path from the spec's folder. What is no file here, such as an S3 prefix, stays as it is."""
    file = Path(name).expanduser()
    return os.path.relpath(file.resolve(), spec.resolve().parent) if file.exists() else name


def write_starter_spec(found: Audit, data: Data, path: Path) -> None:
    summary, kept = found.summary(), found.kept
    counts = {name: int((kept.label == name).sum()) for name in summary["classes"]}
    given = data.model_dump(mode="json", exclude_defaults=True, exclude={"path", "classes"})
    given |= {key: seen_from(path, given[key]) for key in ("split", "corrections") if isinstance(given.get(key), str)}
    if kept.empty:
        raise InputError(f"{data.path}: every image is left out; `kneesearch audit` says why")
    with atomic(path) as scratch:
        text = render(
            "spec.yaml",
            schema=SCHEMA,
            path=seen_from(path, data.path),
            counts=counts,
            audit=summary,
            classes=data.classes or summary["classes"],
            given=given,
            side=int(kept.width.median()),
            split_given=bool((kept.split != "").any()),
            small=kept.group.nunique() < FEW_PATIENTS,
            unbalanced=max(counts.values()) >= UNBALANCED * min(counts.values()),
            quote=lambda value: json.dumps(value, ensure_ascii=False),
        )
        scratch.write_text(text, encoding="utf-8")
    write_json(path.with_name(SCHEMA), json_schema())
