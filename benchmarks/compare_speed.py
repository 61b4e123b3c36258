"""`kneesearch compare` as a whole process, on 10 variants x 10 seeds x 1,656 images and on ten times the images.

python benchmarks/compare_speed.py
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from processes import check, timed


def write_table(path, images):
    rng = np.random.default_rng(0)
    labels, numbers = rng.integers(5, size=images), np.arange(images)
    names = pd.DataFrame({"image": [f"knee{i}.png" for i in numbers], "patient": numbers // 2, "label": labels})
    for run in range(100):
        odds = np.exp((1 + run // 10 / 20) * np.eye(5)[labels] + rng.normal(size=(images, 5)))
        chances = pd.DataFrame(odds / odds.sum(1, keepdims=True), dtype="float32").add_prefix("p_")
        table = names.assign(variant=f"v{run // 10}", seed=run % 10).join(chances)
        table.to_csv(path, mode="a", header=run == 0, index=False)


def main():
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small.csv"), Path(scratch, "large.csv")
        write_table(small, 1656)
        write_table(large, 16560)
        for name, more in (("table only", []), ("with --out", ["--out", Path(scratch, "report")])):
            one = min((timed("compare", small, *more) for _ in range(3)), key=lambda run: run.seconds)
            ten = timed("compare", large, *more)
            met += [
                check(f"{name}: seconds", one.seconds, 3),
                check(f"{name}: time at ten times the images, as a ratio", ten.seconds / one.seconds, 12),
                check(f"{name}: memory at ten times the images, as a ratio", ten.peak_mb / one.peak_mb, 12),
            ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
