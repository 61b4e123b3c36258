"""Runs per GPU-hour: kneesearch's loop with several runs on one GPU, against the plain loop. It needs no Ray.

    python benchmarks/gpu_speed.py KL_FOLDER [FAMILY] [RUNS_AT_A_TIME] [IMAGES] [SIZE]

Without a GPU it runs on the CPU, and says so.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from plain import plain_run
from processes import at_least
from workloads import Ladder, Workload

from kneesearch.environment import environment
from kneesearch.machine import cores

GPU = torch.cuda.is_available()


def plain(runs, out):
    """One run after another, each with a DataLoader's processes."""
    tested = []
    for config in json.loads(Path(runs).read_text()):
        reports = []
        plain_run(config, reports.append, "cuda" if GPU else "cpu", min(8, cores()) * GPU)
        tested.append(reports[-1])
    Path(out).mkdir()
    Path(out, "scores.json").write_text(json.dumps(tested))


def main(source, family="se_transformer", at_a_time=4, images=2100, size=224):
    print(torch.cuda.get_device_name() if GPU else "No GPU: these are figures of the CPU")
    with tempfile.TemporaryDirectory() as scratch, environment({"XDG_CACHE_HOME": f"{scratch}/cache"}):
        work = Workload(Ladder({"family": family}, int(size), int(images), 2, 1e-4), source, scratch)
        own = work.time("kneesearch", "floor.py", work.spec, "OUT", at_a_time)
        theirs = work.time("plain", "gpu_speed.py", "--plain", work.runs, "OUT")
    rates = (f"{3600 * len(each.scores) / each.seconds:.0f}" for each in (own, theirs))
    print("Runs an hour:", " against ".join(rates))
    sys.exit(not at_least("against the plain loop", theirs.seconds / own.seconds, 3))


if __name__ == "__main__":
    plain(*sys.argv[2:]) if sys.argv[1] == "--plain" else main(*sys.argv[1:])
