"""One search: what it may try, and where its records are."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from kneesearch.spec.schema import Tune
from kneesearch.spec.settings import Settings
from kneesearch.spec.space import Dimension, every_point
from kneesearch.storage.files import derive_seed, read_json

BRACKET = 12
"""The trials that are proposed together. Each later bracket learns from those before it."""
STEPS_TO_COMPARE = 90
"""After so many steps, recorded trainings ranked about as well as after twice as many. After 30, they did not."""
CHANGES_THE_LOSS = ("train.loss", "train.label_smoothing", "train.balance")


def trial_seed(search: int, trial: int, repeat: int) -> int:
    """Above 2^31, where no final run's seed can lie."""
    return 2**31 + derive_seed(search, trial, repeat)


@dataclass(frozen=True)
class StudyPlan:
    folder: Path
    owner: str
    """The first variant that is tuned by this study."""
    fold: int
    settings: Settings
    space: dict[str, Dimension]
    tune: Tune
    seed: int | None = None
    """The seed whose search this is. Its trials train with that seed. None: one search serves all seeds."""
    training_images: int = 0

    @property
    def first_rung(self) -> int:
        """A search for each seed is costly, so it compares its trials a rung earlier if they have had enough steps."""
        train, factor = self.settings.train, self.tune.reduction_factor
        usual = max(1, train.epochs // factor**2)
        batch = max(self.space["train.batch_size"].extremes) if "train.batch_size" in self.space else train.batch_size
        if self.seed is None or not (steps := int(self.training_images * train.patient_share / batch)):
            return usual
        return min(usual, max(train.epochs // factor**3, math.ceil(STEPS_TO_COMPARE / steps)))

    @cached_property
    def rungs(self) -> list[int]:
        """The epochs after which trials are compared. The last is the most that any trial can train."""
        factor, tuned = self.tune.reduction_factor, self.space.get("train.epochs")
        last = max([self.settings.train.epochs, *(tuned.extremes if tuned else [])])
        rungs = [min(last, self.tune.min_epochs or self.first_rung)]
        while rungs[-1] < last:  # A rung in the second half would save little.
            rungs.append(rungs[-1] * factor if 2 * rungs[-1] * factor <= last else last)
        return rungs

    def seeds(self, trial: int) -> list[int]:
        if self.seed is None:
            return [trial_seed(self.tune.seed, trial, repeat) for repeat in range(self.tune.seeds_per_trial)]
        more = range(1, self.tune.seeds_per_trial)
        return [self.seed, *(trial_seed(self.tune.seed, self.seed, repeat) for repeat in more)]

    @property
    def is_discrete(self) -> bool:
        return all(dimension.values for dimension in self.space.values())

    @cached_property
    def budget(self) -> int:
        """The number of trials. A small discrete space has no more than it has settings."""
        most = self.tune.trials_per_variant
        return len(list(islice(every_point(self.space, self.settings.flat()), most))) if self.is_discrete else most

    def bracket_at(self, start: int) -> range:
        return range(start, min(start + BRACKET, self.budget))

    def survivors(self, rung: int, reached: int) -> int:
        """How many of the trials that have reached a rung go on. A seed's own search needs only one finished model."""
        is_last = rung == len(self.rungs) - 2
        return 1 if is_last and self.seed is not None else max(1, reached // self.tune.reduction_factor)

    @cached_property
    def screens_by_loss(self) -> bool:
        """So early, the validation loss foretells the final score better than a metric of predicted classes does.

        It is no fair guide where the trials differ in what they minimise, or in what is added after training.
        """
        return set(self.space).isdisjoint([*CHANGES_THE_LOSS, *self.settings.after_training()])

    @cached_property
    def expected_epochs(self) -> int:
        """Of the whole search."""
        trials, epochs = self.budget, 0
        for rung, (before, after) in enumerate(pairwise([0, *self.rungs])):
            epochs += trials * (after - before)
            trials = self.survivors(rung, trials)
        return epochs * self.tune.seeds_per_trial

    def trial_file(self, number: int) -> Path:
        return self.folder / f"trial-{number}.json"

    def paused_file(self, number: int) -> Path:
        return self.folder / f"paused-{number}.json"

    @property
    def conclusion_file(self) -> Path:
        return self.folder / f"chosen-from-{self.tune.trials_per_variant}.json"

    def ranking(self) -> list[dict[str, Any]] | None:
        """The `number` and `params` of each trial with a score, best first. None while the search is unfinished."""
        return read_json(self.conclusion_file)["ranking"] if self.conclusion_file.exists() else None

    def earlier_winners(self) -> set[int]:
        """The trials that won this search at any budget. Finished runs may rest on their weights."""
        rankings = (read_json(path)["ranking"] for path in self.folder.glob("chosen*.json"))
        return {ranking[0]["number"] for ranking in rankings if ranking}
