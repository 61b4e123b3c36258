"""Whether memory and the overhead of a trial stay flat over many tiny trials, and whether any process outlives them.

    python benchmarks/many_trials.py [TRIALS]

One slot runs the trials of one study. All time between two trials' records that is not spent in an epoch is overhead:
Optuna, Tune, the channel, building the model, checkpoints, records and MLflow. The second tenth of the trials, when
the worker is warm, is compared with the last.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from processes import check


def resident_mb(processes):
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss / 1e6
    return total


def main(trials=1000):
    spec = {
        "data": {"path": "phantoms:30", "image_size": 32},
        "model": {"family": "cnn", "widths": [8, 16]},
        "train": {"epochs": 9},
        "tune": {"trials_per_variant": trials, "space": {"train.lr": {"log_uniform": [1e-4, 1e-1]}}},
        "seeds": [1],
        "resources": {"slots": 1},
    }
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "spec.json")).write_text(json.dumps(spec))
        command = [sys.executable, "-m", "kneesearch", "sweep", path, "--out", Path(scratch, "out")]
        driver, started, samples = (
            psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
            set(),
            [],
        )
        while driver.poll() is None:
            started.update(children := driver.children(recursive=True))
            samples.append((time.time(), resident_mb([driver]), resident_mb(children), sum(driver.cpu_times()[:2])))
            time.sleep(1)
        assert driver.returncode == 0
        records = sorted((path.stat().st_mtime, path.read_text()) for path in Path(scratch).rglob("trial-*.json"))
    ended = np.array([at for at, _ in records])
    training = np.array([sum(epoch["train_seconds"] for epoch in json.loads(text)["curve"]) for _, text in records])
    times, *series = np.array(samples).T
    found = []
    for first, last in ((trials // 10, trials // 5), (trials - trials // 10 - 1, trials - 1)):
        overhead = (ended[last] - ended[first] - training[first + 1 : last + 1].sum()) / (last - first)
        own, others, cpu = (np.interp(ended[[first, last]], times, each) for each in series)
        found.append((overhead, own[1] + others[1]))
        print(
            f"trials {first}-{last}: {overhead:.3f} s of overhead and {np.ptp(cpu) / (last - first):.3f} s of the "
            f"driver's CPU a trial; driver {own[1]:.0f} MB, other processes {others[1]:.0f} MB"
        )
    (early, early_mb), (late, late_mb) = found
    left = [each for each in psutil.wait_procs(started, timeout=5)[1] if each.status() != psutil.STATUS_ZOMBIE]
    met = [
        check("seconds of overhead a trial", max(early, late), 0.2),
        check("overhead, late against early", late / early, 1.25),
        check("memory, late against early", late_mb / early_mb, 1.1),
        check("processes left", len(left), 0),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
