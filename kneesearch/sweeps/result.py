"""What `sweep` returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from kneesearch.errors import InputError
from kneesearch.storage.files import read_json

if TYPE_CHECKING:
    from kneesearch.trained.model import Model


@dataclass(frozen=True)
class SweepResult:
    folder: Path

    @cached_property
    def results(self) -> dict[str, Any]:
        """The content of report.json."""
        return read_json(self.folder / "report" / "report.json")

    @property
    def report(self) -> Path:
        return self.folder / "report" / "report.html"

    @property
    def contrasts(self) -> pd.DataFrame:
        return pd.json_normalize(self.results["contrasts"], sep="_")

    @property
    def trials(self) -> pd.DataFrame:
        return pd.json_normalize(self.results["trials"])

    @property
    def runs(self) -> pd.DataFrame:
        return pd.DataFrame(self.results["runs"])

    @property
    def best_variant(self) -> str:
        """The variant with the best mean on the validation data."""
        if "best_on_validation" not in self.results:
            raise InputError(
                "this sweep has no final run yet. Use `.trials` to see the validation scores of its trials."
            )
        return self.results["best_on_validation"]

    @cached_property
    def best_model(self) -> "Model":
        """That variant, as the mean over its seeds. `kneesearch.load_model` gives any other."""
        from kneesearch.trained.model import load_model  # This loads torch.

        return load_model(self.folder)
