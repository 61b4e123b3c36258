"""Whole studies, as whole processes: kneesearch against an expert's plain Ray Tune, and against its release 0.1.0.

    python benchmarks/studies.py KL_FOLDER CASE [RUNS] [RUNS_OF_THE_RELEASE]

The contenders take turns, and their median times are compared. Scores are compared by the test loss and the AUC, in
which the decision rule plays no part. The release comes from the project's git history.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import at_least, check, timed
from workloads import HERE, Ladder, Workload

from kneesearch import load_spec, models
from kneesearch.environment import environment

RELEASE = "9a651c0"
NARROW_SWIN = {"width": 16, "head_width": 8, "depths": [1, 1], "window": 6, "feln": False, "fusion": False}
TUNED = {"seeds": 3, "trials": 8, "joint_crop": True, "ranges": {"lr": [2e-4, 1e-2], "weight_decay": [1e-3, 0.1]}}
CASES = {
    "se": Ladder({"family": "se_transformer"}, 48, 700, 4, 1e-3, ["transformer"], **TUNED),
    "swin": Ladder({"family": "swin_o_nets", **NARROW_SWIN}, 48, 2400, 4, 1e-3, ["mhcsa"], **TUNED),
    "untuned": Ladder({"family": "se_transformer"}, 64, 300, 4),
}


def target_against_expert(work):
    from kneesearch.training.device import training_dtype

    spec = load_spec(work.spec)
    dtype = training_dtype(models.build(num_classes=5, image_size=spec.data.image_size, **spec.model), spec.train)
    print(f"kneesearch trains the full model in {dtype}")
    return 2.5 if dtype.itemsize == 4 else 4


def no_worse(own, peer):
    """By the first of each contender's studies."""
    met = []
    for metric, sign in (("test_loss", 1), ("test_auc", -1)):
        ours, theirs = own.scores[metric], peer.scores[metric]
        excess = sign * (ours.mean() - theirs.mean()) / (ours.sem() ** 2 + theirs.sem() ** 2) ** 0.5
        met.append(check(f"{metric} worse than the peer's, in standard errors", excess, 2))
    return all(met)


def warm_up(folder):
    """A machine's first sweep also makes MLflow's empty database and the font cache, so it is not compared."""
    tiny = ["--set", "tune=null", "--set", "train.epochs=1", "--set", "seeds=[1]", "--set", "resources.slots=1"]
    timed("sweep", "demo", "--out", folder / "first", *tiny)


def main(source, case, runs=3, runs_of_release=3):
    with tempfile.TemporaryDirectory() as scratch, environment({"XDG_CACHE_HOME": f"{scratch}/cache"}):
        print(CASES[case], flush=True)
        warm_up(Path(scratch))
        work = Workload(CASES[case], source, scratch)
        contenders = {"kneesearch": work.sweep, "expert": lambda name: work.time(name, "expert.py", work.runs, "OUT")}
        targets = {"expert": target_against_expert(work)}
        if int(runs_of_release):
            (released := Path(scratch, "release")).mkdir()
            archive = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parent)
            subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
            work.audit(released)
            contenders["released"], targets["released"] = lambda name: work.sweep(name, folder=released), 1
        timings = {name: [] for name in contenders}
        for number in range(int(runs)):
            for name, run in contenders.items():
                if name != "released" or number < int(runs_of_release):
                    timings[name].append(run(name))
    median, met = {name: statistics.median(each.seconds for each in own) for name, own in timings.items()}, []
    for name, target in targets.items():
        met.append(at_least(f"speed against {name}", median[name] / median["kneesearch"], target))
        met.append(no_worse(timings["kneesearch"][0], timings[name][0]))
    sys.exit(not all(met))


if __name__ == "__main__":
    main(*sys.argv[1:])
