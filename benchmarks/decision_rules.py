"""The fitted decision rule against the largest probability, on the test sets of small_trainings.py.

    python benchmarks/decision_rules.py CACHE_FOLDER

Each rule is fitted for its row's metric, on the whole validation set or on 30 of its images.
"""

import sys

import numpy as np
from small_trainings import VARIANTS, load_folds, scored

from kneesearch.stats.names import TITLES, direction

TARGET_RECALL = 0.2
COLUMNS = {"KL": ("kl", None), "KL, from 30": ("kl", 30), "digital knee": ("digital_knee", None)}
COLUMNS["osteoporosis"] = ("osteoporosis", None)


def main(cache):
    sets = {name: load_folds(cache, name) for name, _ in COLUMNS.values()}
    print(f"| primary metric | {' | '.join(COLUMNS)} |\n{'| --- ' * (1 + len(COLUMNS))}|")
    met = []
    for metric in TITLES:
        cells = []
        for column, (name, images) in COLUMNS.items():
            plain, fitted = (
                np.mean([scored(sets[name], variant, rule, images).metric(metric)[:, 0] for variant in VARIANTS])
                for rule in (None, metric)
            )
            cells.append(f"{plain:.3f} to {fitted:.3f}")
            if column == "KL":
                met.append(direction(metric) * (fitted - plain) >= 0)
        print(f"| `{metric}` | {' | '.join(cells)} |{'' if met[-1] else ' worse'}", flush=True)
    plain, fitted = (
        np.mean([scored(sets["kl"], variant, rule).per_class("recall")[1, :, 0] for variant in VARIANTS])
        for rule in (None, "qwk")
    )
    print(f"\nRecall of grade 1 with kappa as the primary: {plain:.1%} to {fitted:.1%}; target {TARGET_RECALL:.0%}.")
    sys.exit(int(not all(met) or fitted < TARGET_RECALL))


if __name__ == "__main__":
    main(*sys.argv[1:])
