"""How many epochs a search needs, on recorded curves of real training (see record_curves.py).

    python benchmarks/replay_search.py [SEEDS]

A proposed setting gets the curve of the nearest recorded one. The goal is the median, over 50 search seeds, of the
best validation kappa that 20 full-length random trials find. A search reaches it when the median of its best
finished trial does. kneesearch's own `Study` proposes and prunes, as it does in a sweep.
"""

import json
import sys
from pathlib import Path

import numpy as np
import optuna
from processes import check
from record_curves import MODELS, SPACE, curves_file, setting, spec_of, unit
from scipy.spatial import KDTree

from kneesearch.planning.plan import StudyPlan
from kneesearch.planning.study import Study, distribution

TRIALS = 20


class Recorded:
    def __init__(self, name):
        self.spec, rows = spec_of(name), json.loads(curves_file(name).read_text())
        self.curves = np.array([row["val_qwk"] for row in rows])
        self.tree, self.epochs = KDTree([unit(row["params"]) for row in rows]), self.spec.train.epochs

    def curve(self, params):
        return self.curves[self.tree.query(unit(params))[1]]


# Each search yields, for one trial after another, its epochs and the score that it finished with, if it did.
def random_search(recorded, seed):
    rng = np.random.default_rng(seed)
    while True:
        yield recorded.epochs, recorded.curve(setting(rng.random(len(SPACE)))).max()


def optuna_default(recorded, seed):
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    while True:
        trial = study.ask({key: distribution(each) for key, each in recorded.spec.tune.space.items()})
        curve = recorded.curve(trial.params)
        for epoch, value in enumerate(curve, 1):
            trial.report(value, epoch)
            if epoch < len(curve) and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                yield epoch, None
                break
        else:
            study.tell(trial, curve.max())
            yield len(curve), curve.max()


def pause_and_promote(recorded, seed):
    """Successive halving of nine random settings at a time, the spec's own among the first."""
    rng, settings = np.random.default_rng(seed), [recorded.spec.settings().flat()]
    while True:
        settings += [setting(rng.random(len(SPACE))) for _ in range(9 - len(settings))]
        curves, before, settings = list(map(recorded.curve, settings)), 0, []
        for rung in (1, 3, 9):
            spent, before = len(curves) * (rung - before), rung
            curves = sorted(curves, key=lambda curve, rung=rung: -curve[:rung].max())[: max(1, len(curves) // 3)]
            yield spent, curves[0].max() if rung == 9 else None


def own_search(recorded, seed):
    tune = recorded.spec.tune.model_copy(update={"seed": seed})
    study = Study(plan := StudyPlan(Path(), "full", 0, recorded.spec.settings(), tune.space, tune), [])
    while True:
        record = study.ask()
        curve = recorded.curve(record.params)
        for rung in plan.rungs:
            record.rungs.append((rung, curve[:rung].max()))
            if not study.promising(record):
                break
        record.state = "complete" if rung == len(curve) else "pruned"
        study.finish(record)
        yield rung, curve.max() if record.state == "complete" else None


SEARCHES = {
    "random search": random_search,
    "Optuna's TPE and median pruner": optuna_default,
    "successive halving that pauses and promotes": pause_and_promote,
    "kneesearch": own_search,
}


def best_by_epoch(search, most):
    best, spent = np.full(most + 1, -np.inf), 0
    for epochs, found in search:
        if (spent := spent + epochs) > most:
            return best
        if found is not None:
            best[spent:] = np.maximum(best[spent:], found)


def main(seeds=50):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    met = []
    for name in MODELS:
        recorded = Recorded(name)
        most = TRIALS * recorded.epochs
        medians = {
            title: np.median([best_by_epoch(search(recorded, seed), most) for seed in range(int(seeds))], 0)
            for title, search in SEARCHES.items()
        }
        goal = medians["random search"][-1]
        print(f"{name}: {len(recorded.curves)} settings, best {recorded.curves.max():.3f}, goal {goal:.3f}")
        for title, median in medians.items():
            needed = np.argmax(median >= goal) if median[-1] >= goal else np.inf
            print(f"  {title}: {needed} of {most} epochs; {median[most // 3]:.3f} after a third")
        met.append(check("share of random search's epochs", needed / most, 1 / 3))
    sys.exit(not all(met))


if __name__ == "__main__":
    main(*sys.argv[1:])
