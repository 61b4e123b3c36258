"""Whole ladders with five seeds, as whole processes: kneesearch against its peers, its floor, and itself on one core.

    python benchmarks/ladders.py KL_FOLDER [CASE[:PEER]]...

The models have their default sizes, and the numbers of images and epochs are what two cores can do in minutes. That is
too little to learn from, so the case `scores` trains a narrow model on all images.
"""

import os
import re
import sys
import tempfile
from dataclasses import replace

from landscapes import STUDIES
from processes import at_least, check, timed
from workloads import Ladder, Workload

from kneesearch.environment import environment

SE_64 = Ladder("se_transformer", 64, 700, 2)
TARGETS = {"expert": 2, "documented": 3}


def no_worse(own, peer):
    losses = own.scores.test_loss, peer.scores.test_loss
    excess = (losses[0].mean() - losses[1].mean()) / sum(each.sem() ** 2 for each in losses) ** 0.5
    return check("test loss above the peer's, in standard errors", excess, 2)


def scores_when_it_learns(work):
    return [no_worse(work.sweep(), work.time("expert", "peers.py", "expert", work.runs, "OUT"))]


def against_peers(work, *peers):
    own, met = work.sweep(), []
    for name in peers or TARGETS:
        peer = work.time(name, "peers.py", name, work.runs, "OUT")
        met += [at_least(f"against {name}", peer.seconds / own.seconds, TARGETS[name]), no_worse(own, peer)]
    return met


def against_the_floor(work):
    printed = timed("sweep", work.spec, "--dry-run").printed
    hours, minutes, seconds = map(int, re.search(r"(\d+):(\d\d):(\d\d)", printed).groups())
    own, floor = work.sweep(), work.time("floor", "floor.py", work.spec, "OUT")
    return [
        check("less its report, against the floor", own.less_report / floor.seconds, 1.1),
        check("error of --dry-run", abs((3600 * hours + 60 * minutes + seconds) / own.seconds - 1), 0.3),
    ]


def against_one_core(work):
    own, cores = work.sweep(), os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    alone = work.sweep("on one core")
    os.sched_setaffinity(0, cores)
    return [at_least("against one slot on one core", alone.seconds / own.seconds, 0.9 * len(cores))]


CASES = {
    "se-64": (SE_64, against_peers),
    "se-224": (Ladder("se_transformer", 224, 64, 2, 16), against_peers),
    "swin-64": (Ladder("swin_o_nets", 64, 128, 2), against_peers),
    "swin-224": (Ladder("swin_o_nets", 224, 16, 2, 8), against_peers),
    "scores": (Ladder("se_transformer", 48, 5778, 4, narrow=STUDIES["se_transformer"]["model"]), scores_when_it_learns),
    "floor": (replace(SE_64, epochs=20), against_the_floor),
    "slots": (replace(SE_64, epochs=7), against_one_core),
}


def main(source, *cases):
    met = []
    for name, *peers in (case.split(":") for case in cases or CASES):
        ladder, measure = CASES[name]
        print(f"{name}: {ladder}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            met += measure(Workload(ladder, source, scratch), *peers)
    sys.exit(not all(met))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache, environment({"XDG_CACHE_HOME": cache}):
        # A machine's first sweep also makes MLflow's empty database and the font cache, so it is not compared.
        timed("sweep", "demo", "--out", f"{cache}/first", "--set", "tune=null", "--set", "train.epochs=1")
        main(*sys.argv[1:])
