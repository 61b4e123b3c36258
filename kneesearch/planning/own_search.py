"""The plan of a sweep whose tuning is done by the user's own Tuner."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kneesearch.planning.plan import Plan
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import read_trials
from kneesearch.spec.schema import Tune
from kneesearch.storage.files import digest

SEED = "train.stream"
"""Where a config's `seed` goes. A trial thus never has a final run's random numbers."""


@dataclass(frozen=True)
class OwnStudy(StudyPlan):
    """It has whatever trials the Tuner gave it."""

    @property
    def budget(self) -> int:
        return max((int(path.stem.removeprefix("trial-")) + 1 for path in self.folder.glob("trial-*.json")), default=0)

    @property
    def conclusion_file(self) -> Path:
        return self.folder / "chosen.json"

    def seeds(self, trial: int) -> list[int]:
        return super().seeds(0)[:1]


class OwnSearchPlan(Plan):
    """Its settings are chosen once, so its verdicts are about those settings."""

    def __init__(self, plan: Plan, search: str):
        self.search = search
        super().__init__(plan.spec, plan.dataset, plan.records.parent, plan.method)

    @property
    def per_seed(self) -> bool:
        return False

    def _search(self, name: str, fold: int) -> StudyPlan:
        settings = self.design.variants[name].settings
        folder = self.records / "studies" / digest(self.search, name, self.key(settings, fold))
        return OwnStudy(folder, name, fold, settings, {}, self.spec.tune or Tune.model_construct(space={}))

    def winner(self, name: str, study: StudyPlan) -> dict[str, Any] | None:
        """A variant that had no trial keeps the spec's values."""
        if (ranking := study.ranking()) is None or (study.budget and not ranking):
            return None
        best = ranking[0]["params"] if ranking else {}
        return {"params": {key: value for key, value in best.items() if key != SEED}}

    def tuning(self) -> dict[str, Any]:
        trials = [read_trials(study) for study in self.studies]
        keys = {key for records in trials for record in records for key in record.params} - {SEED}
        counts = sorted(set(map(len, trials)))
        return {"own": True, "shared": False, "per_seed": False, "keys": sorted(keys), "trials": counts}
