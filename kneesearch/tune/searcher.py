"""kneesearch's way of proposing trials, as a Tune searcher."""

from collections import deque
from pathlib import Path
from typing import Any

from ray.tune.search import Searcher

from kneesearch.planning.own_search import SEED
from kneesearch.planning.study import Study
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import WORST_MERIT, TrialRecord
from kneesearch.spec.designs import is_dotted
from kneesearch.spec.loading import SpecSource
from kneesearch.spec.schema import Tune
from kneesearch.spec.settings import Settings, switch
from kneesearch.spec.space import space_for
from kneesearch.tune.configs import CHOOSING, dimension_of, flat_config, param_space, tunable, variant_named
from kneesearch.tune.trainables import FINISHED, SCORE


def note_result(record: TrialRecord, result: dict[str, Any]) -> None:
    """Of a trial in your own Tuner. It counts as pruned unless it has run all of its epochs."""
    record.rungs = [(result["epoch"], max(WORST_MERIT, result[SCORE]))]
    record.state = "complete" if result[FINISHED] else "pruned"


class StudySearcher(Searcher):
    """Takes trials from several independent studies in turn."""

    def __init__(self, studies: list[Study]):
        super().__init__(metric=SCORE, mode="max")
        self.studies = deque(studies)

    def take_trial(self) -> tuple[Study, TrialRecord] | None:
        """From the next study that has one ready. Studies that have finished are dropped."""
        for _ in range(len(self.studies)):
            record = (study := self.studies.popleft()).take()
            if study.finished:
                self.on_study_finished(study)
            else:
                self.studies.append(study)
            if record:
                return study, record
        return None

    def on_study_finished(self, study: Study) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        """Studies are rebuilt from a sweep folder's records, and not from Tune's."""
        Path(checkpoint_path).touch()


class VariantSearch(StudySearcher):
    """One search for each variant and fold, each with the same budget, starting from the spec's own values.

    The first twelve trials are spread evenly, and are the same for all variants. Optuna's TPE proposes the rest.
    Stopping weak trials is left to the Tuner's scheduler.

    It searches the Tuner's `param_space`, or else the spec's. Give the Tuner `num_samples=-1`: the searcher ends
    the search once each study has had its trials.

    Args:
        trials_per_variant: left out, the spec's.
    """

    def __init__(self, spec: SpecSource, trials_per_variant: int | None = None):
        super().__init__([])
        self._spec, self._design = tunable(spec)
        self._tune = self._spec.tune or Tune.model_construct(space={})
        self._budget = trials_per_variant or self._tune.trials_per_variant
        self._running: dict[str, tuple[Study, TrialRecord]] = {}
        self.set_search_properties(None, None, {})

    def set_search_properties(self, metric: str | None, mode: str | None, config: dict[str, Any], **more: Any) -> bool:
        self._config = config = config or param_space(self._spec)
        names, folds = (dimension_of(config.get(key, only)).extremes for key, only in (("variant", None), ("fold", 0)))
        self.studies.clear()
        for variant in (variant_named(self._design, name) for name in names):
            space = {}
            for key, value in flat_config(config).items():
                dimension = dimension_of(value)
                if not is_dotted(key):
                    key, off, on = switch(key, variant.settings.model["family"])
                    dimension = dimension_of({"grid_search": [on if each else off for each in dimension.extremes]})
                declared = self._tune.space.get(key)
                space[key] = dimension.model_copy(update={"when": declared.when}) if declared else dimension
            space = space_for(space, variant.settings, variant.fixed if "variant" in config else frozenset())
            for fold in folds:
                tuning = self._tune.model_copy(update={"trials_per_variant": self._budget})
                self.studies.append(Study(StudyPlan(Path(), variant.name, fold, variant.settings, space, tuning), []))
        return True

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        if not (taken := self.take_trial()):
            return None if self.studies else Searcher.FINISHED
        study, record = self._running[trial_id] = taken
        chosen = {"variant": study.plan.owner, "fold": study.plan.fold}
        # Tune lays this over its param_space, and would draw any key that is left. Those that the variant
        # does not use get a value that it will ignore.
        return {key: self._value(key, given, chosen | record.params) for key, given in self._config.items()}

    def _value(self, key: str, given: Any, proposed: dict[str, Any]) -> Any:
        if key in Settings.model_fields and isinstance(given, dict):
            return {inner: self._value(f"{key}.{inner}", item, proposed) for inner, item in given.items()}
        if key in CHOOSING or is_dotted(key := SEED if key == "seed" else key):
            return proposed.get(key, dimension_of(given).extremes[0])
        key, _, on = switch(key, self._design.variants[proposed["variant"]].settings.model["family"])
        return proposed.get(key, on) == on

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        study, record = self._running.pop(trial_id)
        record.state = "failed"
        if result and not error:
            note_result(record, result)
        study.report(record)
