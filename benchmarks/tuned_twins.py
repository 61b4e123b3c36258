"""Whether luck in tuning is called an effect, between twins that differ only in their random streams.

    python benchmarks/tuned_twins.py replay NAME FILE.npz [PAIRS]           on a landscape from landscapes.py
    python benchmarks/tuned_twins.py train KL_FOLDER OUT [TWINS] [SLOTS]    in a real sweep of the CNN of that file

In a replay, kneesearch's own `Study` proposes and prunes, and a proposal gets one of the three nearest recorded
trainings. A search that is made once is followed by the five trainings nearest to its choice. In the third design,
one twin's range of learning rates is mirrored, so that the twins share their proposals but not their best settings.
Both then start from the middle of the range, or the spec's own rate would truly favour one.
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np
from landscapes import SPACE, spec_of
from processes import check
from scipy.spatial import KDTree

import kneesearch
from kneesearch.planning.study import Study
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import ranked
from kneesearch.spec.schema import SEEDS
from kneesearch.stats import compare
from kneesearch.stats.decision import fit_decision_rule
from kneesearch.stats.inference import Estimate
from kneesearch.stats.metrics import Scores
from kneesearch.storage.tables import read_own_csv

WEIGHTS = [2, 0.5, 1]
"""Of the axes, for what counts as near. The learning rate matters most."""


class Landscape:
    def __init__(self, name, file):
        self.spec, self.recorded = spec_of(name), dict(np.load(file))
        self.tree = KDTree(self.recorded["points"] * WEIGHTS)
        patients = np.unique(self.recorded["patients"], return_inverse=True)[1]
        test, labels, counts = (
            self.recorded["test"],
            self.recorded["test_labels"],
            np.bincount(self.recorded["train_labels"]),
        )
        rules = [
            fit_decision_rule(val, self.recorded["val_labels"], "qwk", True, counts) for val in self.recorded["val"]
        ]
        fitted = np.array([rule.decide(rule.calibrate(each)) for rule, each in zip(rules, test, strict=True)])
        self.kappas = {
            "largest probability": Scores(test, labels, patients).metric("qwk"),
            "fitted rule": Scores(test, labels, patients, fitted).metric("qwk"),
        }

    def nearest(self, params, count, mirrored):
        point = np.array([self.spec.tune.space[key].share_of(params[key]) for key in SPACE])
        point[0] = 1 - point[0] if mirrored else point[0]
        return self.tree.query(point * WEIGHTS, count)[1]

    def search(self, stream, seed, rng, mirrored=None):
        """The winner's settings, its recorded training, and the search's epochs."""
        settings, tune = self.spec.settings().edit({"train.stream": stream}), self.spec.tune
        if mirrored is not None:
            settings = settings.edit({"train.lr": tune.space["train.lr"].value_at(0.5)})
        study, trainings = Study(plan := StudyPlan(Path(), "twin", 0, settings, tune.space, tune, seed), []), {}
        while record := study.take():
            index = trainings.setdefault(record.number, rng.choice(self.nearest(record.params, 3, mirrored)))
            epochs = plan.rungs[len(record.rungs)]
            record.curve = [{"val_loss": loss} for loss in self.recorded["val_loss"][index, :epochs]]
            record.rungs.append((epochs, self.recorded["val_qwk"][index, :epochs].max()))
            record.state = "complete" if epochs == plan.rungs[-1] else "paused"
            study.report(record)
        best = ranked(list(study.records.values()))[0]
        return best.params, trainings[best.number], sum(len(each.curve) for each in study.records.values())

    def once(self, stream, rng):
        params, _, epochs = self.search(stream, None, rng)
        return rng.permutation(self.nearest(params, len(SEEDS), False)), epochs + len(SEEDS) * self.spec.train.epochs

    def per_seed(self, stream, rng, mirrored=None):
        _, trainings, epochs = zip(*(self.search(stream, seed, rng, mirrored) for seed in SEEDS), strict=True)
        return list(trainings), sum(epochs)


def summarise(title, p_values, scores, half_widths, epochs):
    share = 100 * np.mean(np.array(p_values) < 0.05)
    print(
        f"{title}: {share:.1f}% of {len(p_values)} pairs at p < 0.05; kappa {np.mean(scores):.3f}; "
        f"half-width {np.nanmean(half_widths):.3f}; {epochs:.0f} epochs a variant",
        flush=True,
    )
    return share


def replay(name, file, pairs=1000):
    landscape, rng, shares = Landscape(name, file), np.random.default_rng(0), []
    designs = {
        "one search, then five seeds": lambda n: (landscape.once(2 * n, rng), landscape.once(2 * n + 1, rng)),
        "a search for each seed": lambda n: (landscape.per_seed(2 * n, rng), landscape.per_seed(2 * n + 1, rng)),
        "the same, with other best settings": lambda n: (
            landscape.per_seed(n, rng, False),
            landscape.per_seed(n, rng, True),
        ),
    }
    for title, design in designs.items():
        twins = [design(number) for number in range(int(pairs))]
        for rule, kappas in landscape.kappas.items():
            estimates = [Estimate.of(kappas[one] - kappas[two]) for (one, _), (two, _) in twins]
            scores, epochs = [kappas[runs, 0] for pair in twins for runs, _ in pair], np.mean([a[1] for a, _ in twins])
            widths, p_values = [each.half_width(0.05) for each in estimates], [each.p_value() for each in estimates]
            shares.append(summarise(f"{title}, {rule}", p_values, scores, widths, epochs))
    return check("percent of false positives with a search for each seed", max(shares[2:]), 6)


def show_chance(table, shuffles=400):
    """The pairs share their twins, so their share varies much. Shuffling each seed's runs among the twins shows how."""
    table, twins = table.sort_values(["variant", "seed", "image"]), table.variant.nunique()
    classes, images = [name.removeprefix("p_") for name in table.filter(like="p_")], table.image.nunique()
    kappas = Scores(
        table.filter(like="p_").to_numpy().reshape(-1, images, len(classes)),
        table.label.map(classes.index).to_numpy()[:images],
        table.patient.factorize()[0][:images],
        table.prediction.map(classes.index).to_numpy().reshape(-1, images),
    ).metric("qwk")
    by_seed, rng, shares = kappas.reshape(twins, len(SEEDS), -1).swapaxes(0, 1), np.random.default_rng(0), []
    for _ in range(shuffles):
        shuffled = np.stack([runs[rng.permutation(twins)] for runs in by_seed], 1)
        shares.append(100 * np.mean([Estimate.of(a - b).p_value() < 0.05 for a, b in combinations(shuffled, 2)]))
    low, high = np.quantile(shares, [0.05, 0.95])
    print(f"shuffled: {np.mean(shares):.1f}% on average, and {low:.1f}% to {high:.1f}% in nine of ten shuffles")


def train(data, out, twins=16, slots=None):
    variants = {f"twin {stream}": {"train.stream": stream} for stream in range(int(twins))}
    overrides = {"ablation": {"variants": variants}, "resources.slots": slots and int(slots)}
    result = kneesearch.sweep(spec_of("cnn", data), out=out, overrides=overrides)
    table, shares = read_own_csv(Path(out, "predictions.csv")), []
    for title, rows in {"fitted rule": table, "largest probability": table.drop(columns="prediction")}.items():
        contrasts = [compare(rows[rows.variant.isin(pair)], "qwk").iloc[0] for pair in combinations(variants, 2)]
        classes = [name.removeprefix("p_") for name in rows.filter(like="p_")]
        scores = [
            Scores(
                run.filter(like="p_").to_numpy()[None],
                run.label.map(classes.index).to_numpy(),
                predicted=run.prediction.map(classes.index).to_numpy()[None] if "prediction" in run else None,
            ).metric("qwk")
            for _, run in rows.groupby(["variant", "seed"])
        ]
        widths = [(each.ci_high - each.ci_low) / 2 for each in contrasts]
        epochs = result.trials.epochs.sum() / len(variants)
        shares.append(summarise(title, [each.p_value for each in contrasts], scores, widths, epochs))
    show_chance(table)
    return check("percent of false positives", max(shares), 6)


if __name__ == "__main__":
    sys.exit(not {"replay": replay, "train": train}[sys.argv[1]](*sys.argv[2:]))
