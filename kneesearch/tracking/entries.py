"""What MLflow should hold. A finished sweep keeps its entries, so that MLflow can be mended without the images."""

from dataclasses import dataclass, field
from typing import Literal

from kneesearch.training.curves import Curve

FORMAT = 1
PUBLISHED = "published"
ENTRIES = f"{PUBLISHED}/entries.json"
Role = Literal["sweep", "variant", "trial", "run"]


@dataclass(frozen=True)
class Entry:
    """One MLflow run."""

    role: Role
    name: str
    key: str
    parent: str | None
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curve: Curve = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """By artifact path, the name of a file in the sweep folder."""
    status: str = "FINISHED"
    has_record: bool = True
    """Off for a training that has yet to end. A report leaves it out."""
    ended: float | None = None
    """When a training ended, in seconds since 1970."""
    seconds: float | None = None
    """How long it trained. Time spent waiting at a rung or for a worker does not count."""
