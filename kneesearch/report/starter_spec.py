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


def write_starter_spec(found: Audit, data: Data, path: Path) -> None:
    summary, kept = found.summary(), found.kept
    source = Path(data.path).expanduser()
    counts = summary["class_counts"].values()
    given = data.model_dump(mode="json", exclude_defaults=True, exclude={"path", "warped_copies", "classes"})
    with atomic(path) as scratch:
        text = render(
            "spec.yaml",
            schema=SCHEMA,
            path=os.path.relpath(source.resolve(), path.resolve().parent) if source.exists() else data.path,
            audit=summary,
            classes=data.classes or summary["classes"],
            given=given,
            side=int(kept.width.median()),
            split_given=bool((kept.split != "").any()),
            small=kept.group.nunique() < FEW_PATIENTS,
            unbalanced=max(counts) >= UNBALANCED * min(counts),
            quote=lambda value: json.dumps(value, ensure_ascii=False),
        )
        scratch.write_text(text, encoding="utf-8")
    write_json(path.with_name(SCHEMA), json_schema())
