"""The record of one tuning trial."""

from dataclasses import dataclass, field
from typing import Any, Literal

from kneesearch.planning.study_plan import StudyPlan
from kneesearch.storage.files import read_json, write_json
from kneesearch.training.curves import Curve

WORST_MERIT = -1e9
"""What a rung records for a score that is not a number."""


@dataclass
class TrialRecord:
    number: int
    params: dict[str, Any]
    state: Literal["running", "paused", "complete", "pruned", "diverged", "failed"] = "running"
    rungs: list[tuple[int, float]] = field(default_factory=list)
    """At each rung, the epochs trained and the merit: the selecting metric, signed so that more is better."""
    curve: Curve = field(default_factory=list)
    error: str = ""

    @property
    def has_ended(self) -> bool:
        return self.state not in ("running", "paused")


def read_trials(plan: StudyPlan, kind: Literal["trial", "paused"] = "trial") -> list[TrialRecord]:
    """The trials that have ended, or those that wait at a rung."""
    records = (TrialRecord(**read_json(path)) for path in plan.folder.glob(f"{kind}-*.json"))
    most = max(plan.budget, plan.tune.trials_per_variant)
    return sorted((record for record in records if record.number < most), key=lambda record: record.number)


def ranked(records: list[TrialRecord]) -> list[TrialRecord]:
    """The trials with a score, best first: complete ones, then pruned ones by how far they came."""

    def standing(record: TrialRecord) -> tuple[float, float, int]:
        epochs, merit = record.rungs[-1]
        return float("inf") if record.state == "complete" else epochs, merit, -record.number

    return sorted((r for r in records if r.state in ("complete", "pruned")), key=standing, reverse=True)


def conclude(plan: StudyPlan, records: list[TrialRecord]) -> None:
    """Record the outcome once. The final runs, and every later resume, read it from there."""
    ranking = [{"number": record.number, "params": record.params} for record in ranked(records)]
    write_json(plan.conclusion_file, {"ranking": ranking})
