"""runs.json: which of a sweep folder's records are its present runs, and all that is needed to use them."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import pydantic

from kneesearch.data.framing import Framing
from kneesearch.data.polarity import Polarity
from kneesearch.errors import InputError, some, suggest
from kneesearch.spec.designs import without_hidden_knee
from kneesearch.spec.schema import Spec
from kneesearch.stats.analysis import Analysis
from kneesearch.stats.decision import DecisionRule
from kneesearch.stats.names import direction
from kneesearch.storage.base import Storage
from kneesearch.storage.files import digest, read_json
from kneesearch.storage.opening import open_storage
from kneesearch.training.jobs import RECORD

FORMAT = 2
CATALOGUE = "runs.json"
VALIDATION = "validation.csv"


@dataclass(frozen=True)
class Cell:
    """A variant with one seed and fold."""

    variant: str
    seed: int
    fold: int
    records: list[str]
    """The folder of its run in `records/runs`, or those of an ensemble's members."""
    validation: float
    """Its primary metric on the validation data."""


def key_of(cells: list[Cell]) -> str:
    return digest([cell.records for cell in cells])


@dataclass(frozen=True)
class Catalogue:
    spec: Spec
    classes: list[str]
    ordered: bool
    fingerprint: str
    polarity: Polarity
    analysis: Analysis
    cells: list[Cell]
    rules: dict[str, DecisionRule] = field(default_factory=dict)
    """By `key_of` their cells: for each cell, seed and variant. Without any, the largest probability decides."""
    framing: Framing | None = None
    """How the sweep found and cropped knees, if it did."""
    format: int = FORMAT

    def to_json(self) -> Any:
        return pydantic.TypeAdapter(Catalogue).dump_python(self, mode="json")

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(cell.variant for cell in self.cells))

    @property
    def best_variant(self) -> str:
        def merit(name: str) -> float:
            return direction(self.analysis.metric) * fmean(cell.validation for cell in self.select(name))

        return max(without_hidden_knee(self.variants), key=merit)

    def select(self, variant: str | None, seed: int | None = None, fold: int | None = None) -> list[Cell]:
        """Left out: the variant that is best on validation data, all of its seeds, and all folds."""
        variant = self.best_variant if variant is None else variant
        if variant not in self.variants:
            raise InputError(f"the sweep has no finished run of '{variant}'. {suggest(variant, self.variants)}")
        cells = [cell for cell in self.cells if cell.variant == variant]
        for name, wanted in (("seed", seed), ("fold", fold)):
            there = sorted({getattr(cell, name) for cell in cells})
            if wanted not in (None, *there):
                raise InputError(f"'{variant}' has no finished run with {name} {wanted}, only with {some(there, 10)}")
            cells = [cell for cell in cells if wanted in (None, getattr(cell, name))]
        return cells


@dataclass(frozen=True)
class Finished:
    """A sweep that has at least one finished run."""

    out: str
    catalogue: Catalogue

    @classmethod
    def at(cls, out: str | os.PathLike[str]) -> Self:
        path = open_storage(out).local_copy(lambda name: name == CATALOGUE) / CATALOGUE
        if not path.is_file():
            raise InputError(f"{out} has no {CATALOGUE}. It is not a sweep folder, or its sweep has not finished yet.")
        if (values := read_json(path))["format"] > FORMAT:
            raise InputError(f"{out} was written by a newer version of kneesearch. Upgrade it.")
        return cls(os.fspath(out), pydantic.TypeAdapter(Catalogue).validate_python(values))

    @property
    def storage(self) -> Storage:
        return open_storage(self.out)

    def path(self, name: str) -> Path:
        """A file or folder of the sweep, fetched now if it is on S3."""
        return self.storage.local_copy(lambda each: f"{each}/".startswith(f"{name}/"), name) / name

    def run(self, name: str) -> tuple[Path, dict[str, Any]]:
        """A run's folder and record."""
        folder = self.path(f"records/runs/{name}")
        if not (folder / RECORD).is_file():
            raise InputError(f"{self.out}: the record of the run {name} is missing. Run the sweep again.")
        return folder, read_json(folder / RECORD)
