"""One final run, and how far it is."""

from dataclasses import dataclass
from pathlib import Path

from kneesearch.spec.settings import Settings
from kneesearch.training import jobs


@dataclass(frozen=True)
class Run:
    variant: str
    seed: int
    fold: int
    settings: Settings
    folder: Path
    training: Path

    @property
    def done(self) -> bool:
        return (self.folder / jobs.RECORD).exists()

    @property
    def validated(self) -> bool:
        return self.done or (self.folder / jobs.VALIDATION).exists()

    @property
    def detailed(self) -> bool:
        """Whether it has pictures and costs, which one run of each variant gets."""
        return self.done and (self.folder / jobs.PICTURES).exists()
