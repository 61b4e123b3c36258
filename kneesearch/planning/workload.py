"""How much of a plan is done, and how many epochs are left."""

from dataclasses import dataclass, field

from kneesearch.planning.plan import Plan
from kneesearch.planning.trials import read_trials


@dataclass
class Workload:
    trials: int = 0
    trials_done: int = 0
    runs: int = 0
    runs_done: int = 0
    tuning: list[tuple[str, int]] = field(default_factory=list)
    """For each unfinished search, its variant and the epochs that it will probably need."""
    trainings: list[tuple[str, int]] = field(default_factory=list)
    """The same for each training of unfinished runs. It needs none if a seed's own search does the training."""

    @property
    def epochs(self) -> int:
        return sum(epochs for _, epochs in (*self.tuning, *self.trainings))


def most_at_a_time(plan: Plan) -> int:
    """How many trainings can run side by side. Finished ones count too, so that a resumed sweep keeps its threads."""
    trials = sum(len(study.bracket_at(0)) * study.tune.seeds_per_trial for study in plan.studies)
    backbones = {(key, plan.finalist(name)) for name, key in plan.backbone_keys.items()}
    return max(trials, len(backbones) * len(plan.seeds) * len(plan.folds))


def workload_of(plan: Plan) -> Workload:
    work = Workload()
    for study in plan.studies:
        ended = read_trials(study)
        work.trials += max(study.budget, len(ended))
        work.trials_done += len(ended)
        if study.ranking() is None:
            spent = sum(len(record.curve) for record in (*ended, *read_trials(study, "paused")))
            work.tuning.append((study.owner, max(0, study.expected_epochs - spent * study.tune.seeds_per_trial)))
    backbones = plan.backbone_keys
    trainings = {}
    for name, seed, fold in plan.cells(plan.seeds):
        work.runs += 1
        if (run := plan.run(name, seed, fold)) and run.done:
            work.runs_done += 1
            continue
        search = plan.study(name, fold, seed)
        trained = search and search.seed is not None and backbones[search.owner] == backbones[name]
        epochs = 0 if trained or (run and run.validated) else plan.design.variants[name].settings.train.epochs
        trainings[backbones[name], plan.finalist(name), seed, fold] = name, epochs
    work.trainings = list(trainings.values())
    return work
