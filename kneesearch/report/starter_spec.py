"""`init`: a commented spec that suits the data."""

import json
import os
from pathlib import Path
from statistics import median

import pandas as pd

from kneesearch.data.audit import Audit
from kneesearch.errors import InputError
from kneesearch.report.templates import render
from kneesearch.spec.data import FILE_KEYS, Data
from kneesearch.spec.json_schema import json_schema
from kneesearch.spec.settings import Preprocess
from kneesearch.storage.files import atomic, write_json
from kneesearch.storage.ownership import check_replaceable

SCHEMA = "kneesearch.schema.json"
FEW_PATIENTS = 1500
"""Below this, a fifth of them is too small a test set: it would give intervals of about 0.04 either way, or wider."""
FOLDS = 5
UNBALANCED = 4


def is_our_schema(path: Path) -> bool:
    return b'"SwinONetsOptions"' in path.read_bytes()


def suggested_folds(kept: pd.DataFrame, data: Data) -> int | None:
    """Cross-validation, where one test set would be too small and neither the data nor the user gives a split."""
    is_free = not (data.split or data.folds or (kept.split != "").any())
    fewest_of_a_class = int(kept.groupby("label").group.nunique().min())
    if is_free and kept.group.nunique() < FEW_PATIENTS and fewest_of_a_class >= 4:
        return min(FOLDS, fewest_of_a_class)
    return None


def usual_width(kept: pd.DataFrame) -> int:
    """Of what a model is shown, before it is resized."""
    rows = kept.itertuples()
    return int(median(row.regions[0].window((row.height, row.width), Preprocess()).width for row in rows))


def check_free(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists. Remove it, or name another file with --out.")
    check_replaceable([path.with_name(SCHEMA)], is_our_schema)


def seen_from(spec: Path, name: str) -> str:
    """A file's path from the spec's folder. What is no file here, such as an S3 prefix, stays as it is."""
    file = Path(name).expanduser()
    return os.path.relpath(file.resolve(), spec.resolve().parent) if file.exists() else name


def write_starter_spec(audited: Audit, data: Data, path: Path) -> None:
    summary, kept = audited.summary(), audited.kept
    counts = {name: int((kept.label == name).sum()) for name in summary["classes"]}
    given = data.model_dump(mode="json", exclude_defaults=True, exclude={"path", "classes"})
    given |= {key: seen_from(path, given[key]) for key in FILE_KEYS if isinstance(given.get(key), str)}
    if kept.empty:
        raise InputError(f"{data.path}: every image is left out. `kneesearch audit` says why.")
    with atomic(path) as scratch:
        text = render(
            "spec.yaml",
            schema=SCHEMA,
            path=seen_from(path, data.path),
            counts=counts,
            audit=summary,
            classes=data.classes or summary["classes"],
            given=given,
            side=usual_width(kept),
            films=bool(audited.films.framing and audited.films.framing.images == "films"),
            split_given=bool((kept.split != "").any()),
            folds=suggested_folds(kept, data),
            unbalanced=max(counts.values()) >= UNBALANCED * min(counts.values()),
            quote=lambda value: json.dumps(value, ensure_ascii=False),
        )
        scratch.write_text(text, encoding="utf-8")
    write_json(path.with_name(SCHEMA), json_schema())
