"""What a trial costs beyond its training, once the worker is warm.

    python benchmarks/trial_overhead.py [TRIALS]

One slot runs tiny trials. From the fifth trial's record to the last one's, all time that is not spent in an
epoch is overhead: Optuna, Tune, the board, building the model, checkpoints, records and MLflow.
"""

import json
import sys
import tempfile
from pathlib import Path

from processes import check

import kneesearch

WARM_AFTER = 5


def main(trials=60):
    spec = {
        "data": {"path": "phantoms:30", "image_size": 32},
        "model": {"family": "cnn", "widths": [8, 16]},
        "train": {"epochs": 9},
        "tune": {"trials_per_variant": trials, "space": {"train.lr": {"log_uniform": [1e-4, 1e-1]}}},
        "seeds": [1],
        "resources": {"slots": 1},
    }
    with tempfile.TemporaryDirectory() as out:
        kneesearch.sweep(spec, out=out, quiet=True)
        records = sorted((path.stat().st_mtime, path.read_text()) for path in Path(out).rglob("trial-*.json"))
    warm = [json.loads(text) for _, text in records[WARM_AFTER:]]
    elapsed = records[-1][0] - records[WARM_AFTER - 1][0]
    training = sum(epoch["train_seconds"] for record in warm for epoch in record["curve"])
    print(f"{len(warm)} warm trials in {elapsed:.1f} s, of which {training:.1f} s in epochs")
    sys.exit(not check("seconds of overhead a trial", (elapsed - training) / len(warm), 0.3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
