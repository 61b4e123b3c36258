"""Every command as a whole process, on a small data set and on one ten times its size.

    python benchmarks/commands.py FOLDER [IMAGES]

FOLDER holds a folder for each class, which may lie in folders for the splits. A fifth of the images are kept from the
sweep, for the commands that take new images. The model is tiny and its labels are shuffled, so that the times are
kneesearch's own. No command may take more than 12 times as long on the larger set.
"""

import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

from processes import check, timed, timed_python

from kneesearch.environment import environment

SPEC = {
    "data": {"image_size": 32},
    "model": {"family": "cnn", "widths": [8, 16]},
    "train": {"epochs": 1, "shuffle_labels": True},
    "ablation": {"components": ["flip"]},
    "seeds": [1, 2, 3],
}
SWEEP = "import sys, kneesearch; print(kneesearch.sweep(*sys.argv[1:]).contrasts)"
PREDICT = "import sys, glob, kneesearch; kneesearch.load_model(sys.argv[1]).predict(glob.glob(sys.argv[2] + '/*/*'))"


def measure(source, folder, images):
    data, out, other, spec = (folder / name for name in ("data", "out", "other", "spec.json"))
    files = random.Random(0).sample(sorted(Path(source).rglob("*.*")), images)
    for number, file in enumerate(files):
        (target := (data if number % 5 else other) / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target / file.name)
    spec.write_text(json.dumps(SPEC))
    sweep = ["sweep", spec, "--data", data, "--out", out]
    commands = {
        "audit": ["audit", data],
        "init": ["init", data, "--out", folder / "spec.yaml"],
        "sweep --dry-run": [*sweep, "--dry-run"],
        "sweep": sweep,
        "sweep, finished": sweep,
        "status": ["status", out],
        "report": ["report", out],
        "compare": ["compare", out / "predictions.csv"],
        "predict": ["predict", out, other, "--out", folder / "predicted.csv"],
        "explain": ["explain", out, other, "--out", folder / "explained"],
        "evaluate": ["evaluate", out, other, "--out", folder / "evaluation"],
        "export": ["export", out, "--seed", 1, "--out", folder / "exported"],
        "retrain": ["retrain", out, "--variant", "full", "--seed", 1],
    }
    seconds = {name: timed(*arguments).seconds for name, arguments in commands.items()}
    return seconds | {
        "kneesearch.sweep(), finished": timed_python("-c", SWEEP, spec, data, out).seconds,
        "Model.predict()": timed_python("-c", PREDICT, out, other).seconds,
    }


def main(source, images=826):
    with tempfile.TemporaryDirectory() as scratch, environment({"XDG_CACHE_HOME": scratch}):
        small, large = (measure(source, Path(scratch, str(n)), n) for n in (int(images), 10 * int(images)))
        (bad := Path(scratch, "bad.json")).write_text(json.dumps(SPEC | {"train": {"epoch": 1}}))
        helped = min(timed("--help").seconds for _ in range(3))
        refused = min(timed("sweep", bad, "--data", source, status=2).seconds for _ in range(3))
        print(f"| doctor | {timed('doctor', '--out', Path(scratch, 'doctor')).seconds:.1f} | |")
    for name in small:
        print(f"| {name} | {small[name]:.1f} | {large[name]:.1f} |")
    met = [
        check("seconds for --help", helped, 0.3),
        check("seconds to refuse a bad spec", refused, 1),
        check("seconds for a finished sweep", large["sweep, finished"], 5),
        check("the largest ratio of large to small", max(large[name] / small[name] for name in small), 12),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main(*sys.argv[1:])
